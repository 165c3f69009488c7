"""Everything observed about a machine, as one record that can be stored and sent.

It is safe to attach to a public report: it has no serial numbers and no host name, and of the
environment only the variables listed here.
"""

import json
import os
import sys
from typing import NamedTuple

from cannery.errors import CanneryError
from cannery.machine import places
from cannery.machine.device import Device
from cannery.machine.driver import Driver, PciDevice, find_driver, pci_devices
from cannery.machine.npu_smi import read_output
from cannery.machine.probe import summarize
from cannery.machine.records import from_json, to_json
from cannery.machine.sources import DEFAULT_TIMEOUT, Attempt, Survey, survey
from cannery.machine.toolkits import Nnal, Toolkit, find_nnal, find_toolkits

FORMAT = 1
SIZE_LIMIT = 32 << 20

VARIABLES = (
    *places.HOME_VARIABLES,
    "ASCEND_AICPU_PATH",
    "ASCEND_CUSTOM_OPP_PATH",
    "ASCEND_OPP_PATH",
    "ASCEND_RT_VISIBLE_DEVICES",
    "ASCEND_VISIBLE_DEVICES",
    "ASCEND_VNPU_SPECS",
    "ATB_HOME_PATH",
    "LD_LIBRARY_PATH",
    "LD_PRELOAD",
    "NPU_ARCH",
    "NPU_SOC_VERSION",
    "PATH",
    "PYTHONPATH",
    "SOC_VERSION",
    "TOOLCHAIN_HOME",
    "TORCH_DEVICE_BACKEND_AUTOLOAD",
)


class SnapshotError(CanneryError):
    """A stored snapshot is damaged, or comes from a later release."""


class Host(NamedTuple):
    """The machine around the NPUs."""

    arch: str
    os_name: str | None = None
    python_version: str | None = None


class Snapshot(NamedTuple):
    """`host` is None in a snapshot made from a pasted table, which tells of devices alone.

    `toolkits` has the install in use first. `visible_devices` has the logical ids that
    `ASCEND_RT_VISIBLE_DEVICES` leaves. A new field needs a default, so that old files still open.
    """

    format: int
    available: bool
    runtime: str
    cann_version: str | None
    device_count: int
    device_names: tuple[str, ...]
    detail: str
    driver_version: str | None = None
    firmware_version: str | None = None
    devices: tuple[Device, ...] = ()
    visible_devices: tuple[int, ...] | None = None
    attempts: tuple[Attempt, ...] = ()
    toolkits: tuple[Toolkit, ...] = ()
    nnal: tuple[Nnal, ...] = ()
    driver: Driver | None = None
    pci_devices: tuple[PciDevice, ...] = ()
    host: Host | None = None
    environment: dict[str, str] | None = None

    @property
    def toolkit(self) -> Toolkit | None:
        return self.toolkits[0] if self.toolkits else None

    def to_json(self) -> str:
        return json.dumps(to_json(self), indent=2)

    @classmethod
    def from_json(cls, text: str, name: str = "The text") -> "Snapshot":
        """Raises SnapshotError, whose message calls the text `name`."""
        try:
            stored = json.loads(text)
            version = stored.get("format") if isinstance(stored, dict) else None
            if type(version) is not int or version < 1:
                raise ValueError("it has no format number")
            if version > FORMAT:
                raise SnapshotError(
                    f"{name} is a snapshot of format {version}, and this cannery reads up to "
                    f"format {FORMAT}. Upgrade cannery."
                )
            return from_json(cls, stored)
        except (ValueError, RecursionError) as error:
            raise SnapshotError(
                f"{name} is damaged or no snapshot: {error}. Make one with `cannery probe --json`."
            ) from error


def take_snapshot(*, runtime: str | None = None, timeout: float = DEFAULT_TIMEOUT) -> Snapshot:
    """Observe this machine within `timeout` seconds, changing nothing.

    What cannot be seen is None, with the reason in `detail`. Only a wrong argument raises.
    """
    toolkits, driver = find_toolkits(), find_driver()
    toolkit = toolkits[0] if toolkits else None
    found = survey(toolkit, driver, runtime=runtime, timeout=timeout)
    return _of(found, toolkit)._replace(
        driver_version=(driver and driver.version) or found.driver_version,
        firmware_version=driver and driver.firmware_version,
        visible_devices=found.visible.ids,
        toolkits=tuple(toolkits),
        nnal=tuple(find_nnal()),
        driver=driver,
        pci_devices=tuple(pci_devices()),
        host=Host(places.host_arch(), places.os_name(), sys.version.split()[0]),
        environment={name: os.environ[name] for name in VARIABLES if name in os.environ},
    )


def snapshot_of_npu_smi(text: str) -> Snapshot:
    """What a pasted npu-smi output tells, with nothing of this machine. Raises NpuSmiError."""
    reading = read_output(text)
    attempt = Attempt("npu-smi", "a pasted output", reading.failure, reading.code)
    found = Survey("npu-smi" if reading.devices else "none", reading.devices, None, (attempt,))
    told = reading.failure or f"{len(reading.devices)} device(s)"
    return _of(found, None)._replace(
        detail=f"read from npu-smi's output, not from this machine: {told}",
        driver_version=reading.driver_version,
        firmware_version=reading.firmware_version,
    )


def _of(found: Survey, toolkit: Toolkit | None) -> Snapshot:
    probe = from_json(Snapshot, {"format": FORMAT, **summarize(found, toolkit)})
    return probe._replace(devices=found.devices, attempts=found.attempts)
