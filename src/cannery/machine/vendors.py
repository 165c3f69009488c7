"""Vendors' operator packages, in the order in which CANN loads them."""

import os
from collections.abc import Mapping
from typing import Literal, NamedTuple

from cannery.machine.places import children


class Vendor(NamedTuple):
    """One package of custom operators."""

    name: str
    path: str
    origin: Literal["ASCEND_CUSTOM_OPP_PATH", "load_priority", "unlisted"]
    """An unlisted package is in `opp/vendors` but not in its config.ini, so CANN ignores it."""
    exists: bool

    @property
    def include_dir(self) -> str:
        return os.path.join(self.path, "op_api", "include")

    @property
    def library_dir(self) -> str:
        return os.path.join(self.path, "op_api", "lib")


def find_vendors(home: str | None, environ: Mapping[str, str] = os.environ) -> list[Vendor]:
    """Every package that is named or present for the CANN install at `home`, first to last."""
    custom = [part.strip() for part in environ.get("ASCEND_CUSTOM_OPP_PATH", "").split(":")]
    found = [_vendor(path, "ASCEND_CUSTOM_OPP_PATH") for path in custom if path]
    if folder := vendors_folder(home, environ):
        listed = load_priority(os.path.join(folder, "config.ini"))
        found += [_vendor(os.path.join(folder, name), "load_priority") for name in listed]
        present = [_vendor(os.path.join(folder, name), "unlisted") for name in children(folder)]
        found += [vendor for vendor in present if vendor.exists]
    unique: dict[str, Vendor] = {}
    for vendor in found:
        unique.setdefault(os.path.realpath(vendor.path), vendor)
    return list(unique.values())


def vendors_folder(home: str | None, environ: Mapping[str, str] = os.environ) -> str | None:
    opp = environ.get("ASCEND_OPP_PATH") or (home and os.path.join(home, "opp"))
    return os.path.join(opp, "vendors") if opp else None


def load_priority(config: str) -> list[str]:
    """The names in a config.ini; none if it is unreadable (the installer gives it mode 640)."""
    try:
        with open(config, encoding="utf-8-sig", errors="replace") as file:
            lines = file.read(1 << 20).splitlines()
    except OSError:
        return []
    for line in lines:
        key, _, names = line.partition("=")
        if key.strip().lower() == "load_priority":
            return [name.strip() for name in names.split(",") if name.strip()]
    return []


def _vendor(
    path: str, origin: Literal["ASCEND_CUSTOM_OPP_PATH", "load_priority", "unlisted"]
) -> Vendor:
    path = os.path.abspath(path)
    return Vendor(os.path.basename(path), path, origin, os.path.isdir(path))
