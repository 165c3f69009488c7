import json

import pytest

from cannery import CanneryError, Snapshot, take_snapshot
from cannery.machine.snapshot import snapshot_of_npu_smi


def test_a_snapshot_survives_json(machine):
    machine.toolkit("8.1.RC1")
    machine.driver()
    machine.npu_smi("910B3", processes=[(0, 7, "python", 100)])
    snapshot = take_snapshot()
    assert (snapshot.driver_version, snapshot.firmware_version) == ("25.2.0", "7.7.0.6.236")
    assert Snapshot.from_json(snapshot.to_json()) == snapshot


def test_only_listed_variables_are_kept(monkeypatch):
    monkeypatch.setenv("ASCEND_TOKEN", "hunter2")
    monkeypatch.setenv("ASCEND_RT_VISIBLE_DEVICES", "0")
    snapshot = take_snapshot()
    assert "hunter2" not in snapshot.to_json()
    assert snapshot.environment["ASCEND_RT_VISIBLE_DEVICES"] == "0"


def test_serial_numbers_are_left_out():
    board = "NPU ID : 0\nSerial Number : 2102315\nVDie ID : 2102315\nChip Name : 910B4\n"
    assert "2102315" not in snapshot_of_npu_smi(board).to_json()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format": 2}, "Upgrade cannery"),
        ({"format": "1"}, "no format number"),
        ({"devices": [{"npu_id": "zero"}]}, r"snapshot.devices\[0\].npu_id cannot be str"),
        ({"detail": None}, "snapshot.detail cannot be null"),
    ],
)
def test_a_damaged_or_future_snapshot_is_refused(change, cause):
    text = json.dumps(json.loads(take_snapshot().to_json()) | change)
    with pytest.raises(CanneryError, match=cause):
        Snapshot.from_json(text)


@pytest.mark.parametrize("text", ["", "[]", '{"format": 1}', "[" * 100_000], ids=len)
def test_other_text_is_no_snapshot(text):
    with pytest.raises(CanneryError, match="no snapshot"):
        Snapshot.from_json(text)
