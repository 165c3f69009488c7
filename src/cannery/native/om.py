"""What a compiled model (`.om`) says about itself, read without CANN.

The file is a 256-byte header, a partition table and the partitions. atc records the chip as the
`soc_version` attribute of the first ModelDef, a protobuf message, and the loader reads it there.
The header's `platform_version` is as a rule the compiler's version: it counts only if it is a chip.
"""

from __future__ import annotations

import mmap
import os
import re
import struct
from contextlib import suppress
from dataclasses import dataclass

from cannery.errors import CanneryError
from cannery.native.protobuf import Message

MAGIC = b"IMOD"
ZIP_MAGIC = b"PK\x03\x04"  # the newer ".om2" container, which the same load calls accept

# magic, 32-bit length, is encrypted, platform_version, 64-bit length
_HEADER = struct.Struct("<4s72xIB79x20s4xQ64x")
# (count, entry) of the partition table; files with only a 32-bit length have the narrow one
_WIDE_TABLE = struct.Struct("<I4x"), struct.Struct("<I4xQQ")
_NARROW_TABLE = struct.Struct("<I"), struct.Struct("<III")
_MAX_PARTITIONS = 4096
_MODEL_DEF = 0

# Field numbers: ModelDef.attr, a map entry's key and value, AttrDef.s
_ATTR, _KEY, _VALUE, _TEXT = 11, 1, 2, 2


class OmError(CanneryError):
    """A file is not a whole compiled model."""


@dataclass(frozen=True)
class OmRecord:
    """How a model was compiled. A field is None where the file does not record it."""

    soc: str | None = None
    command_line: str | None = None


def read_om(path: str | os.PathLike[str]) -> OmRecord:
    """Read a model's record, touching neither its weights nor its kernels.

    Raises OmError if the file is unreadable, cut short or not a compiled model.
    """
    try:
        with open(path, "rb") as file:
            head = file.read(_HEADER.size)
            if head.startswith(ZIP_MAGIC):
                return OmRecord()
            if len(head) < _HEADER.size or not head.startswith(MAGIC):
                raise OmError(f"{path} is not a compiled model: it lacks the .om header.")
            with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
                return _record(data, path)
    except OSError as error:
        raise OmError(f"Cannot read {path}: {error.strerror}.") from error


def _record(data: mmap.mmap, path: str | os.PathLike[str]) -> OmRecord:
    _, narrow_length, encrypted, platform, wide_length = _HEADER.unpack_from(data)
    length = wide_length or narrow_length
    if length and len(data) != _HEADER.size + length:
        raise OmError(
            f"{path} has {len(data)} bytes, but its header says {_HEADER.size + length}. "
            "Copy or compile it again."
        )
    attributes = {}
    if not encrypted:
        # A layout that we do not know may still load: that is for AscendCL to say.
        with suppress(ValueError, struct.error):
            attributes = _text_attributes(_model_def(data, wide=wide_length > 0))
    chip = re.match(r"Ascend\w+", platform.decode("latin-1"), re.ASCII)
    return OmRecord(
        soc=attributes.get("soc_version") or (chip[0] if chip else None),
        command_line=attributes.get("atc_cmdline") or None,
    )


def _model_def(data: mmap.mmap, wide: bool) -> Message:
    """Locate the root model's definition. Like the loader, add up sizes and ignore the offsets."""
    head, entry = _WIDE_TABLE if wide else _NARROW_TABLE
    (count,) = head.unpack_from(data, _HEADER.size)
    table = _HEADER.size + head.size
    start = table + count * entry.size
    for index in range(min(count, _MAX_PARTITIONS)):
        kind, _, size = entry.unpack_from(data, table + index * entry.size)
        if kind == _MODEL_DEF:
            return Message(data, start, start + size)
        start += size
    raise ValueError("no model definition")


def _text_attributes(model: Message) -> dict[str, str]:
    entries = ((entry.text(_KEY), entry.one(_VALUE)) for entry in model.all(_ATTR))
    return {key: value.text(_TEXT) for key, value in entries if value}
