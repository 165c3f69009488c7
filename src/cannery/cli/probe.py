"""Show this machine's NPUs, driver and CANN installs. With --json, print the whole snapshot."""

import argparse

from cannery.cli import options, output
from cannery.machine.devices.device import Device
from cannery.machine.devices.npu_smi import TEXT_LIMIT
from cannery.machine.devices.npu_smi_table import NpuSmiError
from cannery.machine.devices.sources import DEFAULT_TIMEOUT, RUNTIMES
from cannery.machine.snapshot import Snapshot, snapshot_of_npu_smi, take_snapshot

_HEADERS = (
    *("NPU", "Chip", "Id", "Name", "SoC", "Health", "Bus"),
    *("Memory(MiB)", "Use(%)", "Power(W)", "Temp(C)", "Processes"),
)


def configure(parser: argparse.ArgumentParser) -> None:
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--runtime", choices=RUNTIMES, help="ask this source alone")
    source.add_argument(
        "--npu-smi", metavar="FILE", help="read npu-smi's pasted output instead; - is stdin"
    )
    parser.add_argument(
        "--timeout", type=float, default=DEFAULT_TIMEOUT, metavar="SECONDS", help="default: 10"
    )
    parser.add_argument("--python", metavar="PATH", help="record this interpreter's packages")
    parser.add_argument(
        "--no-torch", action="store_true", help="do not ask torch_npu, even as a last resort"
    )
    options.add_json(parser)
    options.add_root(parser)


def run(args: argparse.Namespace) -> int:
    if args.npu_smi is None:
        snapshot = take_snapshot(
            runtime=args.runtime,
            timeout=args.timeout,
            python=args.python,
            import_torch=not args.no_torch,
        )
    else:
        try:
            snapshot = snapshot_of_npu_smi(options.read_argument(args.npu_smi, TEXT_LIMIT))
        except NpuSmiError as error:
            raise NpuSmiError(
                f"Cannot read {args.npu_smi} as npu-smi's output: {error}."
            ) from error
    if args.json:
        print(snapshot.to_json())
        return 0
    output.print_table(None, _facts(snapshot))
    if snapshot.devices:
        print()
        output.print_table(_HEADERS, map(_device_row, snapshot.devices))
    return 0


def _facts(snapshot: Snapshot) -> list[tuple[str, str]]:
    rows = [("NPUs", snapshot.detail)]
    if host := snapshot.host:
        found = f"{snapshot.device_count}, through {snapshot.runtime}"
        rows = [("NPUs", found if snapshot.available else "none answered")]
        rows += [(f"  {a.runtime}", a.failure) for a in snapshot.attempts if a.failure]
        if snapshot.available and len(visible := snapshot.visible_devices or ()) < len(
            snapshot.devices
        ):
            rows.append(("Visible", ", ".join(map(str, visible)) or "none"))
        rows.append(("Host", f"{host.os_name or 'unknown system'}, {host.arch}"))
    if snapshot.driver or snapshot.driver_version:
        firmware = f", firmware {snapshot.firmware_version}" if snapshot.firmware_version else ""
        rows.append(("Driver", (snapshot.driver_version or "version unknown") + firmware))
    elif host:
        rows.append(("Driver", "not found"))
    for toolkit in snapshot.toolkits:
        traits = filter(
            None, (toolkit.kind, toolkit.arch, toolkit is snapshot.toolkit and "in use")
        )
        version = toolkit.version or "version unknown"
        rows.append(("CANN", f"{version} at {toolkit.home} ({', '.join(map(str, traits))})"))
        rows += [("", problem) for problem in toolkit.problems]
    if host and not snapshot.toolkits:
        rows.append(("CANN", "not found"))
    rows += [
        (n.name.upper(), f"{n.version or 'version unknown'} at {n.home}") for n in snapshot.nnal
    ]
    return rows


def _device_row(device: Device) -> list[object]:
    used = "-" if device.memory_used_mib is None else device.memory_used_mib
    return [
        device.npu_id,
        device.chip_id,
        device.logical_id,
        device.name,
        device.soc,
        device.health,
        device.bus_id,
        device.memory_total_mib and f"{used} / {device.memory_total_mib}",
        device.utilization_percent,
        device.power_w,
        device.temperature_c,
        ", ".join(f"{p.name or '?'} ({p.pid})" for p in device.processes or ()) or None,
    ]
