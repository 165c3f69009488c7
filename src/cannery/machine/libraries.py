"""Find a shared library without loading it."""

import os
import re
from collections.abc import Iterable

from cannery.machine import places

SYSTEM_FOLDERS = ("/lib64", "/usr/lib64", "/lib", "/usr/lib")


def find_library(name: str, folders: Iterable[str] = ()) -> str | None:
    """Search `LD_LIBRARY_PATH`, then `folders`, then the loader's cache and default folders."""
    chosen = (*places.search_path("LD_LIBRARY_PATH"), *folders)
    paths = [os.path.join(folder, name) for folder in chosen]
    paths += map(places.system_path, (*_cached(name), *(f"{f}/{name}" for f in SYSTEM_FOLDERS)))
    return next(filter(os.path.isfile, paths), None)


def _cached(name: str) -> list[str]:
    """ld.so.cache keeps whole paths as C strings, which spares us running ldconfig."""
    try:
        with open(places.system_path("/etc/ld.so.cache"), "rb") as file:
            cache = file.read()
    except OSError:
        return []
    ends = (match.end() - 1 for match in re.finditer(re.escape(f"/{name}\0".encode()), cache))
    return [os.fsdecode(cache[cache.rfind(b"\0", 0, end) + 1 : end]) for end in ends]
