"""Split an element-wise job over a chip's cores, and each core's share into tiles that fit UB."""

import operator
from typing import NamedTuple

from cannery.chips.chip import Chip
from cannery.errors import PlatformConfigError, UsageError

ELEMENTS_PER_BLOCK = 1024
"""Less work than this does not earn another core."""

_DTYPES_BY_BITS = {
    4: "int4 uint4 int4b_t fp4 float4 float4_e2m1fn",
    8: "bool int8 uint8 fp8 float8 float8_e4m3fn float8_e5m2 hifloat8",
    16: "float16 fp16 half bfloat16 bf16 int16 uint16",
    32: "float32 fp32 float int32 uint32 complex32",
    64: "float64 fp64 double int64 uint64 complex64",
    128: "complex128",
}
_BITS = {name: bits for bits, names in _DTYPES_BY_BITS.items() for name in names.split()}


class TilePlan(NamedTuple):
    """Block `i` takes `block_length` elements from `i * block_length`; the last takes the rest.

    A block works through its elements in tiles of at most `tile_bytes`.
    """

    num_blocks: int
    block_length: int
    tile_bytes: int


def plan(chip: Chip, elements: int, dtype: object, buffers: int, depth: int) -> TilePlan:
    """The most blocks and the largest tile that the chip allows, both in whole UB blocks."""
    elements = _count("elements", elements, minimum=0)
    slots = _count("buffers", buffers, minimum=1) * _count("depth", depth, minimum=1)
    unit, cores = chip.ub_block_size, chip.kernel_cores
    grain = unit * 8 // dtype_bits(dtype)
    if not grain or not cores:
        raise PlatformConfigError(f"{chip.name} lists {cores} cores and {unit}-byte UB blocks.")
    tile_bytes = chip.usable_ub_size // slots // unit * unit
    if tile_bytes <= 0:
        raise UsageError(
            f"{buffers} buffers of depth {depth} do not fit the {chip.usable_ub_size} usable "
            f"bytes of {chip.name}'s UB, even at one {unit}-byte block each."
        )
    if not elements:
        return TilePlan(0, 0, tile_bytes)
    wanted = min(cores, _divide_up(elements, ELEMENTS_PER_BLOCK))
    block_length = _divide_up(elements, wanted * grain) * grain
    # Rounding the length up can leave the last blocks with nothing, so count them again.
    return TilePlan(_divide_up(elements, block_length), block_length, tile_bytes)


def dtype_bits(dtype: object) -> int:
    """The width of a dtype given by name, or as NumPy or torch has it."""
    if dtype is float:  # a double to NumPy and torch, whereas the word is C's float
        return 64
    name = str(getattr(dtype, "__name__", dtype)).strip().lower().removeprefix("torch.")
    if (bits := _BITS.get(name) or _BITS.get(name.removesuffix("_t"))) is None:
        raise UsageError(f"Unknown dtype {name!r}; choose from {', '.join(_BITS)}.")
    return bits


def _count(name: str, value: int, minimum: int) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__") or value < minimum:
        raise UsageError(f"{name} must be a whole number of at least {minimum}, not {value!r}.")
    return operator.index(value)


def _divide_up(dividend: int, divisor: int) -> int:
    return -(-dividend // divisor)
