"""The CANN installs on this machine, and the NNAL libraries beside them."""

import os
from collections.abc import Iterator
from typing import NamedTuple

from cannery.errors import CANNInstallInfoError
from cannery.machine import places
from cannery.machine.release import read_release

_TOOL_FOLDERS = (
    "bin",
    "{arch}/bin",
    "{arch}/ccec_compiler/bin",
    "compiler/ccec_compiler/bin",
    "tools/ccec_compiler/bin",
    "tools/bisheng_compiler/bin",
    "compiler/bin",
)


class Toolkit(NamedTuple):
    """One install of CANN. `kind` is `toolkit`, or the run-time-only `nnrt` or `nnae`.

    `home` is what `ASCEND_HOME_PATH` should be. Up to 8.3 that is `latest`, a folder of links
    into `folder`, which holds the files and identifies the install; later the two are the same.
    """

    home: str
    folder: str
    kind: str = "toolkit"
    version: str | None = None
    version_source: str | None = None
    arch: str | None = None
    found_by: str = ""
    problems: tuple[str, ...] = ()

    def find(self, *relative_paths: str) -> str | None:
        """The first of these paths that exists; `{arch}` stands for the `<arch>-linux` folder."""
        for relative in relative_paths:
            for top in dict.fromkeys((self.home, self.folder)):
                path = os.path.join(top, relative.replace("{arch}", f"{self.arch}-linux"))
                if os.path.exists(path):
                    return path
                if os.path.exists(path := places.real_path(path)):
                    return path
        return None

    def tool(self, name: str) -> str | None:
        return self.find(*(f"{folder}/{name}" for folder in _TOOL_FOLDERS))

    def library(self, name: str) -> str | None:
        """A real library, never one of the link stubs in `devlib`."""
        return self.find(*(f"{top}lib64/{name}" for top in ("", "{arch}/", "runtime/")))


class Nnal(NamedTuple):
    """One install of an NNAL library: `atb` or `asdsip`."""

    name: str
    home: str
    version: str | None = None


def find_toolkits() -> list[Toolkit]:
    """Every install, the one in use first."""
    found: dict[str, Toolkit] = {}
    for home, found_by in places.homes():
        if home not in found:
            toolkit = describe(home, found_by)
            found.setdefault(toolkit.folder, toolkit)
    return list(found.values())


def find_toolkit() -> Toolkit | None:
    """The install that the variables name, else the machine's default."""
    return next((describe(*found) for found in places.homes()), None)


def require_toolkit() -> Toolkit:
    """Like `find_toolkit`, but raises CANNNotFoundError with the places searched."""
    return find_toolkit() or describe(places.require_home())


def describe(home: str, found_by: str = "") -> Toolkit:
    problems: list[str] = []
    try:
        version, source = read_release(home, on_damage=problems.append)
    except CANNInstallInfoError as error:
        version, source, problems = None, None, problems or [str(error)]
    folder = home
    if os.path.basename(home) == "latest" and version:
        sibling = places.real_path(os.path.join(os.path.dirname(home), version))
        folder = sibling if os.path.isdir(sibling) else home
    hints = (os.path.basename(os.path.dirname(home)), os.path.basename(source or ""))
    kind = next((kind for kind in ("nnrt", "nnae") if any(kind in h for h in hints)), "toolkit")
    arch_folders = places.arch_folders(home) or places.arch_folders(folder)
    arch = os.path.basename(arch_folders[0]).removesuffix("-linux") if arch_folders else None
    arch = arch and arch.replace("arm64", "aarch64")
    return Toolkit(
        home, folder, kind, version, source, arch, found_by, tuple(dict.fromkeys(problems))
    )


def find_nnal() -> list[Nnal]:
    """Every NNAL install: the one that `ATB_HOME_PATH` names, the defaults, then the rest."""
    found: dict[str, Nnal] = {}
    for name, path in _nnal_candidates():
        if os.path.isdir(home := places.real_path(path)) and home not in found:
            info = places.read_info(os.path.join(home, "version.info"))
            found[home] = Nnal(name, home, info.get(f"ascend-cann-{name}"))
    return list(found.values())


def _nnal_candidates() -> Iterator[tuple[str, str]]:
    for path in places.search_path("ATB_HOME_PATH"):  # <home>/atb/cxx_abi_N
        if os.path.isdir(path):
            yield "atb", os.path.dirname(os.path.dirname(path.rstrip("/")))
    for base in places.bases():
        for name in ("atb", "asdsip"):
            folder = os.path.join(base, "nnal", name)
            versions = [version for version in places.children(folder) if version[0].isdigit()]
            yield from ((name, os.path.join(folder, entry)) for entry in ("latest", *versions))
