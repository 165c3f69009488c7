"""Files written by released formats open whole. The samples in stored/ must never be edited."""

import json
from pathlib import Path

import cannery
from cannery.machine.wheel_record import read_record

STORED = Path(__file__).with_name("stored")


def assert_holds(opened, stored):
    """Later formats may add keys, but may lose or change none."""
    if isinstance(stored, dict):
        for key in stored.keys() - {"format"}:
            assert_holds(opened[key], stored[key])
    elif isinstance(stored, list):
        for pair in zip(opened, stored, strict=True):
            assert_holds(*pair)
    else:
        assert opened == stored


def test_a_format_1_snapshot():
    text = (STORED / "snapshot-1.json").read_text()
    snapshot = cannery.Snapshot.from_json(text)
    assert_holds(json.loads(snapshot.to_json()), json.loads(text))
    assert [f.code for f in cannery.diagnose(snapshot)] == ["env-not-loaded", "visible-devices"]


def test_a_format_1_checkpoint():
    step, arrays = cannery.CheckpointFolder(STORED / "checkpoint-1").latest("train")
    assert (step, arrays["w"].tolist()) == (100, [[0, 1, 2], [3, 4, 5]])
    assert (arrays["scale"].dtype.name, float(arrays["scale"][0])) == ("bfloat16", 0.5)


def test_a_format_1_wheel_record():
    file = STORED / "wheel-record-1.json"
    assert_holds(json.loads(read_record(str(file)).to_json()), json.loads(file.read_text()))
