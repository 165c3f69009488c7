import contextlib
import os
import shutil
import sys
import tempfile
from pathlib import Path

import pytest

import cannery
from cannery.chips.versions import version_key
from cannery.machine.driver import PciDevice, find_driver, pci_devices
from cannery.machine.toolkits import find_nnal, find_toolkit, find_toolkits
from tests.fakes.machine import BASE, FakeMachine


def lay_out(machine, layout):
    """Rebuild one of the shared layouts: its real files, then the folders and links listed."""
    if (layout / "root").is_dir():
        shutil.copytree(
            layout / "root", machine.root, dirs_exist_ok=True, copy_function=shutil.copyfile
        )
        for folder, _, _ in os.walk(machine.root):
            os.chmod(folder, 0o755)
    places = {"$HOME": "/home", "$CONDA_PREFIX": "/conda", "<site-packages>": "/site-packages"}
    lines = [line for line in (layout / "paths.txt").read_text().splitlines() if line[0] != "#"]
    for line in lines:
        for name, value in (places | {"<arch>": "aarch64"}).items():
            line = line.replace(name, value)
        name, _, target = line.partition(" -> ")
        path = machine.root / name.lstrip("/")
        (path if name.endswith("/") else path.parent).mkdir(parents=True, exist_ok=True)
        if target and not os.path.lexists(path):
            path.symlink_to(target)


@pytest.mark.parametrize(
    ("layout", "expected"),
    [
        ("toolkit-6.0.1", [("toolkit", "6.0.1")]),
        ("toolkit-8.0.T63", [("toolkit", "8.0.T63")]),
        ("toolkit-8.1.RC1", [("toolkit", "8.1.RC1")]),
        ("cann-8.5.0", [("toolkit", "8.5.0")]),
        ("cann-8.5.2", [("toolkit", "8.5.2")]),
        ("cann-9.1.0", [("toolkit", "9.1.0")]),
        ("nnae", [("nnae", None)]),
        ("nnrt", [("nnrt", None)]),
        ("pip", [("toolkit", "9.0.0-beta.2")]),
    ],
)
def test_real_layouts_are_found_once_each(machine, shared_data, monkeypatch, layout, expected):
    lay_out(machine, shared_data / "layouts" / layout)
    monkeypatch.syspath_prepend(machine.root / "site-packages")
    assert [(toolkit.kind, toolkit.version) for toolkit in find_toolkits()] == expected


@pytest.mark.parametrize(
    ("layout", "driver", "firmware"),
    [("24.1.rc2.2", "24.1.rc2.2", None), ("25.0.rc1.1", "25.0.rc1.1", "7.7.0.1.231")],
)
def test_real_drivers_are_read(machine, shared_data, layout, driver, firmware):
    lay_out(machine, shared_data / "layouts" / f"driver-{layout}")
    assert find_driver()[1:] == (driver, firmware)


@pytest.mark.parametrize("version", ["8.0.T63", "8.1.RC1"])
def test_real_nnal_versions_are_read(machine, shared_data, version):
    lay_out(machine, shared_data / "layouts" / f"toolkit-{version}")
    assert [(nnal.name, nnal.version) for nnal in find_nnal()] == [("atb", version)]


def test_every_kind_of_place_is_searched(machine, monkeypatch):
    machine.toolkit("8.1.RC1")
    machine.toolkit("8.0.0", base="home/Ascend")
    machine.toolkit("9.0.0", base="conda/Ascend", arch="aarch64")
    machine.toolkit("9.1.0", base="opt/recorded")
    elsewhere = machine.toolkit("8.5.1", base="data/mine")
    machine.write("etc/Ascend/ascend_cann_install.info", "Install_Path=/opt/recorded\n")
    machine.write(f"{BASE}/nnrt/latest/arm64-linux/ascend_nnrt_install.info", "version=7.0.1")
    monkeypatch.setenv("HOME", str(machine.root / "home"))
    monkeypatch.setenv("CONDA_PREFIX", str(machine.root / "conda"))
    monkeypatch.setenv("LD_LIBRARY_PATH", f"{elsewhere}/lib64")
    found = find_toolkits()
    assert [t.version for t in found] == ["8.1.RC1", "7.0.1", "9.1.0", "8.0.0", "9.0.0", "8.5.1"]
    assert (found[1].kind, found[1].arch) == ("nnrt", "aarch64")


def test_the_variable_beats_the_default(machine, monkeypatch):
    older = machine.toolkit("8.5.0")
    machine.toolkit("9.1.0")
    assert cannery.cann_version() == "9.1.0"
    monkeypatch.setenv("ASCEND_TOOLKIT_HOME", str(older))
    assert (cannery.cann_version(), cannery.ascend_home()) == ("8.5.0", older)


def test_absolute_links_stay_inside_an_image(machine):
    home = machine.toolkit("9.1.0")
    machine.link(f"{BASE}/cann", f"/{BASE}/cann-9.1.0")
    machine.link(f"{BASE}/ascend-toolkit/latest", f"/{BASE}/cann")
    machine.link(f"{BASE}/nnae/latest", "latest")
    assert [toolkit.home for toolkit in find_toolkits()] == [str(home)]


@pytest.mark.parametrize(
    ("file", "text", "version"),
    [
        (
            "x86_64-linux/ascend_toolkit_install.info",
            '\ufeffSaved\r\n\r\n VERSION = "8.2.RC1"\r\n',
            "8.2.RC1",
        ),
        ("aarch64-linux/ascend_all_cann_install.info", "innerversion=V1\nversion=9.0.0", "9.0.0"),
        ("version.cfg", "# version: 1.0\nruntime_running_version=[1.84.15:6.0.1]", "6.0.1"),
        ("runtime/version.info", "Version=7.7.0.1.238\nversion_dir=8.1.RC1", "8.1.RC1"),
        ("share/info/runtime/version.info", "Version=8.5.0\nversion_dir=cann", "8.5.0"),
        ("runtime/version.info", "Version=7.7.0.1.238", None),
    ],
)
def test_the_version_is_the_release_and_never_an_internal_number(machine, file, text, version):
    machine.write(f"{BASE}/cann/{file}", text)
    assert find_toolkit().version == version


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("arch=x86_64", "no version="),
        ("version=8.5.0\nversion=9.0.0", "2 versions"),
        ("\0", "binary"),
    ],
)
def test_a_damaged_version_file_is_an_error_in_a_query_only(machine, text, cause):
    home = machine.toolkit("8.1.RC1", arch="x86_64")
    (home / "x86_64-linux/ascend_toolkit_install.info").write_text(text)
    with pytest.raises(cannery.CANNInstallInfoError, match=cause):
        cannery.cann_version()
    probe = cannery.probe_cann_environment()
    assert (probe["cann_version"], cause in probe["detail"]) == ("8.1.RC1", True)


def test_a_pipe_in_place_of_a_file_does_not_hang(machine):
    os.mkfifo(machine.write(f"{BASE}/cann/set_env.sh").with_name("version.cfg"))
    assert "not a regular file" in cannery.probe_cann_environment()["detail"]


def test_a_missing_install_names_the_places_searched(machine):
    with pytest.raises(cannery.CANNNotFoundError, match=f"ASCEND_HOME_PATH.*{machine.root}/{BASE}"):
        cannery.ascend_home()


def test_a_path_object_on_the_module_path_is_harmless(machine, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path, Path("tools")])
    assert cannery.ub_size(npu_name="910B3") == 196608
    assert "could not look" not in cannery.probe_cann_environment()["detail"]


def test_what_an_uninstall_leaves_does_not_hide_a_real_install(machine):
    (machine.root / BASE / "ascend-toolkit/latest").mkdir(parents=True)
    machine.write(f"{BASE}/nnrt/latest/ascend_nnrt_install.info", "version=8.0.0")
    assert [toolkit.version for toolkit in find_toolkits()] == ["8.0.0"]


@pytest.fixture
def shared_machine(monkeypatch):
    """A machine that other users can reach, which pytest's own folders are not."""
    with tempfile.TemporaryDirectory() as root:
        os.chmod(root, 0o755)
        monkeypatch.setenv("CANNERY_ROOT", root)
        yield FakeMachine(os.path.realpath(root))


@contextlib.contextmanager
def as_a_user_with(mode, folder):
    cannery.probe_cann_environment()  # the user may be unable to import our modules
    cannery.cann_version()
    user = os.geteuid()
    folder.chmod(mode)
    os.seteuid(user or 65534)
    try:
        yield
    finally:
        os.seteuid(user)
        folder.chmod(0o755)


@pytest.mark.parametrize("closed", [BASE, f"{BASE}/cann-9.1.0", f"{BASE}/cann-9.1.0/x86_64-linux"])
def test_a_closed_folder_is_named_once(shared_machine, closed):
    shared_machine.toolkit("9.1.0", arch="x86_64")
    folder = shared_machine.root / closed
    with as_a_user_with(0o000, folder):
        detail = cannery.probe_cann_environment()["detail"]
        with pytest.raises(cannery.CanneryError, match=f"{folder}(: Permission| was) denied"):
            cannery.cann_version()
    assert (detail.count(str(folder)), detail.count("denied")) == (1, 1)


def test_the_default_is_found_in_a_folder_that_cannot_be_listed(shared_machine):
    shared_machine.toolkit("9.1.0")
    with as_a_user_with(0o111, shared_machine.root / BASE):
        assert cannery.cann_version() == "9.1.0"


def test_the_driver_is_where_its_record_says(machine):
    machine.write("etc/ascend_install.info", "Driver_Install_Path_Param=/opt/hdk")
    machine.write("opt/hdk/driver/version.info", "Version=25.2.0")
    assert find_driver() == (str(machine.root / "opt/hdk/driver"), "25.2.0", None)


def test_only_npus_are_taken_from_the_pci_bus(machine):
    ids = {"c1": ("0x19e5", "0xd802"), "c2": ("0x19e5", "0xa222"), "c3": ("0x8086", "0xd802")}
    for bus, (vendor, device) in ids.items():
        machine.write(f"sys/bus/pci/devices/0000:{bus}:00.0/vendor", vendor + "\n")
        machine.write(f"sys/bus/pci/devices/0000:{bus}:00.0/device", device + "\n")
    assert pci_devices() == [PciDevice("0000:C1:00.0", "ascend910b")]


def test_versions_sort_in_release_order():
    ordered = ["6.0.1", "8.0.T63", "8.0.RC2.alpha001", "8.0.RC2", "8.0.RC2.2", "8.0.0", "8.1.RC1"]
    ordered += ["8.5.0.alpha002", "8.5.0", "9.0.0-beta.1", "9.0.0-beta.2", "9.0.0", "9.10.0"]
    keys = [version_key(version) for version in ordered]
    assert keys == sorted(set(keys))
