"""Whether CANN, ATB and the frameworks would load in this environment."""

import glob
import os
import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from cannery.chips.versions import version_key
from cannery.machine import places
from cannery.machine.driver import Driver
from cannery.machine.inspection.python import Python
from cannery.machine.libraries import find_library
from cannery.machine.toolkits import Nnal, Toolkit
from cannery.machine.variables import own_folders

if TYPE_CHECKING:
    from cannery.machine.inspection.loader import Loader, Unmet

ATB_PLUGIN = "torch_npu's ATB plugin"
_LIBRARY_SAMPLE, _SYMBOL_SAMPLE = 12, 5
# Mooncake also ships an extension for each torch release, of which only one is ever loaded.
_EXTENSIONS = {"vllm-ascend": "*.so", "mooncake": "engine*.so"}
_TORCH_LIBRARIES = ("libtorch_python.so", "libtorch_cpu.so", "libc10.so")


class Gap(NamedTuple):
    """A library, version or symbol that `needed_by` lacks.

    With a `reason`, `path` is the file that will not do. Without, it is a copy of the library
    that lies off the loader's path.
    """

    name: str
    needed_by: str
    path: str | None = None
    reason: str | None = None


class Linkage(NamedTuple):
    """One thing to load. Symbols are looked for only once every library is found.

    `placeholders` are libraries with no contents, so what they would need or offer is unknown.
    """

    name: str
    libraries: tuple[Gap, ...] = ()
    versions: tuple[Gap, ...] = ()
    symbols: tuple[Gap, ...] = ()
    symbol_count: int = 0
    atb: str | None = None
    placeholders: tuple[str, ...] = ()


class _Load(NamedTuple):
    name: str
    roots: list[str]
    folder: str | None = None
    preloaded: tuple[str, ...] = ()


def observe_linkages(
    python: Python | None,
    toolkits: Sequence[Toolkit],
    nnal: Sequence[Nnal],
    driver: Driver | None,
    deadline: float,
) -> tuple[Linkage, ...]:
    """Raises TimeoutError after `deadline`."""
    loads = [load for load in _loads(python, bool(toolkits)) if load.roots]
    if not loads:
        return ()
    from cannery.machine.inspection.loader import Loader  # pyelftools is slow to import

    loader, elsewhere = (
        Loader(deadline, python and python.executable),
        _other_folders(toolkits, nnal, driver),
    )
    found: dict[str, Linkage] = {}
    for load in loads:  # of several loads with one name, one that works is enough
        best = found.get(load.name)
        if not best or best.libraries or best.versions or best.symbols:
            found[load.name] = _linkage(load, loader, elsewhere)
    return tuple(found.values())


def _loads(python: Python | None, has_cann: bool) -> Iterator[_Load]:
    if acl := find_library("libascendcl.so"):
        yield _Load("AscendCL", [acl])
    torch, torch_npu = (python and python.folder(name) for name in ("torch", "torch-npu"))
    preloaded = tuple(f"{folder}/lib" for folder in (torch, torch_npu) if folder)
    if atb := find_library("libatb.so"):
        yield _Load("ATB", [atb, acl] if acl else [atb], preloaded=preloaded)
    if not python:
        return
    imported = [path for name in _TORCH_LIBRARIES for path in _files(torch, f"lib/{name}")]
    if torch_npu:
        # torch_npu opens its ATB plugin only when an ATB operator is first called.
        plugin = _files(torch_npu, "lib/*atb*.so")
        core = _files(torch_npu, "_C*.so") or _files(torch_npu, "lib/*.so")
        core = [
            path
            for path in (*core, *_files(torch_npu, "lib/libtorch_npu.so"))
            if path not in plugin
        ]
        yield _Load("torch_npu", core and core + imported, torch_npu, preloaded)
        yield _Load(ATB_PLUGIN, plugin and plugin + imported, torch_npu, preloaded)
    for name, pattern in _EXTENSIONS.items():
        if roots := _files(folder := python.folder(name), pattern):
            yield _Load(name, roots + imported, folder, preloaded)
    if folder := python.folder("mindspore"):
        # It has one plugin for each line of CANN releases, and runs on the CPU without any.
        core, own = _files(folder, "_c_expression*.so"), (f"{folder}/lib", f"{folder}/lib/plugin")
        plugins = [path for sub in own for path in _files(sub, "libmindspore_ascend.so*")]
        for roots in [[plugin, *core] for plugin in plugins if has_cann] or [core]:
            yield _Load("MindSpore", roots, folder, own)


def _files(folder: str | None, pattern: str) -> list[str]:
    return sorted(glob.glob(f"{glob.escape(folder)}/{pattern}")) if folder else []


def _linkage(load: _Load, loader: "Loader", elsewhere: list[str]) -> Linkage:
    # The loader skips an LD_PRELOAD that it cannot find, and so do we.
    preloads = filter(os.path.isfile, re.split("[: ]", os.environ.get("LD_PRELOAD", "")))
    closure = loader.load([*load.roots, *preloads], load.preloaded)
    atb = closure.loaded["libatb.so"].path if "libatb.so" in closure.loaded else None
    # CANN's own libraries are shipped together, so only the seams between products are checked.
    folders = (load.folder, atb and os.path.dirname(atb))
    checked = tuple(f"{places.real_path(folder)}/" for folder in folders if folder)
    symbols = [] if closure.missing else loader.missing_symbols(closure, checked)
    versions = sorted(loader.missing_versions(closure), key=lambda unmet: version_key(unmet.name))
    return Linkage(
        load.name,
        libraries=tuple(_located(unmet, elsewhere) for unmet in closure.missing[:_LIBRARY_SAMPLE]),
        versions=tuple(
            Gap(unmet.name, unmet.needer, unmet.culprit, "it is too old")
            for unmet in reversed(versions[-_SYMBOL_SAMPLE:])
        ),
        symbols=tuple(Gap(unmet.name[:300], unmet.needer) for unmet in symbols[:_SYMBOL_SAMPLE]),
        symbol_count=len(symbols),
        atb=atb,
        placeholders=tuple(closure.placeholders[:_LIBRARY_SAMPLE]),
    )


def _located(unmet: "Unmet", elsewhere: list[str]) -> Gap:
    copies = (os.path.join(folder, unmet.name) for folder in elsewhere)
    path = unmet.culprit or next(filter(os.path.isfile, copies), None)
    return Gap(unmet.name, unmet.needer, path, unmet.reason)


def _other_folders(
    toolkits: Sequence[Toolkit], nnal: Sequence[Nnal], driver: Driver | None
) -> list[str]:
    folders = own_folders(toolkits[0], "LD_LIBRARY_PATH") if toolkits else []
    folders += driver.library_folders if driver else []
    for library in nnal:
        folders += [*_files(library.home, "atb/cxx_abi_?/lib"), f"{library.home}/lib"]
    return [*folders, *map(places.system_path, ("/usr/local/lib", "/usr/local/lib64"))]
