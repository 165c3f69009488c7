"""The figures of every known Ascend chip, for machines with no CANN or an old one.

`catalogue.tsv` has a row for each chip: its name, the CANN release that it was read from, and a
column for each `section/key`. `scripts/make_catalogue.py` writes it.
"""

from __future__ import annotations

import functools
import os

from cannery.chips.platform_file import Sections, Source

PATH = os.path.join(os.path.dirname(__file__), "catalogue.tsv")


@functools.cache
def _table() -> tuple[list[str], dict[str, str]]:
    # The loader also reads from inside cannery.pyz, and importlib.resources is slow to import.
    header, *rows = __spec__.loader.get_data(PATH).decode().splitlines()  # type: ignore[union-attr]
    return header.split("\t")[2:], dict(row.split("\t", 1) for row in rows)


def names() -> list[str]:
    return list(_table()[1])


def family(name: str) -> str | None:
    """A chip's family, without the cost of building its whole row."""
    columns, rows = _table()
    cells = rows.get(name, "").split("\t")[1:]
    return cells[columns.index("version/Short_SoC_version")].lower() if cells else None


@functools.cache
def lookup(name: str) -> Source | None:
    """The row of the chip with exactly this name."""
    columns, rows = _table()
    if name not in rows:
        return None
    release, *values = rows[name].split("\t")
    sections: Sections = {}
    for column, value in zip(columns, values, strict=False):  # a row omits its empty tail
        if value:
            section, key = column.split("/")
            sections.setdefault(section, {})[key] = value
    return Source(f"catalogue (CANN {release})", sections)
