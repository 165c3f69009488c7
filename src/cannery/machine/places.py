"""Where CANN may be installed, found without `set_env.sh`.

Every query passes through here, so this module uses `os` alone: pathlib is slow to import.
"""

from __future__ import annotations

import os
import sys

from cannery.errors import CANNNotFoundError
from cannery.textfile import read_text

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

HOME_VARIABLES = ("ASCEND_HOME_PATH", "ASCEND_TOOLKIT_HOME", "ASCEND_TOOLKIT_LATEST_HOME")
SYSTEM_BASE = "/usr/local/Ascend"
OS_RELEASE_FILES = ("/etc/os-release", "/usr/lib/os-release")
_PRODUCTS = ("ascend-toolkit", "nnae", "nnrt")
_ARCHITECTURES = {"amd64": "x86_64", "arm64": "aarch64"}
_LINK_LIMIT = 40


def root() -> str:
    """`CANNERY_ROOT` as a real path, or the empty string for this machine's own root."""
    chosen = os.environ.get("CANNERY_ROOT")
    return os.path.realpath(chosen).rstrip("/") if chosen else ""


def system_path(path: str) -> str:
    """A fixed place such as `/etc/ascend_install.info`, under `CANNERY_ROOT`."""
    return real_path(_in_image(path, root()))


def real_path(path: str) -> str:
    """Resolve links. Under `CANNERY_ROOT`, an absolute link points into that image."""
    image = root()
    if not image or not path.startswith(image + "/"):
        return os.path.realpath(path)
    resolved, pending, links = image, path[len(image) :].split("/"), 0
    while pending:
        step = os.path.normpath(os.path.join(resolved, pending.pop(0)))
        try:
            target = os.readlink(step)
        except OSError:
            resolved = step
            continue
        if (links := links + 1) > _LINK_LIMIT:
            return step
        if os.path.isabs(target):
            resolved, target = image, _in_image(target, image)[len(image) :]
        pending[:0] = target.split("/")
    return resolved


def _in_image(path: str, image: str) -> str:
    return path if path.startswith(image + "/") else image + path


def search_path(variable: str) -> list[str]:
    return [folder for folder in os.environ.get(variable, "").split(os.pathsep) if folder]


def children(folder: str) -> list[str]:
    """The names in a folder, sorted; none if it cannot be listed."""
    try:
        return sorted(os.listdir(folder))
    except OSError:
        return []


def closed_folder(path: str) -> str | None:
    """The folder at or above `path` that this user may not enter, if there is one."""
    try:
        os.stat(os.path.join(path, os.curdir))
    except PermissionError:
        parent = os.path.dirname(path)
        return (parent != path and closed_folder(parent)) or path
    except OSError:
        pass
    return None


def read_pairs(path: str) -> list[tuple[str, str]]:
    """The `key=value` or `key : value` lines of an info file, with keys in lower case."""
    pairs = []
    for line in read_text(path).splitlines():
        key, separator, value = line.partition("=" if "=" in line else ":")
        if separator:
            pairs.append((key.strip().lower(), value.strip().strip("'\"").strip()))
    return pairs


def read_info(path: str) -> dict[str, str]:
    """An optional info file; empty if it cannot be read."""
    try:
        return dict(read_pairs(path))
    except OSError:
        return {}


def host_arch() -> str:
    """The processor as CANN's folders name it."""
    if sys.platform == "win32":
        machine = os.environ.get("PROCESSOR_ARCHITECTURE", "")
    else:
        machine = os.uname().machine
    return _ARCHITECTURES.get(machine.lower(), machine.lower())


def os_name() -> str | None:
    """The name and version in os-release."""
    for path in OS_RELEASE_FILES:
        if (release := read_info(system_path(path))).get("name"):
            return f"{release['name']} {release.get('version', '')}".strip()
    return None


def arch_folders(home: str) -> list[str]:
    """An install's `<arch>-linux` folders, this processor's first."""
    names = [name for name in children(home) if name.endswith("-linux")]
    names.sort(key=lambda name: name != f"{host_arch()}-linux")
    return [os.path.join(home, name) for name in names]


def _records() -> list[dict[str, str]]:
    """What the installer noted for root and for this user."""
    folders = (system_path("/etc/Ascend"), os.path.expanduser("~/Ascend"))
    return [read_info(os.path.join(folder, "ascend_cann_install.info")) for folder in folders]


def bases() -> list[str]:
    """The folders that installers write into, in order of preference."""
    found = [system_path(SYSTEM_BASE)]
    found += [system_path(path) for record in _records() if (path := record.get("install_path"))]
    found.append(os.path.expanduser("~/Ascend"))
    found += [os.path.join(p, "Ascend") for p in (*search_path("CONDA_PREFIX"), sys.prefix)]
    found += [os.path.join(p, "ascend") for p in map(str, sys.path) if p.endswith("-packages")]
    return list(dict.fromkeys(found))


def homes() -> Iterator[tuple[str, str]]:
    """The real path of each install and what led to it, best first. Paths may repeat."""
    for path, found_by in _candidates():
        if os.path.isdir(home := real_path(path)):
            yield home, found_by


def find_home() -> str | None:
    return next((home for home, _ in homes()), None)


def require_home() -> str:
    if home := find_home():
        return home
    variables = [f"{name}={os.environ.get(name) or '(not set)'}" for name in HOME_VARIABLES]
    advice = refusal() or "Install the CANN toolkit, or set ASCEND_HOME_PATH to where it is"
    raise CANNNotFoundError(
        f"No CANN install was found. Searched: {', '.join(variables + bases())}. {advice}."
    )


def refusal() -> str | None:
    """Words for the folders that may hide an install from this user, if there are any."""
    named = (path for name in HOME_VARIABLES for path in search_path(name))
    there = filter(os.path.isdir, bases())
    closed = dict.fromkeys(filter(None, map(closed_folder, (*named, *there))))
    return f"Permission to enter {', '.join(closed)} was denied" if closed else None


def _candidates() -> Iterator[tuple[str, str]]:
    for name in HOME_VARIABLES:
        if value := os.environ.get(name):
            yield os.path.expanduser(value), name
    for base in filter(os.path.isdir, bases()):
        yield from ((path, base) for path in _installs_in(base) if not _is_empty(path))
    for record in _records():
        if path := record.get("toolkit_installpath"):
            path = system_path(path)
            older = os.path.basename(path) in _PRODUCTS  # up to 8.3 it names the folder above
            yield (os.path.join(path, "latest") if older else path), "ascend_cann_install.info"
    for name in ("ASCEND_OPP_PATH", "LD_LIBRARY_PATH", "PATH", "PYTHONPATH"):
        for folder in search_path(name):
            home = os.path.dirname(folder.rstrip("/").removesuffix("/site-packages"))
            if any(os.path.isdir(f"{home}/{arch}-linux") for arch in _ARCHITECTURES.values()):
                yield home, name


def _installs_in(base: str) -> Iterator[str]:
    """The installer's default links, then every release, newest first."""
    yield os.path.join(base, "cann")
    yield from (os.path.join(base, product, "latest") for product in (*_PRODUCTS, ""))
    from cannery.chips.versions import version_key

    releases = [os.path.join(base, name) for name in children(base) if name.startswith("cann-")]
    for folder in (os.path.join(base, product) for product in _PRODUCTS):
        releases += [os.path.join(folder, name) for name in children(folder) if name[0].isdigit()]
    releases.sort(key=lambda path: version_key(os.path.basename(path)), reverse=True)
    yield from releases


def _is_empty(folder: str) -> bool:
    """An uninstall can leave an empty folder; one that we may not list is still worth reporting."""
    try:
        return not os.listdir(real_path(folder))
    except OSError:
        return False


def platform_folder(home: str) -> str | None:
    """The install's platform files. One that we may not enter is returned, to fail when read."""
    for parent in (*arch_folders(home), f"{home}/compiler", f"{home}/runtime", home):
        folder = real_path(os.path.join(parent, "data", "platform_config"))
        try:
            os.stat(folder)
        except PermissionError:
            return folder
        except OSError:
            continue
        return folder
    return None
