"""Read bfloat16 and float8 through DLPack, which NumPy refuses, by presenting them as integers."""

from __future__ import annotations

import ctypes
from typing import TYPE_CHECKING, Any

import numpy as np

from cannery.graph.dtypes import numpy_dtype

if TYPE_CHECKING:
    from cannery.graph.dtypes import Array

_UINT = 1
# By DLPack's type code and width
_EXTENDED = {
    (4, 16): "bfloat16",
    (10, 8): "float8_e4m3fn",
    (11, 8): "float8_e4m3fnuz",
    (12, 8): "float8_e5m2",
    (13, 8): "float8_e5m2fnuz",
    (14, 8): "float8_e8m0fnu",
}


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


def read_extended(producer: Any) -> Array | None:
    """A view of a bfloat16 or float8 producer's memory; None for any other type."""
    contents = ctypes.PYFUNCTYPE(ctypes.POINTER(_TensorHead), ctypes.py_object, ctypes.c_char_p)(
        ("PyCapsule_GetPointer", ctypes.pythonapi)
    )
    capsule = producer.__dlpack__()
    head = contents(capsule, b"dltensor").contents
    if not (dtype := _EXTENDED.get((head.type_code, head.bits))):
        return None
    head.type_code = _UINT  # the capsule was made for this call, so nobody else sees the change
    exported: Any = _Exported(capsule, tuple(head.device))
    return np.from_dlpack(exported).view(numpy_dtype(dtype))
