"""Find a shared library without loading it."""

import os
import re
from collections.abc import Iterable, Iterator

from cannery.machine import places

_TRIPLE = f"{places.host_arch()}-linux-gnu"
SYSTEM_FOLDERS = (
    f"/lib/{_TRIPLE}",
    f"/usr/lib/{_TRIPLE}",
    "/lib64",
    "/usr/lib64",
    "/lib",
    "/usr/lib",
)


def find_library(name: str, folders: Iterable[str] = ()) -> str | None:
    """Search `LD_LIBRARY_PATH`, then `folders`, then the loader's cache and default folders."""
    chosen = (*places.search_path("LD_LIBRARY_PATH"), *folders)
    paths = (os.path.join(folder, name) for folder in chosen)
    return next(filter(os.path.isfile, paths), None) or next(system_copies(name), None)


def system_copies(name: str, *, of_host: bool = False) -> Iterator[str]:
    """The copies that the loader's cache and default folders offer, under CANNERY_ROOT or not."""
    place = str if of_host else places.system_path
    listed = (*_cached(name, place("/etc/ld.so.cache")), *(f"{f}/{name}" for f in SYSTEM_FOLDERS))
    return filter(os.path.isfile, map(place, listed))


def _cached(name: str, cache_file: str) -> list[str]:
    """ld.so.cache keeps whole paths as C strings, which spares us running ldconfig."""
    try:
        with open(cache_file, "rb") as file:
            cache = file.read()
    except OSError:
        return []
    ends = (match.end() - 1 for match in re.finditer(re.escape(f"/{name}\0".encode()), cache))
    return [os.fsdecode(cache[cache.rfind(b"\0", 0, end) + 1 : end]) for end in ends]
