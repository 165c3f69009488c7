"""An install's release, such as 8.1.RC1.

Up to 8.3 the components carry internal numbers too (7.7.0.1.238), which are never the answer.
"""

from __future__ import annotations

import os

from cannery.errors import CANNInstallInfoError, CANNInstallInfoNotFoundError
from cannery.machine.places import arch_folders, closed_folder, read_pairs, real_path

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

    _Pairs = list[tuple[str, str]]

_PACKAGES = ("toolkit", "all_cann", "nnae", "nnrt", "ops")
_COMPONENTS = ("share/info/runtime", "runtime", "compiler", "opp")


def read_release(home: str, on_damage: Callable[[str], None] | None = None) -> tuple[str, str]:
    """The release and the path that states it.

    A damaged file raises CANNInstallInfoError, unless `on_damage` takes the message; then the
    next file is tried.
    """
    for path, extract in _files(home):
        try:
            if version := extract(read_pairs(path := real_path(path))):
                return version, path
        except (FileNotFoundError, NotADirectoryError):
            continue
        except (OSError, ValueError) as error:
            cause = error.strerror if isinstance(error, OSError) else error
            message = f"Cannot read CANN's version from {closed_folder(path) or path}: {cause}."
            if on_damage is None:
                raise CANNInstallInfoError(message) from error
            on_damage(message)
    # The installer names the folder after the release, and pip's layout has nothing else.
    if _is_version(name := os.path.basename(home).removeprefix("cann-")):
        return name, home
    raise CANNInstallInfoNotFoundError(
        f"The CANN install at {home} states no version. Searched: "
        "<arch>-linux/ascend_*_install.info, version.cfg, and version.info in "
        f"{', '.join(_COMPONENTS)}."
    )


def _files(home: str) -> Iterator[tuple[str, Callable[[_Pairs], str | None]]]:
    folders = (*arch_folders(home), home)
    for package in _PACKAGES:
        for folder in folders:
            yield os.path.join(folder, f"ascend_{package}_install.info"), _from_install_info
    yield os.path.join(home, "version.cfg"), _from_version_cfg
    for component in _COMPONENTS:
        yield os.path.join(home, component, "version.info"), _from_component


def _from_install_info(pairs: _Pairs) -> str:
    versions = sorted({value for key, value in pairs if key == "version"})
    if not versions:
        raise ValueError("it has no version= line")
    if len(versions) > 1:
        raise ValueError(f"it states {len(versions)} versions: {', '.join(versions[:5])}")
    if not _is_version(versions[0]):
        raise ValueError(f"{versions[0][:40]!r} is no version")
    return versions[0]


def _from_version_cfg(pairs: _Pairs) -> str | None:
    """Lines read `runtime_running_version=[internal:release]`."""
    running = [(key, value) for key, value in pairs if key.endswith("_running_version")]
    running.sort(key=lambda pair: pair[0] != "toolkit_running_version")
    releases = (value.partition(":")[2].partition("]")[0].strip() for _, value in running)
    return next(filter(_is_version, releases), None)


def _from_component(pairs: _Pairs) -> str | None:
    """From 8.5 on, `version_dir` is just `cann` and `Version` is the release."""
    values = dict(pairs)
    folder = values.get("version_dir", "")
    version = values.get("version", "") if folder.lower().startswith("cann") else folder
    return version if _is_version(version) else None


def _is_version(text: str) -> bool:
    plain = text.replace(".", "").replace("-", "").replace("_", "").replace("+", "")
    return text[:1].isdigit() and "." in text and len(text) < 64 and plain.isalnum()
