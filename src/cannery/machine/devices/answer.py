"""What one source of devices said."""

from typing import NamedTuple

from cannery.machine.devices.device import Device


class Answer(NamedTuple):
    """Devices, or the `failure` that explains why there are none, with the vendor's `code`."""

    devices: tuple[Device, ...] = ()
    driver_version: str | None = None
    failure: str | None = None
    code: int | None = None
