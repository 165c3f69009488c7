import json
import subprocess
import sys

import pytest

from cannery.cli import main
from cannery.machine.places import host_arch


@pytest.fixture
def ask(capsys):
    """Run the command in this process, and give its status, stdout and stderr."""

    def run(line):
        try:
            status = main(line.split())
        except SystemExit as exit:
            status = exit.code
        return (status, *capsys.readouterr())

    return run


@pytest.mark.parametrize(
    ("words", "answer"),
    [
        ("UB ub", "196608"),
        ("L0A l0_a l0-a", "65536"),
        ("L0B l0_b", "65536"),
        ("L0C l0_c", "131072"),
        ("L1", "524288"),
        ("L2", "201326592"),
        ("memory HBM", "68719476736"),
        ("ai-cores ai-core-count ai_core_count", "20"),
        ("cube-cores c-cores", "20"),
        ("vector-cores v_cores", "40"),
        ("cores", "ai-cores: 20\ncube-cores: 20\nvector-cores: 40"),
        ("npu-arch", "2201"),
        ("npu-name soc", "Ascend910B3"),
    ],
)
def test_chip_queries_answer_by_name_and_by_detection(ask, machine, words, answer):
    machine.npu_smi("910B3")
    for word in words.split():
        assert ask(f"{word} -n 910B3") == ask(word) == (0, answer + "\n", "")


def test_install_queries_answer(ask, machine):
    home = machine.toolkit("8.1.RC1", chips=("Ascend910B3", "Ascend310P3"), arch="aarch64")
    machine.write("etc/os-release", 'NAME="openEuler"\nVERSION="22.03 (LTS-SP4)"\n')
    answers = {
        "all-npu-names all-socs": "Ascend310P3\nAscend910B3",
        "cann-version": "8.1.RC1",
        "host-arch arch": host_arch(),
        "ascend-home cann-home ascend-root cann-root ascend-path cann-path": home,
        "os-name os": "openEuler 22.03 (LTS-SP4)",
    }
    for words, answer in answers.items():
        assert {ask(word) for word in words.split()} == {(0, f"{answer}\n", "")}


@pytest.mark.parametrize(
    ("unit", "answer"),
    [("--kb", "192"), ("--mib", "0.1875"), ("--unit KiB", "192"), ("--unit b", "196608")],
)
def test_units_are_binary_and_whole_where_they_can_be(ask, unit, answer):
    assert ask(f"{unit} --soc 910B3 UB")[:2] == (0, answer + "\n")


def test_an_alias_is_explained_on_stderr(ask):
    assert ask("UB -n A2 --json") == (
        0,
        '{\n  "UB": 196608\n}\n',
        "cannery: A2 stands for Ascend910B3\n",
    )


@pytest.mark.parametrize(
    ("line", "status", "cause"),
    [
        ("UB", 1, "Cannot detect"),
        ("UB -n 910X3", 1, "Did you mean"),
        ("ai-cores -n 310P", 1, "10: Ascend310P1"),
        ("cann-version", 1, "Searched"),
        ("os", 1, "os-release"),
        ("doctr", 2, "Did you mean doctor"),
        ("--kb", 2, "Give a query"),
        ("UB -n ../x", 2, "is a path"),
        ("UB -n A2 --soc A3", 2, "only once"),
        ("UB -n A2 --kb --mb", 2, "not allowed"),
        ("UB -n A2 --unit tb", 2, "invalid choice"),
        ("cores -n A2 --kb", 2, "takes no unit"),
        ("arch -n A2", 2, "takes no chip name"),
        ("probe --root /no/such", 2, "not a folder"),
    ],
)
def test_mistakes_get_one_message_and_their_status(ask, line, status, cause):
    outcome = ask(line)
    assert outcome[:2] == (status, "")
    assert cause in outcome[2]


@pytest.mark.parametrize("line", ["", "--help", "-v"])
def test_asking_about_the_command_succeeds(ask, line):
    status, out, _ = ask(line)
    assert (status, out.isascii(), "cannery" in out) == (0, True, True)


def test_options_may_come_before_a_command(cli, machine, tmp_path):
    machine.toolkit("9.1.0", base=tmp_path / "build/usr/local/Ascend")
    done = cli("--root", "build", "probe", "--json", cwd=tmp_path)
    assert json.loads(done.stdout)["cann_version"] == "9.1.0"


def test_tile_prints_the_three_keys(ask):
    plan = json.loads(ask("tile 4096 --dtype float32 -n 910B3 --buffers 2 --depth 1 --json")[1])
    assert plan == {"num_blocks": 4, "block_length": 1024, "tile_bytes": 98176}


def test_a_query_imports_nothing_slow():
    code = "from cannery.cli import main; import sys; main(['UB', '-n', 'A2']); print(*sys.modules)"
    bare = subprocess.check_output(
        [sys.executable, "-c", "import argparse, sys; argparse.ArgumentParser; print(*sys.modules)"]
    )
    added = set(subprocess.check_output([sys.executable, "-c", code]).split()) - set(bare.split())
    assert not added & {b"pathlib", b"json", b"shutil", b"subprocess", b"rich", b"ctypes"}
