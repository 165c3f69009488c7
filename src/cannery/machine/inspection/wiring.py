"""Where this process's variables lead, and what only the shell's start-up files set."""

import os
import re
from collections.abc import Iterator
from typing import NamedTuple

from cannery.machine import places
from cannery.machine.driver import Driver
from cannery.machine.libraries import find_library
from cannery.machine.toolkits import Toolkit
from cannery.machine.variables import INSTALL_VARIABLES, install_tops, owner_of
from cannery.textfile import read_text

HAL = "libascend_hal.so"
_SEARCH_PATHS = ("LD_LIBRARY_PATH", "PYTHONPATH", "PATH")
_STARTUP_FILES = ("~/.bashrc", "~/.bash_profile", "~/.profile", "~/.zshrc")
_SYSTEM_STARTUP_FILES = ("/root/.bashrc", "/etc/profile", "/etc/bash.bashrc", "/etc/bashrc")
_EXPORT = re.compile(
    r"\bexport\s+(ASCEND_HOME_PATH|ASCEND_OPP_PATH|LD_PRELOAD|LD_LIBRARY_PATH)=(\S+)"
)


class Reference(NamedTuple):
    """A variable, or an entry of a search path, and the `folder` of the install that it is in."""

    variable: str
    path: str
    install: str | None
    exists: bool


class StartupFile(NamedTuple):
    """A file that sources a set_env.sh, or exports variables that this process `lacks`."""

    path: str
    sources_set_env: bool
    lacks: tuple[str, ...]


class Wiring(NamedTuple):
    """`acl` and `hal` are the libascendcl.so and libascend_hal.so that the loader would take.

    `driver_hal` is the driver's own copy, `stub_hal` the install's link stub, and
    `recorded_install` the install that the installer's record names.
    """

    references: tuple[Reference, ...] = ()
    startup_files: tuple[StartupFile, ...] = ()
    acl: str | None = None
    hal: str | None = None
    driver_hal: str | None = None
    stub_hal: str | None = None
    recorded_install: str | None = None


def is_stub(library: str) -> bool:
    """CANN ships empty libraries to link against. They load, and then do nothing."""
    return bool(re.search(r"/(devlib|stubs?)/((linux/)?(aarch64|x86_64)/)?[^/]+$", library))


def observe_wiring(toolkit: Toolkit | None, driver: Driver | None) -> Wiring:
    tops = install_tops()
    acl, hal = (find_library(name) for name in ("libascendcl.so", HAL))
    copies = (f"{folder}/{HAL}" for folder in (driver.library_folders if driver else ()))
    record = places.read_info(places.system_path("/etc/Ascend/ascend_cann_install.info"))
    recorded = record.get("toolkit_installpath")
    return Wiring(
        references=tuple(_references(tops)),
        startup_files=tuple(_startup_files(tops)),
        acl=acl and places.real_path(acl),
        hal=hal and places.real_path(hal),
        driver_hal=next(filter(os.path.isfile, copies), None),
        stub_hal=toolkit.find(f"{{arch}}/devlib/{HAL}", f"devlib/{HAL}") if toolkit else None,
        recorded_install=recorded and owner_of(places.system_path(f"{recorded}/latest"), tops),
    )


def _references(tops: dict[str, str]) -> Iterator[Reference]:
    for name in (*INSTALL_VARIABLES, *_SEARCH_PATHS):
        for path in list(dict.fromkeys(places.search_path(name)))[:200]:
            install = owner_of(path, tops)
            if install or name in INSTALL_VARIABLES:
                yield Reference(name, path, install, os.path.isdir(places.real_path(path)))


def _startup_files(tops: dict[str, str]) -> Iterator[StartupFile]:
    paths = (
        *map(os.path.expanduser, _STARTUP_FILES),
        *map(places.system_path, _SYSTEM_STARTUP_FILES),
    )
    for path in dict.fromkeys(map(os.path.realpath, paths)):
        try:
            code = re.sub(r"(?m)(^|\s)#.*", "", read_text(path))
        except OSError:
            continue
        sources = "set_env.sh" in code
        if sources or "ascend" in code.lower():
            lacks = {
                name for name, value in _EXPORT.findall(code) if _is_lacking(name, value, tops)
            }
            yield StartupFile(path, sources, tuple(sorted(lacks)))


def _is_lacking(name: str, value: str, tops: dict[str, str]) -> bool:
    """An install's own folders do not count: this process may use another one on purpose."""
    if name != "LD_LIBRARY_PATH":
        return not os.environ.get(name)
    present = set(map(places.real_path, places.search_path(name)))
    folders = (part for part in value.strip("'\"").split(":") if part.startswith("/"))
    absent = (f for f in folders if os.path.isdir(f) and places.real_path(f) not in present)
    return any(not owner_of(folder, tops) for folder in absent)
