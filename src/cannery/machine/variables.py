"""The environment variables that make one install usable, worked out from its folders."""

import os
import re

from cannery.machine import places
from cannery.machine.driver import find_driver
from cannery.machine.toolkits import Toolkit, find_toolkits

_TBE = "opp/built-in/op_impl/ai_core/tbe"
_HOME_FOLDERS = {
    "ASCEND_HOME_PATH": "",
    "ASCEND_TOOLKIT_HOME": "",
    "ASCEND_AICPU_PATH": "",
    "ASCEND_OPP_PATH": "/opp",
    "TOOLCHAIN_HOME": "/toolkit",
}
# What any release's set_env.sh adds. An install gets those that it has.
_SEARCH_FOLDERS = {
    "PATH": (
        "bin",
        "compiler/ccec_compiler/bin",
        "tools/ccec_compiler/bin",
        "tools/bisheng_compiler/bin",
        "tools/profiler/bin",
        "tools/ascend_system_advisor/asys",
        "tools/show_kernel_debug_data",
        "tools/msobjdump",
    ),
    "LD_LIBRARY_PATH": (
        "tools/aml/lib64",
        "tools/aml/lib64/plugin",
        "lib64",
        "lib64/plugin/opskernel",
        "lib64/plugin/nnengine",
        f"{_TBE}/op_tiling/lib/linux/{places.host_arch()}",
    ),
    "PYTHONPATH": ("python/site-packages", _TBE),
    "CMAKE_PREFIX_PATH": ("toolkit/tools/tikicpulib/lib/cmake", "lib64/cmake"),
}
# An install that has since been removed can only be known by its name.
_INSTALL_FOLDER = re.compile(r"/(ascend-toolkit|nnae|nnrt)/(latest|\d[^/]*)/|/cann(-\d[^/]*)?/")


def variables_for(toolkit: Toolkit) -> dict[str, str]:
    """The variables to set. Search paths keep their entries, except those of other installs."""
    variables = {name: toolkit.home + folder for name, folder in _HOME_FOLDERS.items()}
    if "ASCEND_TOOLKIT_LATEST_HOME" in os.environ:  # the vendor's container images set it
        variables["ASCEND_TOOLKIT_LATEST_HOME"] = toolkit.home
    tops = tuple(f"{top}/" for t in (toolkit, *find_toolkits()) for top in (t.home, t.folder))
    for name, relative_folders in _SEARCH_FOLDERS.items():
        folders = list(filter(None, map(toolkit.find, relative_folders)))
        if name == "LD_LIBRARY_PATH" and (driver := find_driver()):
            folders += driver.library_folders
        folders += [entry for entry in places.search_path(name) if _keeps(entry, toolkit, tops)]
        if folders or name in os.environ:
            variables[name] = os.pathsep.join(dict.fromkeys(folders))
    return variables


def environment_for(toolkit: Toolkit) -> dict[str, str]:
    """A whole environment for running the install's tools."""
    return {**os.environ, **variables_for(toolkit)}


def _keeps(entry: str, toolkit: Toolkit, install_tops: tuple[str, ...]) -> bool:
    real = places.real_path(entry) + "/"
    if real.startswith((f"{toolkit.home}/", f"{toolkit.folder}/")):
        return True
    return not real.startswith(install_tops) and (
        os.path.isdir(entry) or not _INSTALL_FOLDER.search(real)
    )
