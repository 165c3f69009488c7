"""DCMI (libdcmi.so), the driver's management library.

Version 1 addresses a chip as (card, chip). The 950 has only version 2, which uses one logical id.
"""

from ctypes import (
    POINTER,
    Structure,
    byref,
    c_char,
    c_char_p,
    c_int,
    c_uint,
    c_ulong,
    c_ulonglong,
    create_string_buffer,
)
from typing import Any, NamedTuple

from cannery.errors import CanneryError
from cannery.native.library import Library, Prototype

UNSUPPORTED = -8255
ERRORS = {
    -8001: "an invalid parameter",
    -8002: "permission was denied",
    -8005: "an inner error of the driver",
    -8007: "an invalid device id",
    -8008: "there is no such device",
    -8013: "not supported in a container",
    -8020: "the device is in use elsewhere",
    UNSUPPORTED: "not supported on this product",
}
AI_CORE_USE, OVERALL_USE = 2, 13
_MAX_DEVICES = 64
_MAX_PROCESSES = 1024  # the call takes no length; the docs promise 32 and the driver can write 64
_Name = c_char * 32


class ChipInfo(Structure):
    """`dcmi_chip_info_v2`. The older structure is the same without `npu_name`."""

    _fields_ = (
        ("type", _Name),
        ("name", _Name),
        ("version", _Name),
        ("ai_cores", c_uint),
        ("npu_name", _Name),
    )


class HbmInfo(Structure):
    _fields_ = (
        ("total_mib", c_ulonglong),
        ("clock_mhz", c_uint),
        ("used_mib", c_ulonglong),
        ("temperature", c_int),
        ("bandwidth_percent", c_uint),
    )


class DdrInfo(Structure):
    """112 bytes, although a comment in the vendor's header says 96."""

    _fields_ = (
        ("total_mib", c_ulonglong),
        ("available_mib", c_ulonglong),
        ("clock_mhz", c_uint),
        ("hugepages", c_ulong * 3),
        ("utilization", c_uint),
        ("reserved", c_char * 60),
    )


class ProcessInfo(Structure):
    _fields_ = (("pid", c_int), ("bytes", c_ulong))


class PcieInfo(Structure):
    _fields_ = (
        ("ids", c_uint * 4),
        ("domain", c_int),
        ("bus", c_uint),
        ("slot", c_uint),
        ("function", c_uint),
        ("reserved", c_char * 32),
    )


class _Query(NamedTuple):
    """A question about one chip: its name in each version, and the arguments after the address."""

    v1: str
    v2: str | None
    arguments: list[Any]


_int, _uint = POINTER(c_int), POINTER(c_uint)
_QUERIES = {
    "chip": _Query("chip_info_v2", "chip_info", [POINTER(ChipInfo)]),
    "old chip": _Query("chip_info", None, [POINTER(ChipInfo)]),
    "health": _Query("health", "health", [_uint]),
    "hbm": _Query("hbm_info", "hbm_info", [POINTER(HbmInfo)]),
    "ddr": _Query("memory_info_v3", None, [POINTER(DdrInfo)]),
    "utilization": _Query("utilization_rate", "utilization_rate", [c_int, _uint]),
    "processes": _Query("resource_info", "proc_mem_info", [POINTER(ProcessInfo), _int]),
    "temperature": _Query("temperature", "temperature", [_int]),
    "power": _Query("power_info", "power_info", [_int]),
    "pcie": _Query("pcie_info_v2", "pcie_info", [POINTER(PcieInfo)]),
}
_ARGUMENTS: dict[str, list[Any]] = {
    "dcmi_init": [],
    "dcmi_get_driver_version": [c_char_p, c_uint],
    "dcmi_get_card_list": [_int, _int, c_int],
    "dcmi_get_device_id_in_card": [c_int, _int, _int, _int],
    "dcmi_get_device_logic_id": [_int, c_int, c_int],
    "dcmi_get_device_phyid_from_logicid": [c_uint, _uint],
    "dcmiv2_init": [],
    "dcmiv2_get_driver_version": [c_char_p, c_uint],
    "dcmiv2_get_device_list": [_int, _int, c_int],
    "dcmiv2_get_chip_phy_id_by_dev_id": [c_int, _uint],
    **{f"dcmi_get_device_{q.v1}": [c_int, c_int, *q.arguments] for q in _QUERIES.values()},
    **{f"dcmiv2_get_device_{q.v2}": [c_int, *q.arguments] for q in _QUERIES.values() if q.v2},
}
PROTOTYPES: dict[str, Prototype] = {name: (c_int, types) for name, types in _ARGUMENTS.items()}

Address = tuple[int, ...]
"""(card, chip) in version 1; (logical id,) in version 2."""


class DcmiError(CanneryError):
    def __init__(self, function: str, code: int) -> None:
        super().__init__(f"{function} returned {code} ({ERRORS.get(code, 'an unknown code')})")
        self.code = code


class Dcmi:
    """An initialised library. What a product or an older driver cannot answer comes back None."""

    def __init__(self, path: str) -> None:
        self._library = Library(path, PROTOTYPES)
        status = self._status("dcmi_init")
        self.is_v2 = status == UNSUPPORTED and self._library.exports("dcmiv2_init")
        if self.is_v2:
            self._call("dcmiv2_init")
        elif status:
            raise DcmiError("dcmi_init", status)

    def driver_version(self) -> str | None:
        text = create_string_buffer(256)
        function = "dcmiv2_get_driver_version" if self.is_v2 else "dcmi_get_driver_version"
        failed = self._status(function, text, len(text))
        return None if failed else text.value.decode(errors="replace").strip() or None

    def addresses(self) -> list[Address]:
        count, ids = c_int(), (c_int * _MAX_DEVICES)()
        if self.is_v2:  # the two versions take the list and the count in opposite orders
            self._call("dcmiv2_get_device_list", ids, byref(count), len(ids))
            return [(device,) for device in ids[: max(count.value, 0)]]
        self._call("dcmi_get_card_list", byref(count), ids, len(ids))
        found: list[Address] = []
        for card in ids[: max(count.value, 0)]:
            chips, mcu, cpu = c_int(), c_int(), c_int()
            self._call("dcmi_get_device_id_in_card", card, byref(chips), byref(mcu), byref(cpu))
            found += [(card, chip) for chip in range(min(chips.value, _MAX_DEVICES))]
        return found

    def logical_id(self, address: Address) -> int | None:
        if self.is_v2:
            return address[0]
        found = c_int()
        failed = self._status("dcmi_get_device_logic_id", byref(found), *address)
        return None if failed else found.value

    def physical_id(self, logical_id: int) -> int | None:
        v1, v2 = "dcmi_get_device_phyid_from_logicid", "dcmiv2_get_chip_phy_id_by_dev_id"
        found = c_uint()
        failed = self._status(v2 if self.is_v2 else v1, logical_id, byref(found))
        return None if failed else found.value

    def ask(self, question: str, address: Address, *inputs: int) -> Any:
        """The number or structure that answers one of `_QUERIES`, or None."""
        answer = _QUERIES[question].arguments[-1]._type_()
        if self._query(question, address, *inputs, byref(answer)):
            return None
        return answer if isinstance(answer, Structure) else answer.value

    def processes(self, address: Address) -> list[ProcessInfo] | None:
        found, count = (ProcessInfo * _MAX_PROCESSES)(), c_int()
        failed = self._query("processes", address, found, byref(count))
        return None if failed else found[: max(count.value, 0)]

    def _query(self, question: str, address: Address, *arguments: object) -> int:
        query = _QUERIES[question]
        function = f"dcmiv2_get_device_{query.v2}" if self.is_v2 else f"dcmi_get_device_{query.v1}"
        return self._status(function, *address, *arguments)

    def _status(self, function: str, *arguments: object) -> int:
        if not self._library.exports(function):
            return UNSUPPORTED
        status: int = getattr(self._library, function)(*arguments)
        return status

    def _call(self, function: str, *arguments: object) -> None:
        if status := self._status(function, *arguments):
            raise DcmiError(function, status)
