"""One device as a source reports it, and CANN's name for its chip."""

import re
from typing import NamedTuple

from cannery.chips import catalogue, names

HEALTH_WORDS = ("OK", "Warning", "Alarm", "Critical")
"""npu-smi's words for DCMI's health levels 0 to 3. Anything else is UNKNOWN."""


class Process(NamedTuple):
    pid: int
    name: str | None = None
    memory_mib: int | None = None


class Device(NamedTuple):
    """One chip. What its source does not report is None, and that holds for `processes` too.

    `npu_id` is the card and `chip_id` the chip on it; programs use `logical_id`, and
    /dev/davinciN is named for `physical_id`. `name` is as the source gives it, `soc` as CANN does.
    """

    npu_id: int | None = None
    chip_id: int | None = None
    logical_id: int | None = None
    physical_id: int | None = None
    name: str | None = None
    soc: str | None = None
    health: str | None = None
    bus_id: str | None = None
    memory_kind: str | None = None
    memory_used_mib: int | None = None
    memory_total_mib: int | None = None
    ddr_used_mib: int | None = None
    ddr_total_mib: int | None = None
    utilization_percent: int | None = None
    power_w: float | None = None
    temperature_c: int | None = None
    processes: tuple[Process, ...] | None = None


def soc_name(chip_name: str | None, npu_name: str | None = None) -> str | None:
    """CANN's name for what the driver calls `chip_name`; None where that cannot tell.

    An A3 or a 950 calls itself just `Ascend910` or `Ascend950PR`, and `npu_name` is the rest.
    """
    model = "".join((chip_name or "").split())
    model = re.sub(r"(?i)^(ascend|alan)|vir\d.*$", "", model)  # a vNPU's suffix is its template
    model = re.sub(r"(?i)^a2g", "910B", model)  # as a renamed build of the driver spells it
    if re.fullmatch(r"(?i)910|[39]50[a-z]*", model):
        if not re.fullmatch(r"\d\w{3,}", npu_name or ""):
            return None
        model = f"{model}_{npu_name}"
    elif model.lower() == "minid":
        model = "310"
    known = (name for name in catalogue.names() if names.fold(name) == names.fold(model))
    newer = f"Ascend{model}" if re.fullmatch(r"\d{3}([A-Z]+\d|[A-Z]*_\d)[\w-]*", model) else None
    return next(known, newer)
