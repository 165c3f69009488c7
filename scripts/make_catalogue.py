"""Write the chip catalogue from folders of CANN platform files.

Each folder that holds Ascend*.ini files is one release, named by the nearest folder on its path
that has a digit in its name. Where several releases have a chip, the newest wins.
"""

import argparse
import re
from collections.abc import Iterable
from pathlib import Path

from cannery.chips import catalogue, cube
from cannery.chips.platform_file import read_platform_file
from cannery.chips.versions import version_key
from cannery.errors import CanneryError


def release_of(file: Path) -> str:
    folders = [folder.name for folder in file.resolve().parents]
    named = (name for name in folders if re.search(r"\d", name) and not name.endswith("-linux"))
    return next(named, folders[0]).removeprefix("cann-")


def figures(file: Path) -> dict[str, str]:
    """Every named value. The lists of intrinsics, whose keys are numbers, are left out."""
    source = read_platform_file(str(file))
    derived = {"/".join(cube.DERIVED): ",".join(cube.cube_dtypes(source))}
    return derived | {
        f"{section}/{key}": " ".join(value.split())
        for section, values in source.sections.items()
        for key, value in values.items()
        if value and not key.isdigit()
    }


def render(files: Iterable[Path]) -> str:
    def age(file: Path) -> tuple[bool, object]:
        """A branch, such as master-2026-08, is newer than any release."""
        return not release_of(file)[0].isdigit(), version_key(release_of(file))

    newest = {file.stem: file for file in sorted(files, key=age)}
    rows = {name: figures(file) for name, file in sorted(newest.items())}
    columns = sorted({column for row in rows.values() for column in row})
    table = [["chip", "release", *columns]] + [
        [name, release_of(newest[name]), *(row.get(column, "") for column in columns)]
        for name, row in rows.items()
    ]
    return "".join("\t".join(cells).rstrip("\t") + "\n" for cells in table)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path, metavar="FOLDER")
    parser.add_argument("-o", "--output", type=Path, default=Path(catalogue.PATH))
    args = parser.parse_args()
    files = [file for folder in args.folders for file in sorted(folder.rglob("Ascend*.ini"))]
    if not files:
        parser.error("found no Ascend*.ini files")
    try:
        args.output.write_text(render(files), encoding="utf-8", newline="\n")
    except CanneryError as error:
        parser.exit(1, f"{error}\n")


if __name__ == "__main__":
    main()
