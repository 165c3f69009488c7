"""Snapshots that the user names on the command line, and the folder that `--save` fills.

That folder has NODE.json for each node that answered, and for each other NODE.unreachable, which
holds the reason as plain text.
"""

import glob
import os
from collections.abc import Sequence
from pathlib import Path

from cannery.atomic import replacing
from cannery.cli.options import read_argument
from cannery.errors import CanneryError
from cannery.machine.snapshot import SIZE_LIMIT, Snapshot

_UNREACHABLE = ".unreachable"


def save_snapshot(folder: str, node: str, snapshot: Snapshot) -> None:
    with replacing(Path(folder, f"{node}.json")) as draft:
        draft.write_text(snapshot.to_json() + "\n", encoding="utf-8")
    Path(folder, node + _UNREACHABLE).unlink(missing_ok=True)


def save_unreachable(folder: str, node: str, reason: str) -> None:
    """The node's earlier snapshot is set aside, so that it does not pass for a fresh one."""
    if (earlier := Path(folder, f"{node}.json")).exists():
        earlier.replace(f"{earlier}.old")
    with replacing(Path(folder, node + _UNREACHABLE)) as draft:
        draft.write_text(reason + "\n", encoding="utf-8")


def read_snapshot(name: str) -> Snapshot:
    """`-` is stdin. Raises CanneryError if the file is unreadable, damaged or too new."""
    text = read_argument(name, SIZE_LIMIT)
    if name.endswith(_UNREACHABLE):
        raise CanneryError(text.strip())
    return Snapshot.from_json(text, "stdin" if name == "-" else name)


def read_snapshots(names: Sequence[str]) -> tuple[dict[str, Snapshot], dict[str, str]]:
    """Files and folders of them, by node, and why each of the others cannot be read.

    A node is named for its file. One file alone has the empty name, and raises if unreadable.
    """
    if len(names) == 1 and not os.path.isdir(names[0]):
        return {"": read_snapshot(names[0])}, {}
    files = list(dict.fromkeys(file for name in names for file in _files(name)))
    stems = [Path(file).name.removesuffix(".json").removesuffix(_UNREACHABLE) for file in files]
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
    entries = glob.glob(os.path.join(glob.escape(name), "*"))
    if files := sorted(file for file in entries if file.endswith((".json", _UNREACHABLE))):
        return files
    raise CanneryError(f"The folder {name} has no .json files.")
