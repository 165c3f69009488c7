import ctypes
import json
import shlex
import shutil
import subprocess

import pytest

from tests.fakes.cann_build import install_cann, use_bundled_headers_as_cann
from tests.ops.projects import finish, function, kernel, start_python, write
from tests.vendor import torch_npu_tree

PROJECT = """cmake_minimum_required(VERSION 3.16)
project(tiny CXX)
include(cannery.cmake)
add_custom_command(OUTPUT k.o VERBATIM COMMAND
  ${CANNERY_BISHENG} ${CANNERY_KERNEL_FLAGS} -c ${CMAKE_SOURCE_DIR}/k.cpp -o k.o)
add_library(tiny SHARED host.cpp k.o)
target_link_libraries(tiny PRIVATE cannery::operator)
"""
needs_cmake = pytest.mark.skipif(not shutil.which("cmake"), reason="needs cmake")


def test_the_flags_build_a_library_by_hand(cli, machine, tmp_path, monkeypatch):
    home = install_cann(machine, base="opt/my cann")
    monkeypatch.setenv("ASCEND_HOME_PATH", str(home))

    def flags(kind):
        return shlex.split(cli("flags", kind, "--soc", "ascend950").stdout)

    write(tmp_path / "k.cpp", kernel("k"))
    write(
        tmp_path / "a.cpp", function("k() + aclFake()", '#include <acl/acl.h>\nextern "C" int k();')
    )
    bisheng = json.loads(cli("flags", "--json").stdout)["bisheng"]
    for command in (
        [bisheng, *flags("--kernel-flags"), "-c", "k.cpp", "-o", "k.o"],
        ["g++", *flags("--cflags"), "-shared", "a.cpp", "k.o", "-o", "a.so", *flags("--ldflags")],
    ):
        subprocess.run(command, cwd=tmp_path, check=True)
    assert ctypes.CDLL(tmp_path / "a.so").value() == 3510 + 7


def test_torch_is_found_but_not_imported(machine):
    pytest.importorskip("torch")
    install_cann(machine)
    code = (
        "import sys; from cannery.cli import main; main(['flags']); print('torch' in sys.modules)"
    )
    cflags, *_, imported = finish(start_python(code)).splitlines()
    assert "torch/csrc/api/include" in cflags
    assert imported == "False"


def test_without_cann_only_the_host_has_flags(cli):
    assert cli("flags", "--cflags").returncode == 1
    assert "-O2" in cli("flags", "--cflags", "--backend", "host").stdout
    assert "for bisheng" in cli("flags", "--kernel-flags", "--backend", "host").stderr


@needs_cmake
def test_a_cmake_project_builds_with_canns_headers_winning(cli, machine, tmp_path, monkeypatch):
    pytest.importorskip("torch")
    home = install_cann(machine, base="opt/my cann")
    use_bundled_headers_as_cann(home, torch_npu_tree("2.13.0"))
    old = tmp_path / "site/torch_npu"
    write(old / "__init__.py", "raise AssertionError('imported')")
    (old / "include").symlink_to(torch_npu_tree("2.9.0") / "torch_npu/include")
    (old / "lib").mkdir()
    subprocess.run(["gcc", "-shared", "-xc", "/dev/null", "-o", old / "lib/libtorch_npu.so"])
    monkeypatch.setenv("PYTHONPATH", str(old.parent))
    monkeypatch.setenv("ASCEND_HOME_PATH", str(home))
    head = '#include "third_party/acl/inc/acl/acl_base.h"\nextern "C" int k();'
    write(tmp_path / "host.cpp", function("k() + ACL_FLOAT8_E5M2", head))
    write(tmp_path / "k.cpp", kernel("k"))
    write(tmp_path / "CMakeLists.txt", PROJECT)
    write(tmp_path / "cannery.cmake", cli("flags", "--cmake").stdout)
    for arguments in (["-B", "out", "-DNPU_SOC_VERSION=ascend950"], ["--build", "out"]):
        subprocess.run(["cmake", *arguments], cwd=tmp_path, check=True)
    assert ctypes.CDLL(tmp_path / "out/libtiny.so").value() == 3510 + 35


@needs_cmake
def test_cmakes_own_variables_come_before_the_files_target(cli, machine, tmp_path):
    install_cann(machine)
    write(tmp_path / "cannery.cmake", cli("flags", "--cmake", "--soc", "A3").stdout)
    text = "cmake_minimum_required(VERSION 3.16)\nproject(p NONE)\ninclude(cannery.cmake)\n"
    write(tmp_path / "CMakeLists.txt", text)
    cases = {
        "": "ascend910_93 (dav-2201)",
        "-DNPU_ARCH=dav-3510": "ascend950 (dav-3510)",
        "-DNPU_ARCH=ascend950 -DNPU_SOC_VERSION=ascend910b": "ascend910b (dav-2201)",
        "-DNPU_SOC_VERSION=Ascend310P3": "ascend310p (dav-2002)",
        "-DNPU_SOC_VERSION=ascend950": "ascend950 (dav-3510)",
        "-DNPU_SOC_VERSION=Ascend910B": "ascend910 (dav-1001)",
        "-DNPU_SOC_VERSION=a2": "ascend910b (dav-2201)",
        "-DNPU_SOC_VERSION=nope": "Unknown target nope",
    }
    for number, (options, expected) in enumerate(cases.items()):
        command = ["cmake", "-B", f"out{number}", *options.split()]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert expected in done.stdout + done.stderr


def test_the_link_flags_serve_a_module_that_binds_tensors(cli, tmp_path):
    pytest.importorskip("torch")
    head = "#include <Python.h>\nextern PyObject* THPVariableClass;"
    source = write(tmp_path / "a.cpp", function("THPVariableClass != nullptr", head))
    flags = shlex.split(cli("flags", "--cflags", "--ldflags", "--backend", "host").stdout)
    subprocess.run(["g++", "-shared", source, "-o", tmp_path / "a.so", *flags], check=True)
    code = "import ctypes, sys, torch; print(ctypes.CDLL(sys.argv[1]).value())"
    assert finish(start_python(code, tmp_path / "a.so")) == "1"
