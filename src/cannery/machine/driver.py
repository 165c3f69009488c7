"""The driver and firmware, and the traces that an Ascend device leaves in /dev and /sys."""

import os
import re
from typing import NamedTuple

from cannery.machine import places
from cannery.textfile import read_text

_NODE = re.compile(r"v?davinci(\d+|_manager(_docker)?)|devmm_svm|hisi_hdc")
_HUAWEI = 0x19E5
_PARTNERS = (0x203F, 0x20C6, 0x20E9)  # they sell the 310P and the A2 under their own vendor ids
_PCI_FAMILIES = {
    0xD100: "ascend310",
    0xD105: "ascend310b",
    0xD500: "ascend310p",
    0xD801: "ascend910",
    0xD802: "ascend910b",
    0xD803: "ascend910_93",
    0xD806: "ascend950",
    **dict.fromkeys((0xD804, 0xD805, 0xD807, 0xD808)),
}


class Driver(NamedTuple):
    """Containers often mount the libraries alone, so the versions may be unknown."""

    home: str
    version: str | None = None
    firmware_version: str | None = None

    @property
    def library_folders(self) -> list[str]:
        folders = (f"{self.home}/lib64{sub}" for sub in ("", "/common", "/driver"))
        return [folder for folder in folders if os.path.isdir(folder)]


class PciDevice(NamedTuple):
    """An NPU on the PCI bus. Boards with a 310B or a 950DT have none."""

    bus_id: str
    family: str | None = None


def find_driver() -> Driver | None:
    record = places.read_info(places.system_path("/etc/ascend_install.info"))

    def folder(part: str) -> str | None:
        bases = filter(None, (record.get(f"{part}_install_path_param"), places.SYSTEM_BASE))
        return next(filter(os.path.isdir, (places.system_path(f"{b}/{part}") for b in bases)), None)

    def version(home: str | None) -> str | None:
        return places.read_info(f"{home}/version.info").get("version") or None if home else None

    home = folder("driver")
    return Driver(home, version(home), version(folder("firmware"))) if home else None


def device_nodes() -> list[str]:
    """The paths of the driver's nodes in /dev."""
    folder = places.system_path("/dev")
    return [os.path.join(folder, name) for name in places.children(folder) if _NODE.fullmatch(name)]


def pci_devices() -> list[PciDevice]:
    found = []
    for bus_id in places.children(folder := places.system_path("/sys/bus/pci/devices")):
        try:
            if int(read_text(f"{folder}/{bus_id}/vendor"), 16) in (_HUAWEI, *_PARTNERS):
                family = _PCI_FAMILIES[int(read_text(f"{folder}/{bus_id}/device"), 16)]
                found.append(PciDevice(bus_id.upper(), family))
        except (OSError, ValueError, KeyError):  # Huawei makes network cards too
            continue
    return found
