"""The kernel decides who may open a node, so these run doctor with fewer rights."""

import os
import shutil
import subprocess
import sys

import pytest

from cannery import diagnose
from tests.doctor.conftest import findings_of, snapshot


@pytest.fixture
def restricted_doctor():
    """Root is stripped of its capabilities, as in a hardened container."""
    drop = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] if os.getuid() == 0 else []
    if drop and (not shutil.which(drop[0]) or subprocess.run([*drop, "true"]).returncode):
        pytest.skip("root cannot give up its capabilities here")

    def run(**options):
        command = [*drop, sys.executable, "-m", "cannery", "doctor", "--json"]
        done = subprocess.run(command, capture_output=True, text=True, **options)
        return [finding for finding in findings_of(done) if finding["severity"] != "info"]

    return run


def test_closed_nodes_are_the_cause_of_the_driver_s_inner_error(server, restricted_doctor):
    server.script("npu-smi", "echo 'dcmi module initialize failed. ret is -8005'; exit 187")
    assert [finding["code"] for finding in restricted_doctor()] == ["device-busy"]
    for node in (server.root / "dev").iterdir():
        node.chmod(0)

    (found,) = restricted_doctor()

    assert (found["code"], found["severity"]) == ("device-permission", "error")
    assert [echo["code"] for echo in found["echoes"]] == ["device-busy"]
    assert ("DAC_OVERRIDE" in found["fix"]) == (os.getuid() == 0)


def test_one_closed_device_of_several_is_a_warning(server, restricted_doctor):
    (server.root / "dev/davinci1").chmod(0)
    assert [(f["code"], f["severity"]) for f in restricted_doctor()] == [
        ("device-permission", "warning")
    ]


def test_a_working_folder_that_is_not_writable_is_a_warning(server, restricted_doctor, tmp_path):
    (tmp_path / "closed").mkdir(0o555)
    assert [f["code"] for f in restricted_doctor(cwd=tmp_path / "closed")] == ["cwd-not-writable"]


def test_an_unreadable_kernel_folder_is_not_taken_for_missing_kernels(server, restricted_doctor):
    (server.home / "opp/built-in").chmod(0)
    found = restricted_doctor()
    (server.home / "opp/built-in").chmod(0o755)
    assert [finding["code"] for finding in found] == ["unreadable"]


def test_a_user_with_no_passwd_entry_is_warned_on_several_devices(server):
    taken = snapshot()
    unknown = taken._replace(access=taken.access._replace(uid=1000, has_passwd_entry=False))
    assert diagnose(unknown)[0][:2] == ("user-unknown", "warning")
