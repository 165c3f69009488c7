"""Queries beside cann-cann 0.2.0, and the probe beside an empty Python.

Both tools are installed from wheels into one fresh environment, and read one install.
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import Row, command, race
from cannery.chips import catalogue
from tests.fakes.machine import FakeMachine
from tests.fakes.npu_smi import info_table

PEER = "cann-cann 0.2.0"
LOOP = """
import {0}, time
{0}.ub_size(npu_name="910B3")
start = time.perf_counter()
for _ in range(2000):
    {0}.ub_size(npu_name="910B3")
print((time.perf_counter() - start) / 2000)
"""


def measure() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as scratch:
        programs = Path(scratch, "venv/bin")
        subprocess.run([sys.executable, "-m", "venv", programs.parent], check=True)
        command(programs / "pip", "install", Path(__file__).parent.parent, "cann-cann==0.2.0")()
        machine = FakeMachine(Path(scratch, "root"))
        empty = {**os.environ, "CANNERY_ROOT": str(machine.root / "nothing")}
        env = {**empty, "ASCEND_HOME_PATH": str(machine.toolkit("9.1.0", chips=catalogue.names()))}
        yield from _beside_the_peer(programs, env)
        yield from _beside_python(programs, machine, empty)


def _beside_the_peer(programs: Path, env: dict[str, str]) -> Iterator[Row]:
    for line in ("UB -n 910B3", "cores -n A3", "cann-version"):
        rivals = [command(programs / n, *line.split(), env=env) for n in ("cannery", "cann-cann")]
        assert rivals[0]() == rivals[1]()
        ours, peer = race(*rivals, rounds=41)
        yield Row(f"`{line}`", "command", ours, PEER, peer, target=2)

    def python(code: str, package: str):
        return command(programs / "python", "-c", code.format(package), env=env)

    once = "import {0}; {0}.ub_size(npu_name='910B3')"
    ours, peer = race(python(once, "cannery"), python(once, "cann_cann"), rounds=41)
    yield Row("`ub_size()` in a new process", "API", ours, PEER, peer, target=2)
    ours, peer = (float(python(LOOP, package)()) for package in ("cannery", "cann_cann"))
    yield Row("`ub_size()` again", "API", ours, PEER, peer, target=2)


def _beside_python(programs: Path, machine: FakeMachine, env: dict[str, str]) -> Iterator[Row]:
    bare = command(programs / "python", "-c", "pass")
    probe = "import cannery; cannery.probe_cann_environment()"
    ours, peer = race(command(programs / "python", "-c", probe, env=env), bare, rounds=41)
    yield Row("Probe with no NPU", "API", ours, "empty Python", peer, target=1 / 5)
    jobs = {
        "`probe` with no NPU": ["probe"],
        "`spec`, 1 chip": ["spec", "A2"],
        "`spec`, 35 chips": ["spec", "Ascend950"],
        "`tile`": ["tile", "1000000000", "--dtype", "bf16", "-n", "A2"],
    }
    for count in (8, 80):
        table = machine.write(f"{count}.txt", info_table(["910B3"] * count))
        jobs[f"`probe --npu-smi`, {count} cards"] = ["probe", "--json", "--npu-smi", table]
    for job, words in jobs.items():
        ours, peer = race(command(programs / "cannery", *words, env=env), bare)
        yield Row(job, "command", ours, "empty Python", peer)
