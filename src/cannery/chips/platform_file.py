"""Read CANN's `platform_config/<chip>.ini`.

Not through configparser: CANN keeps the first of two equal keys where configparser refuses or
keeps the last, and its import would take a fifth of a query's time.
"""

from __future__ import annotations

import functools
import os

from cannery.errors import PlatformConfigError, PlatformConfigNotFoundError
from cannery.textfile import read_text

Sections = dict[str, dict[str, str]]

REQUIRED_SECTIONS = ("version", "SoCInfo", "AICoreSpec")

FIGURES = {
    "npu_arch": ("version", "NpuArch"),
    "ai_cores": ("SoCInfo", "ai_core_cnt"),
    "cube_cores": ("SoCInfo", "cube_core_cnt"),
    "vector_cores": ("SoCInfo", "vector_core_cnt"),
    "memory_size": ("SoCInfo", "memory_size"),
    "l2_size": ("SoCInfo", "l2_size"),
    "clock_mhz": ("AICoreSpec", "cube_freq"),
    "l0_a_size": ("AICoreSpec", "l0_a_size"),
    "l0_b_size": ("AICoreSpec", "l0_b_size"),
    "l0_c_size": ("AICoreSpec", "l0_c_size"),
    "l1_size": ("AICoreSpec", "l1_size"),
    "ub_size": ("AICoreSpec", "ub_size"),
    "ub_block_size": ("AICoreSpec", "ubblock_size"),
}
"""The whole numbers that cannery interprets, and the section and key of each."""


class Source:
    """One origin's sections: a platform file, or a row of the catalogue."""

    def __init__(self, origin: str, sections: Sections) -> None:
        self.origin = origin
        self.sections = sections
        self._values = {
            (section.lower(), key.lower()): value
            for section, values in reversed(sections.items())
            for key, value in reversed(values.items())
            if value
        }

    def get(self, section: str, key: str) -> str | None:
        """The value, in any letter case. An empty one counts as absent, as it does for CANN."""
        return self._values.get((section.lower(), key.lower()))


def read_platform_file(path: str) -> Source:
    """Raises PlatformConfigError if the file is missing, unreadable or damaged."""
    try:
        status = os.stat(path)
        return _read(path, (status.st_ino, status.st_size, status.st_ctime_ns))
    except FileNotFoundError as error:
        raise PlatformConfigNotFoundError(f"There is no platform file {path}.") from error
    except OSError as error:
        raise PlatformConfigError(f"Cannot read platform file {path}: {error.strerror}.") from error
    except ValueError as error:
        raise PlatformConfigError(f"The platform file {path} is damaged: {error}.") from error


@functools.lru_cache(maxsize=256)
def _read(path: str, _stamp: tuple[int, int, int]) -> Source:
    source = Source(path, parse_sections(read_text(path)))
    present = {name.lower() for name in source.sections}
    if missing := [f"[{name}]" for name in REQUIRED_SECTIONS if name.lower() not in present]:
        raise ValueError(f"it has no {' or '.join(missing)} section")
    if not source.get("version", "SoC_version"):
        raise ValueError("it has no SoC_version")
    for section, key in FIGURES.values():
        if (value := source.get(section, key)) and whole_number(value) is None:
            raise ValueError(f"{key} is {value[:40]!r}, which is no whole number")
    return source


def parse_sections(text: str) -> Sections:
    """Sections of `key=value` lines. Whatever stands above the first section is skipped."""
    sections: Sections = {}
    values = None
    for number, line in enumerate(map(str.strip, text.splitlines()), start=1):
        if line.startswith("[") and line.endswith("]"):
            values = sections.setdefault(line[1:-1].strip(), {})
        elif values is not None and line and line[0] not in "#;":
            key, equals, value = line.partition("=")
            if not equals:
                raise ValueError(f"line {number}, {line[:40]!r}, is no key=value pair")
            key = key.strip()
            values[key] = values.get(key) or value.strip()
    return sections


def whole_number(text: str) -> int | None:
    try:
        number = int(text, 16 if text[:2].lower() == "0x" else 10)
    except ValueError:
        return None
    return number if number >= 0 else None
