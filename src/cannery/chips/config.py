"""A platform file as typed, read-only records, under the names that cann-cann gives them."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import Literal, TypeAlias

from cannery.chips.chip import Chip
from cannery.chips.platform_file import read_platform_file
from cannery.chips.units import convert_size

SizeUnit: TypeAlias = Literal["bytes", "b", "B", "kb", "kib", "mb", "mib", "gb", "gib"]


@dataclass(frozen=True, kw_only=True)
class PlatformConfigSection:
    """One section. Iterating gives its keys."""

    name: str
    _values: dict[str, str] = field(repr=False, compare=False)

    def raw(self, name: str) -> str | None:
        return self._values.get(name)

    def raw_items(self) -> Mapping[str, str]:
        return MappingProxyType(self._values)

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)


@dataclass(frozen=True, kw_only=True)
class VersionSection(PlatformConfigSection):
    """`[version]`."""

    soc_version: str
    short_soc_version: str | None
    npu_arch: int | None


@dataclass(frozen=True, kw_only=True)
class SoCInfoSection(PlatformConfigSection):
    """`[SoCInfo]`: counts and bytes for one device."""

    ai_core_count: int | None
    cube_core_count: int | None
    vector_core_count: int | None
    memory_size: int | None
    l2_size: int | None


@dataclass(frozen=True, kw_only=True)
class AICoreSpecSection(PlatformConfigSection):
    """`[AICoreSpec]`: bytes for one core."""

    l0_a_size: int | None
    l0_b_size: int | None
    l0_c_size: int | None
    l1_size: int | None
    ub_size: int | None
    ub_block_size: int | None


@dataclass(frozen=True, kw_only=True)
class CANNPlatformConfig:
    """One chip. Typed fields are filled from the catalogue; raw sections are the file's own.

    A field that no source has is None, and the method for it raises PlatformConfigError.
    """

    version: VersionSection
    soc_info: SoCInfoSection
    ai_core_spec: AICoreSpecSection
    _chip: Chip = field(repr=False, compare=False)

    @classmethod
    def from_file(cls, path: str | os.PathLike[str]) -> "CANNPlatformConfig":
        """Read this file alone, with nothing filled in from the catalogue."""
        source = read_platform_file(os.fspath(path))
        return cls.from_chip(Chip(str(source.get("version", "SoC_version")), source))

    @classmethod
    def from_chip(cls, chip: Chip) -> "CANNPlatformConfig":
        sections = {name.lower(): values for name, values in chip.sources[0].sections.items()}

        def figure(name: str) -> int | None:
            return chip.trace(name)[0]

        return cls(
            version=VersionSection(
                name="version",
                _values=sections["version"],
                soc_version=chip.lookup("version", "SoC_version")[0] or chip.name,
                short_soc_version=chip.lookup("version", "Short_SoC_version")[0],
                npu_arch=figure("npu_arch"),
            ),
            soc_info=SoCInfoSection(
                name="SoCInfo",
                _values=sections["socinfo"],
                ai_core_count=figure("ai_cores"),
                cube_core_count=figure("cube_cores"),
                vector_core_count=figure("vector_cores"),
                memory_size=figure("memory_size"),
                l2_size=figure("l2_size"),
            ),
            ai_core_spec=AICoreSpecSection(
                name="AICoreSpec",
                _values=sections["aicorespec"],
                l0_a_size=figure("l0_a_size"),
                l0_b_size=figure("l0_b_size"),
                l0_c_size=figure("l0_c_size"),
                l1_size=figure("l1_size"),
                ub_size=figure("ub_size"),
                ub_block_size=figure("ub_block_size"),
            ),
            _chip=chip,
        )

    @property
    def npu_name(self) -> str:
        return self.version.soc_version

    def section(self, name: str) -> PlatformConfigSection | None:
        for typed in (self.version, self.soc_info, self.ai_core_spec):
            if typed.name == name:
                return typed
        values = self._chip.sources[0].sections.get(name)
        return None if values is None else PlatformConfigSection(name=name, _values=values)

    def raw_section(self, name: str) -> Mapping[str, str] | None:
        section = self.section(name)
        return None if section is None else section.raw_items()

    def ub_size(self, unit: str = "bytes") -> int | float:
        return convert_size(self._chip.ub_size, unit)

    def l0_a_size(self, unit: str = "bytes") -> int | float:
        return convert_size(self._chip.l0_a_size, unit)

    def l0_b_size(self, unit: str = "bytes") -> int | float:
        return convert_size(self._chip.l0_b_size, unit)

    def l0_c_size(self, unit: str = "bytes") -> int | float:
        return convert_size(self._chip.l0_c_size, unit)

    def l1_size(self, unit: str = "bytes") -> int | float:
        return convert_size(self._chip.l1_size, unit)

    def l2_size(self, unit: str = "bytes") -> int | float:
        return convert_size(self._chip.l2_size, unit)

    def memory_size(self, unit: str = "bytes") -> int | float:
        return convert_size(self._chip.memory_size, unit)

    def ai_core_count(self) -> int:
        return self._chip.ai_cores

    def cube_core_count(self) -> int:
        return self._chip.cube_cores

    def vector_core_count(self) -> int:
        return self._chip.vector_cores

    def npu_arch(self) -> int:
        return self._chip.npu_arch
