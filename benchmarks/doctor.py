"""doctor beside `import torch`, and explain beside its floor of 100 MB/s.

The install is a fake of full size around the real torch and the real torch-npu wheel: its
libraries define every symbol that the wheel needs, so the whole resolution runs.
"""

import os
import random
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pytest

import cannery
from benchmarks.harness import CANNERY, Row, command, race
from cannery.machine.inspection.elf import read_elf
from tests.fakes.elf import library
from tests.fakes.healthy import Server
from tests.vendor import torch_npu_tree

FLOOR = 100e6
CANN_LIBRARIES, SYMBOLS_EACH, KERNEL_FILES = 80, 3000, 20_000
DIRECT = ("ascendcl", "hccl", "acl_op_compiler", "acl_tdt_channel", "ge_runner", "graph")
ERRORS = (
    "ImportError: libhccl.so: cannot open shared object file: No such file or directory",
    "RuntimeError: call aclnnCast failed, detail:EZ9999: Inner Error!",
    "[ERROR] RUNTIME(4242,python): rtStreamSynchronize failed, runtime result = 507011",
    "RuntimeError: Cannot re-initialize NPU in forked subprocess.",
)
WORDS = "INFO step loss request engine tokens device rank worker kernel launch stream retry error"
LAST_LINE = b"\nNPU out of memory\n"
# Runs a command, and then prints its peak memory in MB.
PEAK = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:]); "
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss >> 10)"
)


def measure() -> Iterator[Row]:
    clean = dict(os.environ)
    with tempfile.TemporaryDirectory() as scratch, pytest.MonkeyPatch.context() as patch:
        patch.setenv("CANNERY_ROOT", f"{scratch}/root")
        server = full_size_server(Path(scratch, "root"), patch)
        torch = command(sys.executable, "-c", "import torch", env=clean)

        def api() -> object:
            return cannery.diagnose(cannery.take_snapshot(import_torch=False))

        patch.setattr(sys, "path", [*os.environ["PYTHONPATH"].split(":"), *sys.path])
        whole, called, peer = race(command(CANNERY, "doctor"), api, torch, rounds=7)
        yield Row("doctor, full-size install", "command", whole, "import torch", peer, 2)
        yield Row("doctor, full-size install", "API", called, "import torch", peer, 2)
        # The server's own NumPy is a fake that does not import.
        pythons = {"": {**os.environ, "PYTHONPATH": ""}, ", no NumPy": dict(os.environ)}
        for name, size, block in logs():
            log = write_log(server.root / "log", size, block)
            yield from (explain(name + label, log, env) for label, env in pythons.items())


def full_size_server(root: Path, patch: pytest.MonkeyPatch) -> Server:
    import torch

    server, wheel = (
        Server(root, patch).set_up("9.1.0", torch=False, devices=8),
        torch_npu_tree("2.13.0"),
    )
    server.prepend("PYTHONPATH", wheel)
    libraries = Path(torch.__file__).with_name("lib")
    wanted = {
        n for path in wheel.glob("torch_npu/lib/*.so") for n in read_elf(str(path)).undefined()
    }
    wanted.difference_update(*(read_elf(str(path)).defined() for path in libraries.glob("*.so")))
    inner = tuple(f"libinner{number}.so" for number in range(CANN_LIBRARIES))
    for name in inner:
        # The last one has what the wheel needs, so that every table must be read.
        own = [f"_ZN2ge{name[3:-3]}Function{n}EPKvRKNS_6TensorE" for n in range(SYMBOLS_EACH)]
        symbols = sorted(map(bytes.decode, wanted)) if name == inner[-1] else own
        content = library(name, defines=tuple(symbols), needs=(("libc.so.6", "GLIBC_2.17"),))
        server.write(server.home / "lib64" / name, content)
    for name in DIRECT:
        server.library(server.home / f"lib64/lib{name}.so", needs=(*inner, "libascend_hal.so"))
    for number in range(KERNEL_FILES):
        kernels = server.home / "opp/built-in/op_impl/ai_core/tbe/kernel/ascend910b"
        server.write(kernels / f"op{number // 20}/{number}.o")
    return server


def logs() -> Iterator[tuple[str, int, bytes]]:
    """A name, the log's size, and a block to repeat."""
    chance = random.Random(0)

    def block(error_share: float, end: str) -> bytes:
        texts = (
            chance.choice(ERRORS)
            if chance.random() < error_share
            else f"{' '.join(chance.choices(WORDS.split(), k=9))} {chance.random()}"
            for _ in range(20_000)
        )
        stamp = "\x1b[36m[rank{}]:\x1b[0m 2026-08-21 12:00:{:02}.{:06} {}{}"
        lines = (stamp.format(n % 8, n % 60, n, text, end) for n, text in enumerate(texts))
        return "".join(lines).encode()

    yield "1 GB log", 10**9, block(0.001, "\n")
    yield "1 GB on one line", 10**9, block(0.001, " ")
    yield "300 MB of errors", 3 * 10**8, block(1, "\n")
    yield "300 MB of empty lines", 3 * 10**8, b"\n" * 10**6


def write_log(log: Path, size: int, block: bytes) -> Path:
    with log.open("wb") as file:
        file.writelines([block] * (size // len(block)) + [LAST_LINE])
        file.flush()
        os.fsync(file.fileno())  # or writing it back would compete with the reading
    return log


def explain(name: str, log: Path, env: dict[str, str]) -> Row:
    size = log.stat().st_size
    outputs: list[str] = []
    run = command(sys.executable, "-c", PEAK, CANNERY, "explain", log, env=env)
    (seconds,) = race(lambda: outputs.append(run()), rounds=1, warm_up=False)
    if "out-of-memory" not in outputs[0]:
        raise RuntimeError(f"explain did not reach the end of the {name}")
    remark = f"{size / seconds / 1e6:.0f} MB/s, {outputs[0].split()[-1]} MB of memory"
    return Row(f"explain, {name}", "command", seconds, "100 MB/s", size / FLOOR, 1, remark)
