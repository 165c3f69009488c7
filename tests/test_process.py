import os
import sys
import time
from pathlib import Path

import pytest

from cannery import process


def is_running(pid):
    """True unless the process is gone or a zombie, allowing a moment for a signal to land."""
    for _ in range(100):
        try:
            if Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] == "Z":
                return False
        except (FileNotFoundError, ProcessLookupError):
            return False
        time.sleep(0.02)
    return True


def test_streams_and_status_are_reported():
    outcome = process.run(["sh", "-c", "cat; echo good; echo bad >&2; exit 3"], timeout=30)
    assert outcome == (3, "good\n", "bad\n", False)
    assert outcome.ending == "exited with status 3"


def test_a_hung_family_is_killed_though_it_ignores_sigterm():
    outcome = process.run(["sh", "-c", "trap '' TERM; sleep 600 & echo $!; wait"], timeout=1)
    assert outcome.timed_out
    assert not is_running(int(outcome.stdout))


def test_a_grandchild_holding_the_pipes_is_not_waited_for():
    outcome = process.run(["sh", "-c", "sleep 600 & echo $!"], timeout=None)
    assert outcome.ok
    assert not is_running(int(outcome.stdout))


def test_a_child_that_closes_its_pipes_still_meets_the_deadline():
    assert process.run(["sh", "-c", "exec >&- 2>&-; sleep 600"], timeout=0.3).timed_out


def test_an_abort_is_named():
    outcome = process.run([sys.executable, "-c", "import os; os.abort()"], timeout=30)
    assert "signal 6" in outcome.ending


def test_a_flood_is_cut_off():
    outcome = process.run(["head", "-c", str(2 * process.OUTPUT_LIMIT), "/dev/zero"], timeout=60)
    assert len(outcome.stdout) < 1.01 * process.OUTPUT_LIMIT


def test_a_missing_program_raises():
    with pytest.raises(FileNotFoundError):
        process.run([os.path.join(os.sep, "no", "such")], timeout=1)
