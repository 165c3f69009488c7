"""Faults of the reported kinds, in forms that no report shows."""

import math
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cannery import Snapshot, diagnose
from cannery.machine.devices.visibility import VARIABLE, read_visibility
from cannery.machine.inspection.loader import Loader
from cannery.machine.snapshot import snapshot_of_npu_smi
from cannery.machine.wheel_record import FILE_NAME, WheelRecord
from tests.doctor.conftest import problems, snapshot
from tests.fakes.healthy import EXTENSION
from tests.fakes.machine import BASE
from tests.fakes.npu_smi import info_table
from tests.fakes.om import om_bytes


def verdicts(**options):
    return [finding[:2] for finding in problems(**options)]


def test_an_empty_machine_lacks_toolkit_and_driver(bare):
    assert verdicts() == [("toolkit-missing", "error"), ("driver-missing", "error")]


def test_a_variable_that_names_an_empty_folder_is_no_install(server, tmp_path):
    server.setenv("ASCEND_HOME_PATH", tmp_path)
    assert verdicts() == [("env-not-loaded", "error")]
    server.remove(f"{BASE}/cann*")
    assert verdicts() == [("toolkit-missing", "error")]


def test_a_variable_left_from_a_removed_install_is_named(server):
    server.setenv("ASCEND_HOME_PATH", server.root / BASE / "cann-8.3.RC1")
    (found,) = problems()
    assert "cann-8.3.RC1, which does not exist" in found.evidence


def test_missing_libraries_are_echoes_of_the_environment(server):
    server.unload()
    (found,) = problems()
    assert "libhccl.so" in found.echoes[0].evidence


def test_driver_folders_off_the_path_are_the_environment_s_fault(server):
    server.setenv("LD_LIBRARY_PATH", server.home / "lib64")
    (found,) = problems()
    assert (found.code, found.evidence.endswith("libascend_hal.so")) == ("env-not-loaded", True)


def test_atb_installed_but_not_loaded_matters_to_vllm(server):
    server.atb()
    server.package("vllm-ascend", "0.14.0rc1")
    assert verdicts() == [("env-not-loaded", "error")]


@pytest.mark.parametrize("driver_present", [True, False])
def test_a_link_stub_is_no_driver(server, driver_present):
    server.prepend("LD_LIBRARY_PATH", server.home / "devlib")
    if not driver_present:
        server.remove(f"{BASE}/driver")
    (found,) = problems()
    assert (found.code, "devlib/libascend_hal.so" in found.evidence) == ("driver-missing", True)


@pytest.mark.parametrize("node", ["davinci_manager", "devmm_svm", "davinci[0-9]"])
def test_each_kind_of_node_is_needed(server, node):
    server.remove(f"dev/{node}")
    assert verdicts() == [("driver-missing", "error")]


def test_an_occupied_device_is_busy(server):
    server.script("npu-smi", "echo 'dcmi model initialized failed. ret is -8020'; exit 172")
    assert verdicts() == [("device-busy", "error")]


def test_a_hung_npu_smi_is_a_finding(server):
    server.script("npu-smi", "exec sleep 60")
    assert verdicts(timeout=2) == [("device-unreachable", "error")]


@pytest.mark.parametrize(
    ("health", "severity"), [("Warning", "warning"), ("Alarm", "warning"), ("Critical", "error")]
)
def test_a_pasted_table_gets_the_device_rules_alone(health, severity):
    (found,) = diagnose(snapshot_of_npu_smi(info_table(["910B3"] * 2, health=health)))
    assert found[:3] == ("device-health", severity, f"The health of NPU 0, NPU 1 is {health}.")


@pytest.mark.parametrize(
    ("value", "severity", "meant"),
    [("0-3", "warning", "0,1,2,3"), ("1, 2", "warning", "1,2"), ("2,2", "error", "2")],
)
def test_visible_devices_that_are_dropped_get_the_value_that_was_meant(
    bare, value, severity, meant
):
    bare.set_up(devices=4).setenv(VARIABLE, value)
    (found,) = problems()
    assert (found.severity, found.fix) == (severity, f"export {VARIABLE}={meant}")


def test_host_ids_in_a_container_are_translated(server):
    for logical, host in enumerate((4, 6)):
        (server.root / f"dev/davinci{logical}").rename(server.root / f"dev/davinci{host}")
    server.setenv(VARIABLE, "6")
    assert problems()[0].fix == f"export {VARIABLE}=1"


@given(st.text("0123456789,- ;a", max_size=12))
def test_the_fix_for_any_visible_devices_is_a_value_that_the_runtime_reads_whole(value):
    table = snapshot_of_npu_smi(info_table(["910B3"] * 8))
    for found in diagnose(table._replace(environment={VARIABLE: value})):
        assert found.code == "visible-devices"
        if "export" in found.fix:
            assert read_visibility(found.fix.partition("=")[2], 8).problem is None


def test_a_cuda_torch_is_refused(server):
    server.package("torch", "2.9.0", {"version.py": "cuda: Optional[str] = '12.8'\nhip = None\n"})
    assert verdicts() == [("torch-mismatch", "error")]


def test_torch_npu_for_another_python_is_refused(server):
    folder = server.site / "torch_npu"
    (folder / EXTENSION).rename(folder / "_C.cpython-37m-linux-gnu.so")
    (found,) = problems()
    assert "built for Python 3.7" in found.message
    assert "--no-deps" in found.fix  # or pip would bring a CUDA torch


def test_a_framework_needs_the_compiler_s_packages_wherever_its_code_lies(bare):
    bare.set_up("8.2.RC1").remove("**/site-packages/tbe", "site-packages/decorator*")
    bare.package("numpy", "2.1.0")
    assert [f.fix.rpartition(" ")[2] for f in problems()] == ["decorator", "'numpy<2'"]


def test_numpy_2_on_pythonpath_reaches_atc_with_no_framework(bare):
    bare.set_up("8.1.RC1", torch=False).remove("**/runtime_ctypes.py")
    bare.package("numpy", "2.1.0")
    assert verdicts() == [("cann-python-deps", "warning")]


def test_an_npu_smi_without_its_libraries_shows_a_half_mounted_driver(server):
    said = "npu-smi: error while loading shared libraries: libc_sec.so: cannot open shared object"
    server.script("npu-smi", f"echo '{said}' >&2; exit 127")
    assert verdicts() == [("driver-missing", "error")]


@pytest.mark.parametrize(
    ("cann", "driver", "expected"),
    [
        ("9.1.0", "25.0.rc1.1", [("driver-version", "warning")]),
        ("9.2.2", "25.2.0", [("driver-version", "warning")]),
        ("9.1.0", "25.2.3", []),
        ("9.1.0", "25.6.rc1.b169", []),
    ],
)
def test_only_a_pair_that_the_vendor_rules_out_is_a_warning(bare, cann, driver, expected):
    bare.set_up(cann).full_driver(driver)
    assert verdicts() == expected


def test_older_bundled_headers_are_a_note(server):
    server.write(server.home / "include/acl/acl_base.h", "ACL_INT8 = 2,\nACL_FLOAT8_E5M2 = 35,\n")
    bundled = server.site / "torch_npu/include/third_party/acl/inc/acl/acl_base.h"
    server.write(bundled, "ACL_INT8 = 2,\n")
    (found,) = [finding for finding in diagnose(snapshot()) if finding.code == "stale-headers"]
    assert (found.severity, found.evidence.endswith("ACL_FLOAT8_E5M2")) == ("info", True)


@pytest.mark.parametrize(
    ("family", "torch", "codes"),
    [
        ("ascend910b", "2.9.1", []),
        ("ascend310p", "2.9.0", ["built-for-other-chip"]),
        ("ascend910b", "2.8.0", ["torch-mismatch"]),
    ],
)
def test_our_wheels_are_held_to_the_chip_and_to_torch(server, family, torch, codes):
    record = WheelRecord("my-ops", "1.0", "my_ops", "ascend", (family,), "8.5.0", torch, torch)
    server.write(server.site / f"my_ops-1.0.dist-info/extra_metadata/{FILE_NAME}", record.to_json())
    assert [finding.code for finding in problems()] == codes


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (om_bytes("Ascend910B3"), []),
        (om_bytes(), []),
        (om_bytes("Ascend910B4"), [("built-for-other-chip", "warning")]),
        (om_bytes("Ascend310P3"), [("built-for-other-chip", "error")]),
        (b"onnx", [("unreadable", "error")]),
    ],
    ids=["same", "unrecorded", "sibling", "other", "no model"],
)
def test_a_model_is_held_to_the_chip(server, content, expected):
    assert verdicts(models=[server.write("model.om", content)]) == expected


def test_wrong_addresses_are_named_but_not_stored(server):
    server.write("etc/hccn.conf", "address_0=192.0.2.1\r\naddress_1=192.0.2.1\r\naddress_2=x\r\n")
    assert problems()[0].evidence == "address_1 repeats address_0\naddress_2 is no IP address"
    assert "192.0.2" not in snapshot().to_json()


def test_a_damaged_library_is_a_finding_and_the_other_rules_still_run(server):
    path = server.site / "torch_npu/lib/libtorch_npu.so"
    path.write_bytes(path.read_bytes()[:200])
    server.remove("site-packages/decorator*")
    assert verdicts() == [("library-missing", "error"), ("cann-python-deps", "error")]


def test_an_empty_library_on_a_live_machine_is_damaged(server, monkeypatch):
    path = server.write(server.home / "lib64/libascendcl.so")
    monkeypatch.delenv("CANNERY_ROOT")
    (unmet,) = Loader(deadline=math.inf).load([str(path)]).missing
    assert "no whole ELF file" in unmet.reason


def test_a_rule_that_fails_is_a_finding_and_the_other_rules_still_run(server):
    server.kernels(server.home, None)
    taken = snapshot()
    findings = diagnose(taken._replace(python=taken.python._replace(wheels=(None,))))
    assert {"chip-kernels-missing", "check-failed"} <= {finding.code for finding in findings}


def test_a_snapshot_with_none_of_the_later_fields_is_still_examined():
    stored = """{"format": 1, "available": false, "runtime": "none", "cann_version": null,
        "device_count": 0, "device_names": [], "detail": "", "host": {"arch": "aarch64"}}"""
    codes = [finding.code for finding in diagnose(Snapshot.from_json(stored))]
    assert codes == ["toolkit-missing", "driver-missing"]


def test_a_path_in_a_fix_stays_text(bare, tmp_path):
    bare.set_up(base='it\'s $(touch ran) "x"')
    bare.prepend("LD_LIBRARY_PATH", bare.cann("9.0.0") / "lib64")
    (found,) = problems()
    script = f'cannery() {{ printf %s "$3" > given; }}\n{found.fix}'
    subprocess.run(["sh", "-c", script], check=True)
    assert (tmp_path / "given").read_text() == str(bare.home)
    assert not (tmp_path / "ran").exists()
