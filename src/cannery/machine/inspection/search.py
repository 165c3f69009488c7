"""Find where an install keeps a header, a library or an operator."""

import glob
import os
import time
from collections import deque

from cannery.machine.toolkits import Toolkit
from cannery.machine.vendors import find_vendors

_SECONDS = 2.0
_SKIPPED = {"kernel", "impl", "site-packages", "devlib", "stub", "simulator", "hcc"}
"""Folders with tens of thousands of files, or with copies that are not for use."""


def index_files(toolkit: Toolkit) -> dict[str, list[str]]:
    """The paths of the install's headers and libraries by file name, the shallowest first."""
    deadline, folders = time.monotonic() + _SECONDS, deque([toolkit.folder])
    index: dict[str, list[str]] = {}
    while folders and time.monotonic() < deadline:
        try:
            entries = sorted(os.scandir(folders.popleft()), key=lambda entry: entry.name)
        except OSError:
            continue
        for entry in entries:
            if entry.is_dir(follow_symlinks=False):
                folders.extend(() if entry.name in _SKIPPED else (entry.path,))
            elif entry.name.endswith((".h", ".hpp")) or ".so" in entry.name:
                index.setdefault(entry.name, []).append(entry.path)
    return index


def operator_libraries(toolkit: Toolkit | None, packages: list[str]) -> dict[str, set[bytes]]:
    """The aclnn symbols of each library of CANN, of vendors, and inside Python `packages`."""
    from cannery.machine.inspection.elf import ElfError, read_elf

    lib64 = toolkit and toolkit.find("lib64", "{arch}/lib64")
    patterns = [f"{glob.escape(lib64)}/{name}*.so" for name in ("libopapi", "libaclnn") if lib64]
    vendors = find_vendors(toolkit.home if toolkit else None)
    patterns += [f"{glob.escape(vendor.library_dir)}/libcust_opapi.so" for vendor in vendors]
    patterns += [f"{glob.escape(p)}/*/vendors/*/op_api/lib/libcust_opapi.so" for p in packages]
    found = {}
    for path in (path for pattern in patterns for path in sorted(glob.glob(pattern))):
        try:
            found[path] = {name for name in read_elf(path).defined() if name.startswith(b"aclnn")}
        except ElfError:
            continue
    return found
