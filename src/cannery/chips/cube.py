"""What a chip's cube unit multiplies, and its theoretical peak."""

from __future__ import annotations

from cannery.chips.platform_file import Source

DERIVED = ("cannery", "cube_dtypes")
"""Where the catalogue keeps `cube_dtypes`, in place of the files' lists of intrinsics."""

# Each dtype's spellings in the Intrinsic_mmad list, and its key in [DtypeMKN]. That section is
# no list of supported types, and its Default does not hold for float32.
_DTYPES = {
    "float32": (("f322f32", "f32f32f32"), "DT_FLOAT"),
    "float16": (("f162f32", "f32f16f16", "f16f16f16"), "Default"),
    "bfloat16": (("bf162f32",), "Default"),
    "float8": (("e4m3e4m3",), "DT_FLOAT8_E4M3FN"),
    "float4": (("e2m1e2m1",), "DT_FLOAT4_E2M1"),
    "int8": (("s8", "s32s8s8"), "DT_INT8"),
    "int4": (("s4", "s32s4s4"), "DT_INT4"),
}


INT4_BY_ARCH = {2201: True, 3510: False}
"""Where the files' lists disagree with the vendor's reference for `Mmad`, which wins."""


def cube_dtypes(source: Source) -> list[str]:
    """The dtypes that this source says the cube multiplies."""
    if derived := source.get(*DERIVED):
        return derived.split(",")
    listed = {
        spelling
        for values in source.sections.values()
        for name, _, spellings in (value.lower().partition("|") for value in values.values())
        if name == "intrinsic_mmad"
        for spelling in spellings.split(",")
    }
    if not listed:
        return []
    # The list is incomplete: A2 omits bfloat16 and the 950 omits float4, stated elsewhere instead.
    if source.get("SoCInfo", "support_bf16") == "1":
        listed.add("bf162f32")
    if source.get("DtypeMKN", "DT_FLOAT4_E2M1"):
        listed.add("e2m1e2m1")
    return [dtype for dtype, (spellings, _) in _DTYPES.items() if listed.intersection(spellings)]


def step_key(dtype: str) -> str:
    """The [DtypeMKN] key that gives the M, K and N of one cube step for `dtype`."""
    return _DTYPES[dtype][1]


def peak_teraops(step: str, cores: int, clock_mhz: int) -> float | None:
    """10^12 operations a second with every core doing one M,K,N step of multiply-adds a cycle."""
    try:
        m, k, n = map(int, step.split(","))
    except ValueError:
        return None
    return round(cores * m * k * n * 2 * clock_mhz / 1e6, 1)
