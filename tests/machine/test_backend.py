import pytest

from cannery import CanneryError, UsageError
from cannery.machine.backend import choose_backend


def test_a_laptop_computes_on_the_host_and_says_so(caplog):
    assert choose_backend("auto") == "host"
    assert "host's CPU" in caplog.text


@pytest.mark.parametrize("module", ["acl", "torch_npu"])
def test_a_python_module_is_no_trace_of_ascend(machine, monkeypatch, module):
    monkeypatch.syspath_prepend(machine.write(f"site/{module}.py").parent)
    assert choose_backend("auto") == "host"


def test_a_working_machine_is_ascend(machine):
    machine.toolkit()
    machine.npu_smi("910B3")
    assert choose_backend("auto") == "ascend"


@pytest.mark.parametrize(
    "install",
    [
        lambda machine: machine.toolkit(),
        lambda machine: machine.driver(),
        lambda machine: machine.write("dev/davinci0"),
        lambda machine: machine.npu_smi("910B3"),
    ],
)
def test_a_machine_in_between_is_an_error_with_the_way_out(machine, monkeypatch, install):
    install(machine)
    with pytest.raises(CanneryError, match="CANNERY_BACKEND=host"):
        choose_backend("auto")
    monkeypatch.setenv("CANNERY_BACKEND", "host")
    assert choose_backend("auto") == "host"


def test_jobs_that_need_no_device_target_ascend():
    assert choose_backend("auto", needs_device=False) == "ascend"


def test_an_unknown_back_end_is_refused():
    with pytest.raises(UsageError, match="cuda"):
        choose_backend("cuda")
