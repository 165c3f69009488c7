"""A chip's card: the figures that people compare, each with where it came from."""

from typing import NamedTuple

from cannery.chips.chip import Chip
from cannery.chips.cube import DERIVED
from cannery.chips.platform_file import FIGURES


class Card(NamedTuple):
    """Sizes are in bytes. What no source has is None, and has no entry in `sources`."""

    name: str
    figures: dict[str, int | str | None]
    theoretical_cube_peak_tops: dict[str, float]
    sources: dict[str, str]


def card_of(chip: Chip) -> Card:
    family, origin = chip.lookup("version", "Short_SoC_version")
    traced: dict[str, tuple[int | str | None, str | None]] = {
        "family": (family and chip.family, origin),
        **{figure: chip.trace(figure) for figure in FIGURES},
    }
    ub_size, origin = traced["ub_size"]
    traced["usable_ub_size"] = (chip.usable_ub_size, origin) if family and ub_size else (None, None)
    return Card(
        chip.name,
        {figure: value for figure, (value, _) in traced.items()},
        chip.cube_peaks(),
        {figure: origin for figure, (_, origin) in traced.items() if origin},
    )


def raw_values(chip: Chip) -> dict[str, dict[str, str]]:
    """Every section and key that any source has, with the value of the first that has one."""
    merged: dict[str, dict[str, str]] = {}
    for source in chip.sources:
        for section, values in source.sections.items():
            for key in values:
                if (section, key) != DERIVED:
                    merged.setdefault(section, {})[key] = chip.lookup(section, key)[0] or ""
    return merged
