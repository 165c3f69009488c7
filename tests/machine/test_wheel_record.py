import pytest

from cannery import CanneryError
from cannery.machine.wheel_record import find_records, read_record

FORMAT_1 = """{"format": 1, "distribution": "my-ops", "version": "1.0", "package": "my_ops",
"backend": "ascend", "families": ["ascend910b"], "cann_version": "8.5.0",
"torch_version": "2.9.0+cpu", "torch_npu_version": "2.9.0"}"""
PLACE = "site [1]/my_ops-1.0.dist-info/extra_metadata/cannery_wheel.json"


def test_an_installed_wheels_record_says_what_it_suits(machine):
    machine.write(PLACE, FORMAT_1)
    (record,) = map(read_record, find_records([f"{machine.root}/site [1]", "/nowhere"]))
    assert [record.suits_family(name) for name in ("ascend910b", "ascend950")] == [True, False]
    assert [record.suits_torch(version) for version in ("2.9.1", "2.10.0")] == [True, False]


@pytest.mark.parametrize(
    ("text", "message"), [('{"format": 2}', "Upgrade cannery"), ("[1", "not a readable")]
)
def test_a_future_or_damaged_record_is_refused(machine, text, message):
    with pytest.raises(CanneryError, match=message):
        read_record(str(machine.write(PLACE, text)))
