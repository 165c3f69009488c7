"""What an install holds: kernels, platform files, Python code and headers."""

import glob
import os
import re
from typing import NamedTuple

from cannery.machine import places
from cannery.machine.toolkits import Toolkit
from cannery.machine.vendors import find_vendors
from cannery.textfile import read_text

KERNEL_CONFIG = "built-in/op_impl/ai_core/tbe/kernel/config"
_KERNEL_INDEX = "binary_info_config.json"
_KERNEL_CMAKE = tuple(
    f"{top}/tikcpp/ascendc_kernel_cmake/{sub}host_config.cmake"
    for top in ("{arch}", "compiler", "tools")
    for sub in ("legacy_modules/", "")
)
_CXX_HEADERS = ("/usr/include/c++/*", "/usr/local/include/c++/*", "/opt/*/*/root/usr/include/c++/*")


class CustomPackage(NamedTuple):
    """A vendor's operator package, as `vendors.Vendor` describes it."""

    path: str
    origin: str
    exists: bool


class Contents(NamedTuple):
    """The install in use. An empty `chips` or `cmake_chips` means that it has no such list.

    `kernel_families` is None where its folder may not be read. `takes_numpy_2` is None where the
    file that tells is absent, and `has_cxx_headers` where there is no compiler to need them.
    """

    set_env: str | None = None
    acl: str | None = None
    has_opp: bool = False
    kernel_families: tuple[str, ...] | None = ()
    chips: tuple[str, ...] = ()
    cmake_chips: tuple[str, ...] = ()
    tbe: str | None = None
    takes_numpy_2: bool | None = None
    moved_headers: str | None = None
    has_cxx_headers: bool | None = None
    custom_packages: tuple[CustomPackage, ...] = ()
    problems: tuple[str, ...] = ()


def observe_contents(toolkit: Toolkit) -> Contents:
    problems: list[str] = []
    tbe = toolkit.find("python/site-packages/tbe", "compiler/python/site-packages/tbe")
    cmake = _read(toolkit.find(*_KERNEL_CMAKE), problems)
    ctypes_module = _read(tbe and f"{tbe}/tvm/_ffi/runtime_ctypes.py", problems)
    platform_files = _names(places.platform_folder(toolkit.home), problems) or ()
    has_compiler = toolkit.tool("bisheng") or toolkit.tool("ccec")
    return Contents(
        set_env=_set_env(toolkit),
        acl=toolkit.library("libascendcl.so"),
        has_opp=bool(toolkit.find("opp")),
        kernel_families=_kernel_families(toolkit, problems),
        chips=tuple(name[:-4] for name in platform_files if name.endswith(".ini")),
        cmake_chips=_cmake_chips(cmake or ""),
        tbe=tbe,
        takes_numpy_2=None if ctypes_module is None else _takes_numpy_2(ctypes_module),
        moved_headers=toolkit.find("{arch}/pkg_inc", "pkg_inc"),
        has_cxx_headers=_has_cxx_headers() if has_compiler else None,
        custom_packages=tuple(
            CustomPackage(vendor.path, vendor.origin, vendor.exists)
            for vendor in find_vendors(toolkit.home)
        ),
        problems=tuple(problems),
    )


def _read(path: str | None, problems: list[str]) -> str | None:
    try:
        return read_text(path) if path else None
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        problems.append(f"Cannot read {path}: {error.strerror}.")
        return None


def _names(folder: str | None, problems: list[str]) -> list[str] | None:
    try:
        return sorted(os.listdir(folder)) if folder else []
    except (FileNotFoundError, NotADirectoryError):
        return []
    except OSError as error:
        problems.append(f"Cannot read {folder}: {error.strerror}.")
        return None


def _set_env(toolkit: Toolkit) -> str | None:
    """Up to 8.3 the script sits above the install, and loads whichever release `latest` is."""
    parent, name = os.path.split(toolkit.home)
    folders = (toolkit.home, parent) if name == "latest" else (toolkit.home,)
    return next(filter(os.path.isfile, (f"{folder}/set_env.sh" for folder in folders)), None)


def _kernel_families(toolkit: Toolkit, problems: list[str]) -> tuple[str, ...] | None:
    """From 8.5 on, each library of operators has its own index, one folder further down."""
    folder = places.real_path(f"{toolkit.find('opp') or toolkit.home}/{KERNEL_CONFIG}")
    if (families := _names(folder, problems)) is None:
        return None
    found = []
    for family in families:
        if (parts := _names(f"{folder}/{family}", problems)) is None:
            return None
        # ops_oam holds diagnostic kernels only, and is there without the ops package too.
        folders = (f"{folder}/{family}/{part}" for part in ("", *parts) if part != "ops_oam")
        if any(os.path.exists(f"{path}/{_KERNEL_INDEX}") for path in folders):
            found.append(family)
    return tuple(found)


def _cmake_chips(text: str) -> tuple[str, ...]:
    lists = re.findall(r"(?im)^\s*set\s*\(\s*\w+_list\s([^)]*)\)", text)
    return tuple(word for word in " ".join(lists).lower().split() if word.startswith("ascend"))


def _takes_numpy_2(source: str) -> bool:
    """NumPy 2 dropped `np.float_`. Later releases ask for it before they use it."""
    code = re.sub(r"#.*", "", source)
    guarded = re.search(r"""attr\(\s*np,\s*["']float_|np\.__version__""", code)
    return bool(guarded) or not re.search(r"\bnp\.float_\b", code)


def _has_cxx_headers() -> bool | None:
    patterns = [glob.escape(folder) for folder in places.search_path("CPLUS_INCLUDE_PATH")]
    patterns += [glob.escape(places.root()) + pattern for pattern in _CXX_HEADERS]
    if any(glob.glob(f"{pattern}/cstdint") for pattern in patterns):
        return True
    # An image of CANN's folders alone says nothing about the system around them.
    return False if os.path.isdir(places.system_path("/usr/include")) or not places.root() else None
