import pytest

from cannery.machine.vendors import find_vendors


@pytest.mark.parametrize(
    "config", ["load_priority=z,gone,a\n", "\ufeffload_priority = z, gone,a,\r\n"]
)
def test_vendors_come_in_load_order(machine, config):
    home = machine.toolkit()
    for name in "amz":
        (home / "opp/vendors" / name).mkdir()
    machine.write(home / "opp/vendors/config.ini", config)
    vendors = find_vendors(str(home), {"ASCEND_CUSTOM_OPP_PATH": f":{home}/opp/vendors/a/"})
    assert [(vendor.name, vendor.origin, vendor.exists) for vendor in vendors] == [
        ("a", "ASCEND_CUSTOM_OPP_PATH", True),
        ("z", "load_priority", True),
        ("gone", "load_priority", False),
        ("m", "unlisted", True),
    ]


def test_no_install_has_no_vendors():
    assert find_vendors(None, {}) == []
