import json
import os
import re
import sys
import threading
import time
from pathlib import Path

import pytest

from cannery import take_snapshot
from cannery.doctor.codes import CODES
from tests.doctor.conftest import findings_of, problems, snapshot


def test_a_healthy_machine_exits_0_and_shows_what_passed(server, cli):
    done = cli("doctor")
    assert (done.returncode, done.stderr) == (0, "")
    assert re.search(r"Devices +2 x Ascend910B3, healthy", done.stdout)
    assert "No problems found" in done.stdout


def test_nothing_is_imported_or_changed_even_if_no_device_answers(server, cli, tmp_path):
    server.remove("usr/local/bin/npu-smi")
    for name in ("torch", "torch_npu"):
        server.write(server.site / name / "__init__.py", "open('imported', 'w')")
    before = sorted(tmp_path.rglob("*"))
    assert cli("doctor").returncode == 0
    assert sorted(tmp_path.rglob("*")) == before


def test_a_stored_snapshot_gives_the_same_report_elsewhere(server, cli, tmp_path):
    server.unload()
    here = cli("doctor", "--json")
    (tmp_path / "node.json").write_text(cli("probe", "--json").stdout)
    server.remove("*")
    elsewhere = cli("doctor", "--json", "--from", "node.json")
    assert (elsewhere.returncode, findings_of(elsewhere)) == (1, findings_of(here))


@pytest.mark.parametrize(
    ("text", "said"), [('{"format": 99}', "Upgrade"), ('{"format": 1', "damaged"), ("", "damaged")]
)
@pytest.mark.parametrize("words", [("doctor", "--from"), ("diff", "bad.json")])
def test_a_bad_snapshot_is_refused_clearly(bare, cli, words, text, said):
    Path("bad.json").write_text(text)
    done = cli(*words, "bad.json")
    assert (done.returncode, done.stdout) == (1, "")
    assert said in done.stderr
    assert "Traceback" not in done.stderr


def test_an_intended_fault_can_be_ignored(bare, cli):
    bare.full_driver()
    bare.npu_smi("910B3", "910B3")
    assert cli("doctor").returncode == 1
    assert cli("doctor", "--ignore", "toolkit-missing").returncode == 0


def test_the_report_survives_an_ascii_terminal_and_a_chinese_path(bare, cli):
    bare.set_up(base="昇腾")
    done = cli("doctor", env={**os.environ, "PYTHONIOENCODING": "ascii"})
    assert (done.returncode, done.stdout.isascii()) == (0, True)


def test_another_interpreter_is_examined_with_its_own_packages(server):
    other = server.write("other/torch-2.4.0.dist-info/METADATA", "Version: 2.4.0\n").parent.parent
    body = f'echo a banner; PYTHONPATH="{other}:$PYTHONPATH" exec "{sys.executable}" "$@"'
    (found,) = problems(python=server.script("python", body))
    assert found.message == "torch_npu 2.9.0 needs torch 2.9.0, and torch is 2.4.0."


@pytest.mark.parametrize("body", ["exec sleep 60", "echo 42", "kill -SEGV $$", None])
def test_an_odd_interpreter_is_a_finding_within_the_deadline(server, body):
    python = server.script("python", body) if body else "no/such/python"
    start = time.monotonic()
    assert [finding.code for finding in problems(python=python, timeout=2)] == ["python-unusable"]
    assert time.monotonic() - start < 5


def test_a_pipe_in_place_of_a_file_hangs_nothing(server):
    for path in ("torch-2.9.0+cpu.dist-info/METADATA", "torch_npu/lib/libtorch_npu.so"):
        (server.site / path).unlink()
        os.mkfifo(server.site / path)
    assert [finding.code for finding in problems()] == ["library-missing", "unreadable"]
    assert "cannery-inspection" not in [thread.name for thread in threading.enumerate()]


def test_what_there_was_no_time_for_is_said(server):
    taken = take_snapshot(timeout=1e-6)
    assert "the time ran out" in {blind.reason for blind in taken.blind}


def test_a_snapshot_stays_small(server):
    server.vllm()
    assert len(snapshot().to_json()) < 20_000


def test_diff_shows_versions_and_entries_but_not_load(server, cli):
    first = snapshot()
    busy = [d._replace(temperature_c=90, power_w=300.0, memory_used_mib=1) for d in first.devices]
    Path("a.json").write_text(first.to_json())
    Path("busy.json").write_text(first._replace(devices=tuple(busy)).to_json())
    assert cli("diff", "a.json", "busy.json").stdout == "No differences.\n"

    server.full_driver("25.3.rc1")
    server.prepend("LD_LIBRARY_PATH", "/opt/extra")
    Path("b.json").write_text(snapshot().to_json())
    rows = [line.split() for line in cli("diff", "a.json", "b.json").stdout.splitlines()]
    assert rows[1:] == [["driver", "25.2.0", "25.3.rc1"], ["$LD_LIBRARY_PATH", "-", "/opt/extra"]]
    stored = json.loads(cli("diff", "--json", "a.json", "b.json").stdout)
    assert stored["differences"][0] == {"fact": "driver", "values": ["25.2.0", "25.3.rc1"]}


def test_the_manual_describes_every_code_and_no_other():
    page = (Path(__file__).parents[2] / "docs/codes.md").read_text()
    assert re.findall(r"(?m)^\| `([a-z-]+)` \|", page) == list(CODES)
