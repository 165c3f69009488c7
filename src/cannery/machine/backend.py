"""Choose between the NPU and the CPU, without ever falling back in silence."""

import logging
import os
from typing import Literal

from cannery.errors import CanneryError, UsageError

Backend = Literal["ascend", "host"]
_VENDOR_FILES = ("libdcmi.so", "npu-smi", "libascendcl.so")


def choose_backend(requested: str | None = "auto", *, needs_device: bool = True) -> Backend:
    """`auto` is `CANNERY_BACKEND` if set, and `ascend` for a job that needs no device.

    Otherwise it is `ascend` where an NPU works, and `host` only where the machine has no trace of
    Ascend. A machine in between is broken, and computing on its CPU would hide that.
    """
    choice = (requested or "auto").lower()
    if choice == "auto":
        choice = os.environ.get("CANNERY_BACKEND", "").strip().lower() or "auto"
    if choice == "host":
        return "host"
    if choice not in ("auto", "ascend"):
        raise UsageError(f"Unknown back end {choice!r}; choose from auto, ascend, host.")
    return "ascend" if choice == "ascend" or not needs_device else _detect()


def _detect() -> Backend:
    # These imports would be a quarter of a warm `load_op` that names its back end.
    from cannery.machine.devices.sources import survey
    from cannery.machine.devices.visibility import VARIABLE
    from cannery.machine.driver import device_nodes, find_driver, pci_devices
    from cannery.machine.toolkits import find_toolkit

    toolkit, driver = find_toolkit(), find_driver()
    found = survey(toolkit, driver)
    if found.devices and toolkit and found.visible.ids:
        return "ascend"
    # A Python module proves nothing: laptops have torch_npu too, and anything may be called acl.
    tools = [os.path.basename(attempt.path or "") in _VENDOR_FILES for attempt in found.attempts]
    if not (found.devices or toolkit or driver or any(tools) or device_nodes() or pci_devices()):
        logging.getLogger("cannery").warning(
            "cannery: this machine has no Ascend device, driver or CANN; using the host's CPU"
        )
        return "host"
    cause = found.detail
    if found.devices:
        cause = f"{VARIABLE} leaves no device" if toolkit else "no CANN install was found"
    raise CanneryError(
        f"This machine has Ascend hardware or software, but cannot use an NPU: {cause}. "
        "Run `cannery doctor` for the fix. To compute on the CPU instead, pass backend='host' or "
        "--backend host, or set CANNERY_BACKEND=host."
    )
