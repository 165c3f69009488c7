"""Keyed folders that many processes share: made once, published atomically, capped in size.

An entry is `<cache>/<area>/<key>/` with `<key>.lock` beside it. Its users hold that lock shared;
its maker and the pruner hold it exclusively. The kernel drops a dead process's locks, so a kill at
any moment leaves nothing to wait for. The lock's modification time is the entry's last use.
"""

import fcntl
import hashlib
import os
import re
import shutil
import sys
import time
import weakref
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from cannery.atomic import flush_to_disk
from cannery.errors import CanneryError, UsageError

DEFAULT_LIMIT_GIB = 10
PERMANENT_AREA = "overlays"
"""Folders of links that are never pruned, because other build systems hold their paths."""
_NAME = r"[0-9a-f]{32}(\.lock|-[0-9a-f]{8})?"
"""An entry, its lock or a draft."""
_CROWDED = 400


class Entry:
    """A published folder. Pruning spares it until it is closed or garbage-collected."""

    def __init__(self, path: Path, lock: int | None) -> None:
        self.path = path
        self.close = weakref.finalize(self, _release, lock)

    def __enter__(self) -> "Entry":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Usage(NamedTuple):
    """What one entry costs."""

    area: str
    path: Path
    size: int
    last_used: float
    parts: tuple[Path, ...] = ()
    """Its folder, its lock and its abandoned drafts."""


def root() -> Path:
    """`CANNERY_CACHE_DIR`, else `cannery` in the user's cache folder."""
    if chosen := os.environ.get("CANNERY_CACHE_DIR"):
        return Path(chosen).expanduser().absolute()
    default = "~/Library/Caches" if sys.platform == "darwin" else "~/.cache"
    return Path(os.environ.get("XDG_CACHE_HOME") or default, "cannery").expanduser().absolute()


def limit() -> int:
    """The size cap in bytes, from `CANNERY_CACHE_GIB`."""
    text = os.environ.get("CANNERY_CACHE_GIB") or str(DEFAULT_LIMIT_GIB)
    if not re.fullmatch(r"\d+(\.\d+)?", text):
        raise UsageError(f"CANNERY_CACHE_GIB must be a number of GiB, not {text!r}.")
    return int(float(text) * (1 << 30))


def key(*parts: object) -> str:
    """A key for plain data: strings, bytes, numbers, and tuples, lists and dicts of them."""
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:32]


def find(area: str, key: str) -> Entry | None:
    """The published entry, if there is one. Waits for a maker at work, and never writes."""
    path = _area(area) / key
    try:
        lock = _lock(path, fcntl.LOCK_SH)
    except FileNotFoundError:
        lock = None
    entry = Entry(path, lock)
    if path.is_dir():
        return entry
    entry.close()
    return None


def obtain(area: str, key: str, make: Callable[[Path], None]) -> Entry:
    """The entry, which `make` first fills if nobody has. `make` gets a folder of another name."""
    made = False
    while (entry := find(area, key)) is None:
        path = _area(area) / key
        # Never block for the exclusive lock: the winner keeps its shared one as long as it lives.
        with _exclusive(path, wait=False) as held:
            if held and not path.is_dir():
                _publish(path, make)
                made = True
        if not held:
            time.sleep(0.01)
    if made and _pruning_is_due(entry.path):
        prune()
    return entry


@contextmanager
def workspace(area: str, key: str) -> Iterator[Path]:
    """A folder that keeps its contents between uses, and has one user at a time."""
    path = _area(area) / key
    with _exclusive(path, wait=True):
        path.mkdir(mode=0o700, exist_ok=True)
        yield path


def peek(area: str, key: str) -> Path:
    """A workspace's path, for reading files that its users replace atomically. Never waits."""
    path = _area(area) / key
    with suppress(OSError):  # it is new, or the cache is read-only
        os.utime(path.with_suffix(".lock"))
    return path


def listing() -> list[Usage]:
    """Every entry, least recently used first."""
    folders = defaultdict(list)
    for path in root().glob("*/*"):
        if re.fullmatch(_NAME, path.name) and path.parent.name != PERMANENT_AREA:
            folders[path.parent / path.name[:32]].append(path)
    found = []
    for path, parts in folders.items():
        with suppress(FileNotFoundError):  # another process pruned it
            last_used = path.with_suffix(".lock").stat().st_mtime
            found.append(
                Usage(path.parent.name, path, sum(map(_size, parts)), last_used, (*parts,))
            )
    return sorted(found, key=lambda usage: usage.last_used)


def prune(keep_bytes: int | None = None) -> list[Usage]:
    """Remove the least recently used idle entries until the rest fit, and return them."""
    entries, removed = listing(), []
    excess = sum(usage.size for usage in entries) - (limit() if keep_bytes is None else keep_bytes)
    for usage in entries:
        if excess <= 0 and keep_bytes != 0:
            break
        with _exclusive(usage.path, wait=False) as held:
            if held:
                _remove(usage.path, usage.parts)
                excess -= usage.size
                removed.append(usage)
    return removed


def _pruning_is_due(new: Path) -> bool:
    """Measuring thousands of small entries would slow every edit, so one in sixteen does it."""
    crowded = len(os.listdir(new.parent)) > _CROWDED
    return not crowded or new.name.startswith("0") or _size(new) > limit() / 1000


def _area(name: str) -> Path:
    """The area's folder. It holds code that we load, so nobody else may be able to write it."""
    folder = root() / name
    with suppress(FileNotFoundError, NotADirectoryError):
        status = folder.stat()
        if status.st_uid not in (os.geteuid(), 0) or status.st_mode & 0o022:
            raise CanneryError(
                f"Other users can write to the cache folder {folder}, so its contents cannot be "
                "trusted. Remove it, or set CANNERY_CACHE_DIR to a folder of your own."
            )
    return folder


def _lock(path: Path, operation: int) -> int:
    name = path.with_suffix(".lock")
    mode = os.O_RDONLY if operation == fcntl.LOCK_SH else os.O_RDWR | os.O_CREAT
    while True:
        descriptor = os.open(name, mode, 0o600)
        try:
            fcntl.flock(descriptor, operation)
        except BaseException:
            os.close(descriptor)
            raise
        if os.fstat(descriptor).st_nlink:  # else the pruner removed it while we waited
            with suppress(OSError):  # a read-only cache keeps no times
                os.utime(descriptor)
            return descriptor
        os.close(descriptor)


def _release(lock: int | None) -> None:
    if lock is not None:
        os.close(lock)


@contextmanager
def _exclusive(path: Path, *, wait: bool) -> Iterator[bool]:
    try:
        root().mkdir(mode=0o700, parents=True, exist_ok=True)
        path.parent.mkdir(mode=0o700, exist_ok=True)
        lock = _lock(path, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        lock = None
    except OSError as error:
        raise CanneryError(
            f"Cannot write to the cache at {root()}: {error.strerror}. "
            "Set CANNERY_CACHE_DIR to a writable folder."
        ) from error
    try:
        yield lock is not None
    finally:
        if lock is not None:
            fcntl.flock(lock, fcntl.LOCK_UN)  # closing is not enough if a thread forked meanwhile
            os.close(lock)


def _publish(path: Path, make: Callable[[Path], None]) -> None:
    for abandoned in _folders(path):
        shutil.rmtree(abandoned, ignore_errors=True)
    # A fresh name each time, because a killed maker's compiler may still be writing to the last.
    draft = _draft(path)
    draft.mkdir(mode=0o700)
    try:
        make(draft)
        # After a power cut, a published name must not stand for weights that never reached disk.
        for file in draft.rglob("*"):
            if file.is_file() and not file.is_symlink():
                flush_to_disk(file)
        draft.rename(path)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _remove(path: Path, parts: Sequence[Path]) -> None:
    doomed = _draft(path)
    with suppress(FileNotFoundError):
        path.rename(doomed)  # so that a kill cannot leave half an entry under its name
    for folder in (doomed, *parts):
        shutil.rmtree(folder, ignore_errors=True)
    path.with_suffix(".lock").unlink(missing_ok=True)


def _draft(path: Path) -> Path:
    return path.with_name(f"{path.name}-{os.urandom(4).hex()}")


def _folders(path: Path) -> list[Path]:
    """The entry's folder and its abandoned drafts."""
    return [path, *path.parent.glob(f"{path.name}-*")]


def _size(folder: Path) -> int:
    files = (Path(parent, name) for parent, _, names in os.walk(folder) for name in names)
    return sum(file.lstat().st_size for file in files)
