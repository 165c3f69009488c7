"""Snapshots as flat, comparable facts."""

from collections.abc import Iterator, Sequence

from cannery.machine.snapshot import Snapshot

_Facts = Iterator[tuple[str, object]]


def facts(snapshot: Snapshot) -> dict[str, str]:
    """Label -> text for what stays the same while a machine works. What is absent has no label.

    Load, memory in use, temperature, power and processes are left out, as are bus addresses.
    """
    found = (*_machine(snapshot), *_devices(snapshot), *_install(snapshot), *_python(snapshot))
    variables = {f"${name}": value for name, value in sorted((snapshot.environment or {}).items())}
    return {label: str(value) for label, value in found if value not in (None, "")} | variables


def differences(snapshots: Sequence[Snapshot]) -> dict[str, list[str | None]]:
    """Each fact on which the snapshots disagree, with every snapshot's value or None."""
    tables = [facts(snapshot) for snapshot in snapshots]
    labels = dict.fromkeys(label for table in tables for label in table)
    rows = {label: [table.get(label) for table in tables] for label in labels}
    return {label: values for label, values in rows.items() if len(set(values)) > 1}


def without_common_entries(label: str, values: list[str | None]) -> list[str | None]:
    """Shorten search paths to the entries that are not in all of them, one a line."""
    if not label.startswith("$") or not label.endswith("PATH"):
        return values
    paths = [value.split(":") if value else [] for value in values]
    common = set.intersection(*map(set, paths))
    own = [[entry for entry in path if entry not in common] for path in paths]
    return ["\n".join(path) or None for path in (own if any(own) else paths)]


def _machine(snapshot: Snapshot) -> _Facts:
    if host := snapshot.host:
        yield "system", host.os_name
        yield "processor", host.arch
    yield "driver", snapshot.driver_version or (snapshot.driver and "version unknown")
    yield "firmware", snapshot.firmware_version
    if access := snapshot.access:
        yield "user id", access.uid
        yield "container", "yes" if access.in_container else None
        yield "device nodes", " ".join(node.name for node in access.nodes)
        yield "denied nodes", " ".join(node.name for node in access.nodes if not node.usable)
    if network := snapshot.network:
        faults = "; ".join(network.hccn_faults)
        yield "hccn.conf", (faults or "present") if network.has_hccn_conf else None


def _devices(snapshot: Snapshot) -> _Facts:
    yield "devices", snapshot.device_count
    for index, device in enumerate(snapshot.devices):
        yield f"device {index} chip", device.soc or device.name
        yield f"device {index} health", device.health
        yield f"device {index} memory", device.memory_total_mib and f"{device.memory_total_mib} MiB"


def _install(snapshot: Snapshot) -> _Facts:
    yield "CANN", snapshot.cann_version
    if toolkit := snapshot.toolkit:
        yield "CANN package", toolkit.kind
        yield "CANN home", toolkit.home
    yield "other CANN installs", ", ".join(t.version or t.home for t in snapshot.toolkits[1:])
    for name in dict.fromkeys(library.name for library in snapshot.nnal):
        yield name.upper(), ", ".join(n.version or n.home for n in snapshot.nnal if n.name == name)
    if contents := snapshot.contents:
        yield "kernels", ", ".join(contents.kernel_families or ())
        yield "custom operators", ", ".join(p.path for p in contents.custom_packages if p.exists)
    if wiring := snapshot.wiring:
        yield "libascendcl.so", wiring.acl
        yield "libascend_hal.so", wiring.hal


def _python(snapshot: Snapshot) -> _Facts:
    python, host = snapshot.python, snapshot.host
    yield "Python", python.version if python else host and host.python_version
    if python:
        for package in python.packages:
            yield package.name, package.version or "present"
            yield f"{package.name} hidden by", package.hidden_by
        yield "torch accelerator", python.torch_accelerator
        yield "torch C++ ABI", python.torch_cxx_abi
        yield "vllm-ascend built for", python.vllm_target
        yield "changed triton files", ", ".join(python.triton_changes)
        for wheel in python.wheels:
            yield wheel.distribution, f"{wheel.version} for {', '.join(wheel.families) or 'host'}"
    for linkage in snapshot.linkages or ():
        gaps = (gap.name for gap in (*linkage.libraries, *linkage.versions, *linkage.symbols))
        yield f"{linkage.name} lacks", ", ".join(gaps)
