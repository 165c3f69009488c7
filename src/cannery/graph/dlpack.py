"""Read bfloat16 through DLPack, which NumPy refuses, by presenting it as uint16."""

from __future__ import annotations

import ctypes
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from cannery.graph.dtypes import Array

_UINT, _BFLOAT = 1, 4


class _TensorHead(ctypes.Structure):
    """The start of a DLTensor, which is the start of a "dltensor" capsule's contents."""

    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device", ctypes.c_int32 * 2),
        ("ndim", ctypes.c_int32),
        ("type_code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
    )


class _Exported:
    """Hands NumPy a capsule that we already hold."""

    def __init__(self, capsule: object, device: tuple[int, int]) -> None:
        self._capsule = capsule
        self._device = device

    def __dlpack__(self, **_: object) -> object:
        return self._capsule

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._device


def bfloat16_bits(producer: Any) -> Array | None:
    """A uint16 view of a bfloat16 producer's memory; None for any other type."""
    contents = ctypes.PYFUNCTYPE(ctypes.POINTER(_TensorHead), ctypes.py_object, ctypes.c_char_p)(
        ("PyCapsule_GetPointer", ctypes.pythonapi)
    )
    capsule = producer.__dlpack__()
    head = contents(capsule, b"dltensor").contents
    if (head.type_code, head.bits) != (_BFLOAT, 16):
        return None
    head.type_code = _UINT  # the capsule was made for this call, so nobody else sees the change
    exported: Any = _Exported(capsule, tuple(head.device))
    return np.from_dlpack(exported)
