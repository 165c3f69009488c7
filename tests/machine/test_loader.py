"""The loader on paper is held to the real one."""

import subprocess
import sys
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cannery.machine.inspection.elf import ElfError, read_elf
from cannery.machine.inspection.loader import Loader
from tests.fakes.elf import library

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs an ELF system")

RPATH = ("-Wl,--disable-new-dtags,-rpath,$ORIGIN/own",)
RUNPATH = ("-Wl,--enable-new-dtags,-rpath,$ORIGIN/own",)
GOOD, EMPTY = {"defines": ("wanted",)}, {}
USER = {"needs": ("liba.so",), "uses": ("wanted",)}
MIDDLE = {"needs": ("libb.so",)}
CASES = {
    "rpath beats the variable": (
        {**USER, "flags": RPATH},
        {"own/liba": GOOD, "path/liba": EMPTY},
        True,
    ),
    "the variable beats runpath": (
        {**USER, "flags": RUNPATH},
        {"own/liba": GOOD, "path/liba": EMPTY},
        False,
    ),
    "rpath is inherited": ({**USER, "flags": RPATH}, {"own/liba": MIDDLE, "own/libb": GOOD}, True),
    "runpath is not": ({**USER, "flags": RUNPATH}, {"own/liba": MIDDLE, "own/libb": GOOD}, False),
    "a version is offered": (
        {"needs": (("liba.so", "V_2"),)},
        {"path/liba": {"versions": ("V_2",)}},
        True,
    ),
    "a version is not": (
        {"needs": (("liba.so", "V_2"),)},
        {"path/liba": {"versions": ("V_1",)}},
        False,
    ),
    "a cycle": (USER, {"path/liba": MIDDLE, "path/libb": {**GOOD, "needs": ("liba.so",)}}, True),
}


@pytest.mark.parametrize(("root", "others", "loads"), CASES.values(), ids=CASES)
def test_it_agrees_with_the_real_loader(machine, monkeypatch, root, others, loads):
    path = str(machine.write("libroot.so", library("libroot.so", **root)))
    for name, parts in others.items():
        machine.write(f"{name}.so", library(f"{name.partition('/')[2]}.so", **parts))
    monkeypatch.setenv("LD_LIBRARY_PATH", str(machine.root / "path"))
    script = "import ctypes, sys; ctypes.CDLL(sys.argv[1])"
    real = subprocess.run([sys.executable, "-S", "-c", script, path], capture_output=True)

    loader = Loader(time.monotonic() + 60)
    closure = loader.load([path])
    unmet = closure.missing + list(loader.missing_versions(closure))
    unmet += loader.missing_symbols(closure, (str(machine.root),))

    assert (not unmet, real.returncode == 0) == (loads, loads)


def test_another_processor_s_library_is_passed_over(machine, monkeypatch):
    foreign = bytearray(library("liba.so"))
    foreign[18:20] = (243).to_bytes(2, "little")  # e_machine: RISC-V
    machine.write("first/liba.so", bytes(foreign))
    path = str(machine.write("libroot.so", library("libroot.so", needs=("liba.so",))))
    monkeypatch.setenv("LD_LIBRARY_PATH", f"{machine.root}/first:{machine.root}/second")
    (unmet,) = Loader(time.monotonic() + 60).load([path]).missing
    assert unmet.reason == "it is built for EM_RISCV"
    machine.write("second/liba.so", library("liba.so"))
    assert Loader(time.monotonic() + 60).load([path]).missing == []


def test_the_program_s_rpath_serves_what_it_loads(machine):
    program = str(machine.write("conda/python", library("python", flags=RPATH)))
    machine.write("conda/own/liba.so", library("liba.so"))
    path = str(machine.write("libroot.so", library("libroot.so", needs=("liba.so",))))
    assert Loader(time.monotonic() + 60, program).load([path]).missing == []


@settings(max_examples=60)
@given(st.data())
def test_a_damaged_file_is_read_or_refused_with_a_reason(tmp_path_factory, data):
    content = bytearray(library("libroot.so", **USER))
    ends = st.one_of(st.integers(0, 700), st.integers(len(content) - 900, len(content) - 1))
    for at in data.draw(st.lists(ends, max_size=6)):
        content[at] ^= 0xFF
    path = tmp_path_factory.getbasetemp() / "damaged.so"
    path.write_bytes(content)
    try:
        outcome = type(read_elf(str(path)).undefined())
    except ElfError as error:
        outcome = str(error)[:5]
    assert outcome in (list, "it is", "it ca")
