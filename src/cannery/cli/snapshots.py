"""Snapshots that the user names on the command line."""

import glob
import os
from collections.abc import Sequence

from cannery.cli.options import read_argument
from cannery.errors import CanneryError
from cannery.machine.snapshot import SIZE_LIMIT, Snapshot


def read_snapshot(name: str) -> Snapshot:
    """`-` is stdin. Raises CanneryError if the file is unreadable, damaged or too new."""
    return Snapshot.from_json(read_argument(name, SIZE_LIMIT), "stdin" if name == "-" else name)


def read_snapshots(names: Sequence[str]) -> tuple[dict[str, Snapshot], dict[str, str]]:
    """Files and folders of them, by node, and why each of the others cannot be read.

    A node is named for its file. One file alone has the empty name, and raises if unreadable.
    """
    if len(names) == 1 and not os.path.isdir(names[0]):
        return {"": read_snapshot(names[0])}, {}
    files = list(dict.fromkeys(file for name in names for file in _files(name)))
    stems = [os.path.basename(file).removesuffix(".json") for file in files]
    found, unreadable = {}, {}
    for node, file in zip(stems if len({"", *stems}) > len(stems) else files, files, strict=True):
        try:
            found[node] = read_snapshot(file)
        except CanneryError as error:
            unreadable[node] = str(error)
    return found, unreadable


def _files(name: str) -> list[str]:
    if not os.path.isdir(name):
        return [name]
    if files := sorted(glob.glob(os.path.join(glob.escape(name), "*.json"))):
        return files
    raise CanneryError(f"The folder {name} has no .json files.")
