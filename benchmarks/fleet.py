"""Grouping snapshots, which must take seconds and grow linearly, and the offline bundle."""

import json
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pytest

import cannery
from benchmarks.harness import CANNERY, Row, command, race
from tests.fakes.healthy import Server
from tests.fakes.sshd import cluster


def measure() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as scratch:
        yield from _grouping(Path(scratch))
        yield from _bundle(Path(scratch))
        yield from _hosts(Path(scratch))


def _grouping(scratch: Path) -> Iterator[Row]:
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CANNERY_ROOT", str(scratch / "root"))
        Server(scratch / "root", patch).set_up(devices=8)
        snapshot = cannery.take_snapshot(import_torch=False)

    def doctor(count: int):
        """One node in 20 is odd, each in its own way."""
        (folder := scratch / str(count)).mkdir()
        for node in range(count):
            stored = snapshot if node % 20 else snapshot._replace(firmware_version=f"7.{node}")
            (folder / f"npu{node:05}.json").write_text(stored.to_json())
        run = command(CANNERY, "doctor", "--from", folder, statuses=(0, 1))
        assert f"{count} nodes:" in run()
        return run

    hundred, thousand, myriad = race(*map(doctor, (100, 1000, 10_000)), rounds=3, warm_up=False)
    yield Row("Group 1,000 snapshots", "command", thousand, "10 x 100", 10 * hundred, target=0.8)
    yield Row("Group 10,000 snapshots", "command", myriad, "10 x 1,000", 10 * thousand, target=0.8)


def _bundle(scratch: Path) -> Iterator[Row]:
    command(CANNERY, "bundle", pyz := scratch / "cannery.pyz")()
    for line in ("UB -n 910B3", "doctor"):
        programs = ([sys.executable, pyz], [CANNERY])
        ours, peer = race(*(command(*p, *line.split(), statuses=(0, 1)) for p in programs))
        yield Row(f"`{line}`", "cannery.pyz", ours, "installed", peer)


def _hosts(scratch: Path) -> Iterator[Row]:
    """The nodes are loopback addresses of this machine, so they share its cores."""
    (folder := scratch / "ssh").mkdir()
    nodes = {f"npu{n}": f"PATH={Path(sys.executable).parent}:$PATH" for n in range(1, 11)}
    clush = Path(sys.executable).with_name("clush")
    with cluster(folder, nodes) as config:
        for hosts in ("npu1", "npu[1-10]"):
            options = ("--hosts", hosts, "--ssh-config", config, "--json")
            doctor = command(CANNERY, "doctor", *options, statuses=(0, 1))
            assert not json.loads(doctor())["unreachable"]
            login = command(clush, "-S", "-o", f"-F {config}", "-w", hosts, "--nostdin", "true")
            ours, peer = race(doctor, login, rounds=3)
            yield Row(f"`doctor --hosts {hosts}`", "command", ours, "`clush true`", peer)
