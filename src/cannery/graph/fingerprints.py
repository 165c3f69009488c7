"""Know a file by its contents, without reading a large one on every start."""

from __future__ import annotations

import hashlib
import json
import mmap
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from cannery import cache
from cannery.errors import CanneryError

_AREA = "fingerprints"
_FORMAT = 1
_SMALL_BYTES = 64 << 10
_SECOND = 10**9

Stamp = tuple[int, ...]
Contents = bytes | mmap.mmap


def stamp(path: Path) -> Stamp:
    """Changes whenever the file does. A program can set mtime back, but not ctime."""
    with path.open("rb") as file:  # NFS may answer a bare stat from its cache, but not an open
        status = os.fstat(file.fileno())
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def sha256(data: Contents) -> str:
    return hashlib.sha256(data).hexdigest()


@contextmanager
def mapped(path: Path) -> Iterator[Contents]:
    with path.open("rb") as file:
        if os.fstat(file.fileno()).st_size == 0:  # which mmap refuses
            yield b""
        else:
            with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
                yield data


def digest(path: Path) -> str:
    text: str = remembered(path, sha256)
    return text


def remembered(path: Path, summarise: Callable[[Contents], Any]) -> Any:
    """`summarise(contents)`, which must give JSON data, kept for as long as the stamp holds."""
    before = stamp(path)
    key = cache.key(_FORMAT, summarise.__name__, str(path), before)
    worth_keeping = path.stat().st_size > _SMALL_BYTES
    if worth_keeping:
        # The cache only saves time here: one that is damaged or read-only must not stop a load.
        with suppress(CanneryError, OSError, ValueError):
            if entry := cache.find(_AREA, key):
                with entry:
                    return json.loads((entry.path / "summary.json").read_bytes())
        worth_keeping = _settled(path)
    with mapped(path) as data:
        summary = summarise(data)

    def write(folder: Path) -> None:
        (folder / "summary.json").write_text(json.dumps(summary))

    if worth_keeping and stamp(path) == before:
        with suppress(CanneryError, OSError):
            cache.obtain(_AREA, key, write).close()
    return summary


def _settled(path: Path) -> bool:
    """Whether the next write is sure to change the stamp."""
    # A write through a memory map sets the times only when it dirties a clean page.
    if _in_memory(path):  # where no page is ever cleaned
        return False
    with suppress(OSError), path.open("rb") as file:
        os.fsync(file.fileno())
    # A write within the file system's clock tick of the last one leaves the times as they are.
    changed = path.stat().st_ctime_ns
    tick = _SECOND // 50 if changed % _SECOND else 2 * _SECOND
    return time.time_ns() - changed > tick


def _in_memory(path: Path) -> bool:
    """Whether the file is on a tmpfs, as in /dev/shm and often /tmp."""
    device = path.stat().st_dev
    number = f"{os.major(device)}:{os.minor(device)}"
    with suppress(OSError), open("/proc/self/mountinfo", errors="replace") as mounts:
        return any(line.split()[2] == number and " - tmpfs " in line for line in mounts)
    return False
