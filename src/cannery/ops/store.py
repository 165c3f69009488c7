"""Keep build results, and hand one back only while its inputs stand.

A result is an immutable cache entry named by its contents, so a loaded library is never rewritten.
Records in the project's workspace tie results to inputs. Reading them takes no lock and no write.
"""

import json
import logging
import os
import shutil
import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from cannery import cache
from cannery.errors import BuildError
from cannery.ops.inputs import Inputs

if TYPE_CHECKING:
    from cannery.ops.observer import Observer

WORK_AREA = "builds"
_RECORDS_KEPT = 16
"""Going back to a recent version of a source, as when switching branches, needs no build."""
_ATTEMPTS = 4
_WORTH_REFRESHING = 1000
"""Characters of file names. Reading fewer files again is quicker than writing the record."""


class Address(NamedTuple):
    """Where a result is filed. Variants of a project share a workspace, and so its objects."""

    area: str
    project: str
    variant: str


class Stored(NamedTuple):
    entry: cache.Entry
    inputs: Inputs


class Attempt(NamedTuple):
    """A maker's surroundings. Nothing in `workspace` counts as an input."""

    workspace: Path
    scratch: Path
    observer: "Observer"


class Made(NamedTuple):
    """A maker's result: files to move into the entry, and a key for their contents."""

    files: list[Path]
    key: str
    inputs: Inputs


def recall(address: Address) -> Stored | None:
    """The result that today's inputs would give, if it was made before."""
    for file in _records(cache.peek(WORK_AREA, address.project), address.variant):
        if (record := read_record(file)) and (entry := cache.find(address.area, record[0])):
            return Stored(entry, record[1])
    return None


def produce(address: Address, sources: Sequence[str], make: Callable[[Attempt], Made]) -> Stored:
    """Make the result, unless another process did while this one waited for the workspace."""
    from cannery.ops.ninja import QUIET_SECONDS

    say = logging.getLogger("cannery").warning
    waiting = threading.Timer(
        QUIET_SECONDS, say, ["Waiting for the same build in another process."]
    )
    waiting.daemon = True
    waiting.start()
    with ExitStack() as stack:
        try:
            workspace = stack.enter_context(cache.workspace(WORK_AREA, address.project))
        finally:
            waiting.cancel()
        if stored := recall(address):
            return stored
        made = _make_settled(workspace, list(sources), make)

        def move_in(folder: Path) -> None:
            for file in made.files:
                shutil.move(file, folder / file.name)

        entry = cache.obtain(address.area, made.key, move_in)
        name = f"{address.variant}-{os.urandom(4).hex()}.record"
        write_record(workspace / name, made.key, made.inputs)
        for old in _records(workspace, "")[_RECORDS_KEPT:]:
            old.unlink(missing_ok=True)
        _clear_scratch(workspace)
        return Stored(entry, made.inputs)


def read_record(file: Path) -> tuple[str, Inputs] | None:
    """A record's key and inputs, unless it is missing, damaged or out of date."""
    try:
        key, data = json.loads(file.read_bytes())
        recorded = Inputs.from_json(data)
    except (OSError, ValueError, TypeError):
        return None
    if not (inputs := recorded.recheck()):
        return None
    pairs = zip(inputs.files, recorded.files, strict=True)
    if sum(len(now.names) for now, then in pairs if now != then) > _WORTH_REFRESHING:
        with suppress(OSError):  # only saves time: a read-only cache compares contents again
            write_record(file, key, inputs)
    return key, inputs


def write_record(file: Path, key: str, inputs: Inputs) -> None:
    from cannery.atomic import replacing

    with replacing(file) as draft:
        draft.write_text(json.dumps([key, inputs]), encoding="ascii")


def _records(workspace: Path, variant: str) -> list[Path]:
    """Newest first."""
    dated = []
    with suppress(OSError), os.scandir(workspace) as files:
        for file in files:
            if file.name.startswith(variant) and file.name.endswith(".record"):
                with suppress(FileNotFoundError):
                    dated.append((file.stat().st_mtime_ns, file.name))
    return [workspace / name for _, name in sorted(dated, reverse=True)]


def _make_settled(workspace: Path, suspects: list[str], make: Callable[[Attempt], Made]) -> Made:
    from cannery.ops.observer import Observer, Unsettled

    for _ in range(_ATTEMPTS):
        _clear_scratch(workspace)
        # A fresh name each time, because a killed build's compiler may still write to the last.
        scratch = workspace / f"scratch-{os.urandom(4).hex()}"
        scratch.mkdir()
        try:
            return make(Attempt(workspace, scratch, Observer(scratch, suspects)))
        except Unsettled as unsettled:
            suspects += unsettled.args
    raise BuildError(f"{suspects[-1]} changed during each of {_ATTEMPTS} builds in a row.")


def _clear_scratch(workspace: Path) -> None:
    for scratch in workspace.glob("scratch-*"):
        shutil.rmtree(scratch, ignore_errors=True)
