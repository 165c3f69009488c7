"""One compiled model on one NPU, with buffers that last as long as it does."""

from __future__ import annotations

import math
import os
import threading
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from ctypes import byref, c_int64, c_uint32
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from cannery.graph.ascend.description import describe, read_dims
from cannery.graph.ascend.device import Device, cleaning_up
from cannery.graph.ascend.ports import Port, release_later
from cannery.graph.backend import check_next_state
from cannery.graph.dtypes import BY_NAME, numpy_dtype
from cannery.graph.errors import RunError
from cannery.graph.signature import Gear, Shape, Signature, TensorSpec, format_gear
from cannery.native.acl import CONSTANTS, AclError, aclmdlIODims
from cannery.native.library import LibraryError

if TYPE_CHECKING:
    from cannery.graph.dtypes import Arrays


class AscendSession:
    """`declared` is the ONNX model's signature, if known: it gives names and their order."""

    def __init__(
        self,
        device: Device,
        path: Path,
        declared: Signature | None,
        command_line: str,
        cached: bool,
    ) -> None:
        self.device: int | None = device.index
        self.cached = cached
        self._device, self._acl = device, device.acl
        # A model id has one set of buffers and one current gear, so calls take turns.
        # Re-entrant, since a signal handler may ask for a checkpoint in the middle of a run.
        self._lock = threading.RLock()
        self._closed = False
        with device.current(), ExitStack() as resources:
            self._load(path, declared or Signature((), ()), command_line, resources)
            self._resources = resources.pop_all()

    def wire(self, state: Mapping[str, str], results: Sequence[str]) -> None:
        self._results = results
        self._pairs = [
            (spec, self._inputs[spec.name], self._outputs[state[spec.name]])
            for spec in self.signature.inputs
            if spec.name in state
        ]
        self._sides = {spec.name: (now.block, then.block) for spec, now, then in self._pairs}

    def run(self, feeds: Arrays, side: int = 0) -> Arrays:
        with self._lock:
            self._check_open()
            for spec, now, following in self._pairs:
                blocks = self._sides[spec.name]
                now.block, following.block = blocks[side], blocks[1 - side]
            try:
                with self._device.current():
                    return self._run(feeds)
            except (AclError, LibraryError) as error:
                raise RunError(str(error)) from error

    def read_state(self, side: int) -> Arrays:
        with self._lock:
            self._check_open()
            with self._device.current():
                return {n: pair[side].read(self._in_types[n]) for n, pair in self._sides.items()}

    def write_state(self, arrays: Arrays, side: int) -> None:
        with self._lock:
            self._check_open()
            with self._device.current():
                for spec, now, following in self._pairs:
                    # The two blocks change places at each step, so each must suit both ports.
                    block = self._sides[spec.name][side]
                    block.reserve(max(now.size, following.size))
                    block.write(arrays[spec.name])

    def close(self) -> None:
        with self._lock, cleaning_up():
            self._closed = True
            with self._device.current():
                self._resources.close()

    def _load(self, path: Path, declared: Signature, command: str, resources: ExitStack) -> None:
        acl, model = self._acl, c_uint32()

        def create(kind: str) -> int:
            handle: int = acl.get(f"aclmdlCreate{kind}")
            release_later(resources, acl, f"aclmdlDestroy{kind}", handle)
            return handle

        acl.call("aclmdlLoadFromFile", os.fsencode(path), byref(model))
        self._model = model.value
        release_later(resources, acl, "aclmdlUnload", self._model)
        desc = create("Desc")
        acl.call("aclmdlGetDesc", desc, self._model)
        self._found = found = describe(acl, desc, [s.name for s in declared.outputs], command)
        inputs, outputs = found.signature.inputs, found.signature.outputs

        self._input_set, self._output_set = create("Dataset"), create("Dataset")
        ports = [Port(self._device, self._input_set, n, resources) for n in found.input_sizes]
        self._inputs = {s.name: port for s, port in zip(found.inputs, ports, strict=True) if s}
        self._outputs = {
            spec.name: Port(self._device, self._output_set, size, resources)
            for spec, size in zip(outputs, found.output_sizes, strict=True)
        }
        self._in_types = {spec.name: numpy_dtype(str(spec.dtype)) for spec in inputs}
        self._out_types = {spec.name: numpy_dtype(str(spec.dtype)) for spec in outputs}

        # The shapes of the outputs, for each gear. A static model counts as one gear.
        self._output_shapes: list[list[Shape]] = []
        for gear in range(len(found.settings)):
            self._set_gear(gear)
            current = (
                read_dims(acl, "aclmdlGetCurOutputDims", desc, i) for i in range(len(outputs))
            )
            self._output_shapes.append(list(current))
        if found.settings:
            by_output = zip(outputs, zip(*self._output_shapes, strict=True), strict=True)
            outputs = tuple(spec.over(shapes) for spec, shapes in by_output)
        elif all(spec.static for spec in inputs + outputs):
            self._output_shapes.append([spec.fill(()) for spec in outputs])
        # AscendCL itself allocates for an output that has no upper limit, on every run.
        self._unbounded = {
            self._outputs[spec.name]
            for spec in outputs
            if not spec.static and not self._outputs[spec.name].size
        }
        self.signature = replace(
            found.signature,
            inputs=_ordered(inputs, declared.inputs),
            outputs=_ordered(outputs, declared.outputs),
        )

    def _run(self, feeds: Arrays) -> Arrays:
        for name, array in feeds.items():
            self._inputs[name].block.write(array)
        for port in self._outputs.values():
            if port in self._unbounded:
                port.block.free()
            else:
                port.block.reserve(port.size)
            port.bind(port.size)
        shapes = self._execute_gear() if self._output_shapes else self._execute_ranged()
        for port, shape in zip(self._outputs.values(), shapes, strict=True):
            port.block.shape = shape
        for spec, _, following in self._pairs:
            check_next_state(spec, following.block.shape)
        return {n: self._outputs[n].block.read(self._out_types[n]) for n in self._results}

    def _execute_gear(self) -> list[Shape]:
        for port in self._inputs.values():
            port.bind(port.size)
        gear = 0
        if self.signature.gears:
            gear = self._find_gear({name: port.block.shape for name, port in self._inputs.items()})
            self._set_gear(gear)
        self._execute()
        return self._output_shapes[gear]

    def _execute_ranged(self) -> list[Shape]:
        acl = self._acl
        for index, (name, port) in enumerate(self._inputs.items()):
            shape, dtype = port.block.shape, self._in_types[name]
            port.bind(math.prod(shape) * dtype.itemsize)
            dims, layout = (c_int64 * len(shape))(*shape), CONSTANTS["ACL_FORMAT_ND"]
            tensor = acl.get(
                "aclCreateTensorDesc", BY_NAME[dtype.name].acl, len(shape), dims, layout
            )
            try:
                acl.call("aclmdlSetDatasetTensorDesc", self._input_set, tensor, index)
            finally:
                acl.aclDestroyTensorDesc(tensor)  # the dataset keeps a copy
        self._execute()
        return [self._output_shape(index) for index in range(len(self._outputs))]

    def _execute(self) -> None:
        try:
            self._acl.call("aclmdlExecute", self._model, self._input_set, self._output_set)
        finally:
            for port in self._unbounded:
                port.adopt()

    def _output_shape(self, index: int) -> Shape:
        tensor = self._acl.get("aclmdlGetDatasetTensorDesc", self._output_set, index)
        length, shape = c_int64(), []
        for axis in range(self._acl.aclGetTensorDescNumDims(tensor)):
            self._acl.call("aclGetTensorDescDimV2", tensor, axis, byref(length))
            shape.append(length.value)
        return tuple(shape)

    def _find_gear(self, shapes: Gear) -> int:
        try:
            return self.signature.gears.index(shapes)
        except ValueError:
            raise RunError(
                f"With the state, no gear has the shapes {format_gear(shapes)}."
            ) from None

    def _set_gear(self, gear: int) -> None:
        kind, setting = self._found.signature.gear_kind, self._found.settings[gear]
        where = self._model, self._input_set, self._found.inputs.index(None)
        if kind == "batch":
            self._acl.call("aclmdlSetDynamicBatchSize", *where, *setting)
        elif kind == "image":
            self._acl.call("aclmdlSetDynamicHWSize", *where, *setting)
        else:
            dims = aclmdlIODims(dimCount=len(setting), dims=setting)
            self._acl.call("aclmdlSetInputDynamicDims", *where, byref(dims))

    def _check_open(self) -> None:
        if self._closed:
            raise RunError("It has been removed.")


def _ordered(specs: Sequence[TensorSpec], like: Sequence[TensorSpec]) -> tuple[TensorSpec, ...]:
    places = {spec.name: place for place, spec in enumerate(like)}
    return tuple(sorted(specs, key=lambda spec: places.get(spec.name, len(places))))
