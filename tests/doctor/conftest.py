import json
import os
import sys

import pytest

from cannery import diagnose, take_snapshot
from cannery.machine.inspection import loader  # noqa: F401  (it is imported late, when sys.path is a fake)
from tests.fakes.healthy import Server


@pytest.fixture
def bare(machine, monkeypatch, tmp_path):
    """An empty machine, with a home and a working folder of its own."""
    if sys.platform != "linux":
        pytest.skip("doctor examines Linux machines")
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.delenv("KUBERNETES_SERVICE_HOST", raising=False)
    monkeypatch.delenv("SOC_VERSION", raising=False)
    monkeypatch.chdir(tmp_path)
    return Server(machine.root, monkeypatch)


@pytest.fixture
def server(bare):
    return bare.set_up()


def snapshot(**options):
    """This machine, as a Python would see it that has nothing but PYTHONPATH."""
    with pytest.MonkeyPatch.context() as patch:
        standard = [entry for entry in sys.path if entry.startswith(sys.base_prefix)]
        standard = [entry for entry in standard if not entry.endswith("-packages")]
        patch.setattr(sys, "path", [*os.environ.get("PYTHONPATH", "").split(":"), *standard])
        return take_snapshot(import_torch=False, **options)


def problems(**options):
    """The errors and warnings."""
    return [finding for finding in diagnose(snapshot(**options)) if finding.severity != "info"]


def findings_of(done):
    return json.loads(done.stdout)["findings"]
