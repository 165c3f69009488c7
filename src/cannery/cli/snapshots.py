"""Snapshots that the user names on the command line."""

from cannery.cli.options import read_argument
from cannery.machine.snapshot import SIZE_LIMIT, Snapshot


def read_snapshot(name: str) -> Snapshot:
    """`-` is stdin. Raises CanneryError if the file is unreadable, damaged or too new."""
    return Snapshot.from_json(read_argument(name, SIZE_LIMIT), "stdin" if name == "-" else name)
