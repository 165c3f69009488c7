"""Which chip a snapshot shows, as far as its sources tell."""

import re

from cannery.chips import catalogue, names
from cannery.machine.snapshot import Snapshot

# For names that the catalogue lacks: newer chips, and the short ones that npu-smi prints.
_FAMILIES = {
    r"910b\d": "ascend910b",
    r"910_93|910$": "ascend910_93",
    r"950|910_95": "ascend950",
    r"310p": "ascend310p",
    r"310b": "ascend310b",
}
_TITLES = {"ascend910": "first-generation 910", "ascend910b": "A2", "ascend910_93": "A3"}
_OTHER_NAMES = {"ascend910_95": "ascend950"}


def spelled(soc: str) -> str:
    """CANN's spelling of a chip's name, which build scripts write in any case."""
    folded = names.fold(soc)
    return next((name for name in catalogue.names() if names.fold(name) == folded), soc)


def family_of(soc: str) -> str | None:
    patterns = (family for rule, family in _FAMILIES.items() if re.match(rule, names.fold(soc)))
    return current_name(catalogue.family(spelled(soc)) or next(patterns, "")) or None


def current_name(family: str) -> str:
    """The 950 went by another name before its release, and some folders still do."""
    return _OTHER_NAMES.get(family, family)


def npu_arch_of(family: str | None) -> str | None:
    """The instruction set. A2 and A3 share one."""
    chips = (catalogue.lookup(n) for n in catalogue.names() if catalogue.family(n) == family)
    found = (chip.sections["version"].get("NpuArch") for chip in chips if chip)
    return next(filter(None, found), family)


def title(family: str) -> str:
    """A family as people call it, such as A2."""
    return _TITLES.get(family, family.removeprefix("ascend").upper())


def socs(snapshot: Snapshot) -> list[str]:
    return list(dict.fromkeys(device.soc for device in snapshot.devices if device.soc))


def families(snapshot: Snapshot) -> dict[str, str]:
    """Each family on the machine, and the name that shows it. With no answer, the bus tells."""
    chips = dict.fromkeys(filter(None, (device.soc or device.name for device in snapshot.devices)))
    found = {family: name for name in chips if (family := family_of(name))}
    on_bus = {pci.family: f"PCI device {pci.bus_id}" for pci in snapshot.pci_devices if pci.family}
    return found if chips else on_bus
