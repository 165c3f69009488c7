"""Put a question to one source, in a child process with a deadline."""

import json
import os
import sys
import time
from collections.abc import Mapping

import cannery
from cannery import process
from cannery.machine.devices.answer import Answer
from cannery.machine.devices.device import Device
from cannery.machine.devices.npu_smi import Reading, read_output
from cannery.machine.devices.npu_smi_table import NpuSmiError
from cannery.machine.records import from_json

# The child gets our module search path as arguments, so it also works from inside cannery.pyz.
_START_CHILD = (
    "import sys; sys.path[:] = sys.argv[4:]; "
    "from cannery.machine.devices.child import main; main(*sys.argv[1:4])"
)


def ask_child(
    source: str, library: str, module_path: list[str], env: Mapping[str, str], seconds: float
) -> Answer:
    """Ask one of the sources in `child`."""
    if not sys.executable or getattr(sys, "frozen", False):  # it would start the caller again
        return Answer(failure="this program has no Python interpreter to ask it in")
    ours = os.path.dirname(os.path.dirname(os.path.abspath(cannery.__file__)))
    arguments = [source, library, str(seconds), *module_path, ours]
    outcome = process.run(
        [sys.executable, "-c", _START_CHILD, *arguments], timeout=seconds, env=env
    )
    if not outcome.ok or not outcome.stdout.endswith("}"):
        return Answer(failure=_last_words(outcome))
    return from_json(Answer, json.loads(outcome.stdout.splitlines()[-1]))


def ask_npu_smi(program: str, env: Mapping[str, str], seconds: float) -> Answer:
    """`npu-smi info`, then the queries that tell what its table leaves out."""
    deadline = time.monotonic() + seconds

    def info(*options: object) -> Reading:
        command = [program, "info", *map(str, options)]
        outcome = process.run(command, timeout=deadline - time.monotonic(), env=env)
        if outcome.timed_out or outcome.status < 0:  # the table may have lost its last devices
            return Reading(failure=_last_words(outcome))
        try:
            return read_output(f"{outcome.stdout}\n{outcome.stderr}")
        except NpuSmiError as error:
            unreadable = f"its output cannot be read: {error}"
            return Reading(failure=unreadable if outcome.ok else _last_words(outcome))

    table = info()
    devices = list(table.devices)
    for name in dict.fromkeys(device.name for device in devices if device.soc is None):
        first = next(device for device in devices if device.name == name)
        chip = () if first.chip_id is None else ("-c", first.chip_id)  # the 950 refuses -c
        board = info("-t", "board", "-i", first.npu_id, *chip)
        soc = next((device.soc for device in board.devices), None)
        devices = [d._replace(soc=soc) if d.name == name else d for d in devices]
    if any(device.logical_id is None for device in devices):
        mapped = info("-m").devices
        devices = [_with_ids(device, mapped) for device in devices]
    return Answer(tuple(devices), table.driver_version, table.failure, table.code)


def _with_ids(device: Device, mapped: tuple[Device, ...]) -> Device:
    for row in mapped:
        if row.npu_id == device.npu_id and device.chip_id in (row.chip_id, None):
            physical_id = row.physical_id if device.physical_id is None else device.physical_id
            return device._replace(logical_id=row.logical_id, physical_id=physical_id)
    return device


def _last_words(outcome: process.Outcome) -> str:
    said = (outcome.stderr.strip() or outcome.stdout.strip()).rpartition("\n")[2][-300:]
    return outcome.ending + (f": {said}" if said else "")
