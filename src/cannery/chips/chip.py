"""One chip's figures, each from the first source that has it."""

from __future__ import annotations

from cannery.chips import cube
from cannery.chips.platform_file import FIGURES, Source, whole_number
from cannery.errors import PlatformConfigError

RESERVED_BYTES = 256
"""What CANN's `GetCoreMemSize` holds back of UB and L1, on the families below."""
_RESERVING_FAMILIES = ("ascend910b", "ascend910_93")


class _Figure:
    """An attribute that is the figure of the same name, or raises PlatformConfigError."""

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, chip: Chip, owner: type) -> int:
        return chip.require(self.name)


class Chip:
    """A chip as CANN names it. Sizes are in bytes, for one core except `l2_size` and memory."""

    npu_arch = _Figure()
    ai_cores = _Figure()
    cube_cores = _Figure()
    vector_cores = _Figure()
    memory_size = _Figure()
    l2_size = _Figure()
    clock_mhz = _Figure()
    l0_a_size = _Figure()
    l0_b_size = _Figure()
    l0_c_size = _Figure()
    l1_size = _Figure()
    ub_size = _Figure()
    ub_block_size = _Figure()

    def __init__(self, name: str, *sources: Source) -> None:
        self.name = name
        self.sources = sources

    def __repr__(self) -> str:
        return f"<Chip {self.name}>"

    def lookup(self, section: str, *keys: str) -> tuple[str, str] | tuple[None, None]:
        """The raw value of the first of `keys` in the first source with any, and its origin."""
        for source in self.sources:
            for key in keys:
                if value := source.get(section, key):
                    return value, source.origin + ("" if key == keys[0] else f", as {key}")
        return None, None

    def trace(self, figure: str) -> tuple[int | None, str | None]:
        """One of `FIGURES` and its origin, or two Nones."""
        section, key = FIGURES[figure]
        # Where cores are not split, each AI core holds one cube and files give no count of them.
        keys = (key, "ai_core_cnt") if figure == "cube_cores" else (key,)
        value, origin = self.lookup(section, *keys)
        return (None if value is None else whole_number(value)), origin

    def require(self, figure: str) -> int:
        value, _ = self.trace(figure)
        if value is None:
            raise self._unknown(*FIGURES[figure])
        return value

    @property
    def family(self) -> str:
        """The name that builds and kernel packages use, such as `ascend910b`."""
        short_name, _ = self.lookup("version", "Short_SoC_version")
        if short_name is None:
            raise self._unknown("version", "Short_SoC_version")
        return short_name.lower()

    @property
    def kernel_cores(self) -> int:
        """The cores that run a vector kernel, as CANN's `GetCoreNumAiv` counts them."""
        kinds, _ = self.lookup("SoCInfo", "core_type_list", "cube_vector_combine")
        split = (kinds or "").lower() in ("cubecore,vectorcore", "split")
        return self.vector_cores if split else self.ai_cores

    @property
    def reserved_bytes(self) -> int:
        """The part of UB, and of L1, that is not the kernel's to use."""
        return RESERVED_BYTES if self.family in _RESERVING_FAMILIES else 0

    @property
    def usable_ub_size(self) -> int:
        return self.ub_size - self.reserved_bytes

    @property
    def cube_dtypes(self) -> list[str]:
        """What any source says the cube multiplies: old files leave out bfloat16."""
        has = {dtype: True for source in self.sources for dtype in cube.cube_dtypes(source)}
        if (arch := self.trace("npu_arch")[0]) in cube.INT4_BY_ARCH:
            has["int4"] = cube.INT4_BY_ARCH[arch]
        return [dtype for dtype in has if has[dtype]]

    def multiplies(self, dtype: str) -> bool:
        return dtype in self.cube_dtypes

    def cube_peaks(self) -> dict[str, float]:
        """The theoretical dense peak in 10^12 operations a second, for each dtype that has one."""
        (cores, _), (clock, _) = self.trace("cube_cores"), self.trace("clock_mhz")
        peaks = {}
        for dtype in self.cube_dtypes:
            step, _ = self.lookup("DtypeMKN", cube.step_key(dtype))
            if cores and clock and step and (peak := cube.peak_teraops(step, cores, clock)):
                peaks[dtype] = peak
        return peaks

    def _unknown(self, section: str, key: str) -> PlatformConfigError:
        searched = " or ".join(source.origin for source in self.sources)
        hint = " On a machine with this chip, leave out the name." if key == "memory_size" else ""
        return PlatformConfigError(
            f"{self.name} has no known {key}: there is none in [{section}] of {searched}.{hint}"
        )
