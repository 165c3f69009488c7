import json
import subprocess

import pytest

from cannery import Snapshot, diagnose
from tests.doctor.conftest import findings_of, snapshot
from tests.doctor.reports import LEFT_OUT, REPORTS, WITH_FEWER_RIGHTS
from tests.vendor import torch_npu_tree


@pytest.mark.parametrize("report", REPORTS, ids=lambda report: report.damage.__name__)
def test_a_reported_fault_is_named_as_the_only_root_cause(server, report):
    taken = snapshot(**(report.damage(server) or {}))
    findings = diagnose(taken)

    serious = [finding for finding in findings if finding.severity != "info"]
    (found,) = serious or [finding for finding in findings if finding.code == report.code]
    assert (found.code, found.severity) == (report.code, report.severity)
    assert report.names in f"{found.message}\n{found.evidence}\n{found.fix}"
    assert found.evidence
    assert found.fix
    assert subprocess.run(["sh", "-n", "-c", found.fix], check=False).returncode == 0
    server.remove("*")
    assert diagnose(Snapshot.from_json(taken.to_json())) == findings


def test_every_static_report_is_rebuilt_or_left_out_with_a_reason(shared_data):
    rows = json.loads((shared_data / "failures.json").read_text())
    static = {
        row["url"].removeprefix("https://github.com/") for row in rows if row["static"] == "yes"
    }
    rebuilt = {source for report in REPORTS for source in report.sources}
    assert static == {*rebuilt, *WITH_FEWER_RIGHTS, *LEFT_OUT}


def test_the_real_torch_npu_of_another_release_lacks_torch_s_symbols(server, cli):
    pytest.importorskip("torch")
    server.remove("site-packages/torch*")
    server.prepend("PYTHONPATH", torch_npu_tree("2.9.0"))
    for name in ("acl_op_compiler", "acl_tdt_channel", "ge_runner", "graph"):
        server.library(server.home / f"lib64/lib{name}.so")

    first = findings_of(cli("doctor", "--json"))[0]

    assert (first["code"], first["echoes"][0]["code"]) == ("torch-mismatch", "symbol-missing")


def test_the_real_torch_npu_with_no_cann_gets_the_true_cause(bare, cli):
    pytest.importorskip("torch")
    bare.setenv("PYTHONPATH", torch_npu_tree("2.13.0"))
    assert subprocess.run(["python", "-c", "import torch"], capture_output=True).returncode != 0

    done = cli("doctor", "--json")

    first = findings_of(done)[0]
    assert (done.returncode, first["code"]) == (1, "toolkit-missing")
    assert "libhccl.so" in first["echoes"][0]["evidence"]
    assert "library-missing" not in [finding["code"] for finding in findings_of(done)]
