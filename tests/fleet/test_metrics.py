import os

from hypothesis import given
from hypothesis import strategies as st
from prometheus_client.parser import text_string_to_metric_families

from cannery.fleet.groups import Node
from cannery.fleet.metrics import render_metrics
from cannery.machine.snapshot import snapshot_of_npu_smi
from tests.fakes.npu_smi import info_table


def parse(text):
    """Each metric's samples, as (labels, value)."""
    families = text_string_to_metric_families(text)
    return {family.name: [(s.labels, s.value) for s in family.samples] for family in families}


def test_the_file_tells_findings_and_health(cli, server, tmp_path):
    server.npu_smi("910B3", "910B3", health="Critical")
    (folder := tmp_path / "textfile").mkdir()
    done = cli("doctor", "--prometheus", folder / "cannery.prom")
    assert (done.returncode, done.stdout, os.listdir(folder)) == (1, "", ["cannery.prom"])
    metrics = parse((folder / "cannery.prom").read_text())
    assert metrics["cannery_doctor_ok"] == [({}, 0)]
    assert metrics["cannery_doctor_finding"][0][0] == {"code": "device-health", "severity": "error"}
    assert metrics["cannery_device_health"][1] == (
        {"device": "1", "npu_id": "1", "chip_id": "0", "chip": "Ascend910B3"},
        3,
    )
    assert metrics["cannery_machine_info"][0][0]["cann"] == "8.5.0"


def test_a_healthy_machine_has_zeros_to_alert_on(cli, server):
    metrics = parse(cli("doctor", "--prometheus").stdout)
    assert metrics["cannery_doctor_ok"] == [({}, 1)]
    assert ({"severity": "error"}, 0) in metrics["cannery_doctor_findings"]


@given(st.text('ab"\\\n{}, #=麒n', min_size=1))
def test_any_label_stays_text_and_no_series_repeats(name):
    snapshot = snapshot_of_npu_smi(info_table(["910B3"]))
    twins = snapshot._replace(devices=snapshot.devices * 2, cann_version=name)
    metrics = parse(render_metrics([Node(name, twins, [])], unreachable=["down"]))
    assert metrics["cannery_machine_info"][0][0] == {"node": name, "cann": name, "driver": "25.2.0"}
    assert metrics["cannery_node_reachable"] == [({"node": "down"}, 0), ({"node": name}, 1)]
    assert all(len({str(labels) for labels, _ in s}) == len(s) for s in metrics.values())
