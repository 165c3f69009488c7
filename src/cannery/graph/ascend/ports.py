"""Device memory, and its place among a model's inputs or outputs. The context must be current."""

from __future__ import annotations

from contextlib import ExitStack
from ctypes import byref, c_void_p
from typing import TYPE_CHECKING, Any

import numpy as np

from cannery.graph.ascend.device import Device, cleaning_up
from cannery.graph.signature import Shape
from cannery.native.acl import CONSTANTS, Acl

if TYPE_CHECKING:
    from cannery.graph.dtypes import Array


def release_later(resources: ExitStack, acl: Acl, function: str, handle: int) -> None:
    resources.callback(cleaning_up()(acl.call), function, handle)


class Block:
    """An allocation that only grows, and the shape of the tensor now in it."""

    def __init__(self, device: Device) -> None:
        self._device = device
        self.address: int | None = None
        self.capacity = 0
        self.shape: Shape = ()

    def reserve(self, size: int) -> None:
        """Make room for `size` bytes. The contents are lost if the block has to move."""
        if self.address and size <= self.capacity:
            return
        # Growing by half keeps a lengthening sequence from allocating at every step.
        capacity = max(size, self.capacity * 3 // 2, 1)  # aclrtMalloc refuses 0
        self.free()
        address, policy = c_void_p(), CONSTANTS["ACL_MEM_MALLOC_HUGE_FIRST"]
        self._device.acl.call("aclrtMalloc", byref(address), capacity, policy)
        self.address, self.capacity = address.value, capacity

    def write(self, array: Array) -> None:
        array = np.asarray(array, order="C")
        self.reserve(array.nbytes)
        if size := array.nbytes:
            acl, kind = self._device.acl, self._device.upload
            acl.call("aclrtMemcpy", self.address, self.capacity, array.ctypes.data, size, kind)
        self.shape = array.shape

    def read(self, dtype: np.dtype[Any]) -> Array:
        array = np.empty(self.shape, dtype)
        if size := array.nbytes:
            acl, kind = self._device.acl, self._device.download
            acl.call("aclrtMemcpy", array.ctypes.data, size, self.address, size, kind)
        return array

    def free(self) -> None:
        address, self.address, self.capacity = self.address, None, 0
        if address:
            with cleaning_up():
                self._device.acl.call("aclrtFree", address)


class Port:
    """An entry of a dataset. `size` is the most bytes that it carries, or 0 if that is unknown.

    State moves from an output to an input by the two ports swapping blocks.
    """

    def __init__(self, device: Device, dataset: int, size: int, resources: ExitStack) -> None:
        self.size = size
        self.block = Block(device)
        self._acl = device.acl
        resources.callback(self.block.free)
        if size:
            self.block.reserve(size)
        self._bound = self.block.address, size
        self._buffer = self._acl.get("aclCreateDataBuffer", *self._bound)
        release_later(resources, self._acl, "aclDestroyDataBuffer", self._buffer)
        self._acl.call("aclmdlAddDatasetBuffer", dataset, self._buffer)

    def bind(self, size: int) -> None:
        """Show the model `size` bytes of the present block."""
        if self._bound != (self.block.address, size):
            self._acl.call("aclUpdateDataBuffer", self._buffer, self.block.address, size)
            self._bound = self.block.address, size

    def adopt(self) -> None:
        """Take over what AscendCL allocated for an output that was bound to no memory."""
        block = self.block
        block.address = self._acl.aclGetDataBufferAddr(self._buffer)
        block.capacity = self._acl.aclGetDataBufferSizeV2(self._buffer)
        self._bound = block.address, block.capacity
