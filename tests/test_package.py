import errno
import re
import subprocess
import sys
from pathlib import Path

import pytest

import cannery
from cannery.extras import needs_extra


def test_importing_loads_nothing_else():
    code = (
        "import sys; before = set(sys.modules); import cannery; print(*set(sys.modules) - before)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["cannery"]


def test_type_checkers_see_the_names_that_programs_get():
    stub = Path(cannery.__file__).with_suffix(".pyi").read_text()
    declared = {
        name: home for home, name in re.findall(r"from cannery\.(\S+) import (\w+) as", stub)
    }
    assert declared == cannery._HOMES
    assert all(callable(getattr(cannery, name)) for name in declared)


def test_cann_canns_exceptions_keep_their_ancestry():
    assert cannery.CannCannError is cannery.CanneryError
    assert issubclass(cannery.PlatformConfigNotFoundError, FileNotFoundError)
    assert issubclass(cannery.CANNInstallInfoNotFoundError, cannery.CANNInstallInfoError)


def test_cann_canns_records_behave_alike(tmp_path):
    assert cannery.PlatformConfigNotFoundError("none").errno == errno.ENOENT
    info = cannery.CANNInstallInfo(" 9.1.0\n", "ops", tmp_path / "a/../b")
    assert (info.version, info.path) == ("9.1.0", tmp_path / "b")
    with pytest.raises(ValueError, match="needs a version"):
        cannery.CANNInstallInfo("", "toolkit", tmp_path)


def test_an_ascii_terminal_gets_escapes(cli, machine, monkeypatch):
    machine.write("etc/os-release", "NAME=麒麟")
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    assert cli("os").stdout == "\\u9e92\\u9e9f\n"


def test_a_missing_extra_names_the_install_command():
    with (
        pytest.raises(cannery.CanneryError, match=r"pip install 'cannery\[graph\]'"),
        needs_extra("graph"),
    ):
        import not_installed  # noqa: F401
