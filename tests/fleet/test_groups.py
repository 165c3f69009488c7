import json

from hypothesis import given
from hypothesis import strategies as st

from cannery.fleet.groups import Node, group_nodes
from cannery.fleet.nodes import fold
from cannery.machine.snapshot import snapshot_of_npu_smi
from tests.fakes.npu_smi import info_table


def pasted(**table):
    return snapshot_of_npu_smi(info_table(["910B3"], **table))


@given(st.lists(st.tuples(st.sampled_from(["24.1.0", "25.2.0", "25.5.1"]), st.integers(1, 999))))
def test_each_node_is_in_the_one_group_of_its_kind_whatever_its_load(kinds):
    snapshots = [
        pasted(version=version, processes=[(0, pid, "job", pid)]) for version, pid in kinds
    ]
    groups = group_nodes(Node(str(n), snapshot, []) for n, snapshot in enumerate(snapshots))
    assert sorted(int(node) for group in groups for node in group.nodes) == list(range(len(kinds)))
    assert len(groups) == len({version for version, _ in kinds})
    for group in groups:
        assert {kinds[int(node)][0] for node in group.nodes} == {group.facts["driver"]}
        assert len(group.nodes) <= len(groups[0].nodes)
        assert list(group.differences) == ([] if group is groups[0] else ["driver"])


def test_saved_snapshots_give_the_clusters_report(cli, machine):
    for number in range(1, 6):
        snapshot = pasted(health="Critical", version=f"25.{number}") if number > 3 else pasted()
        machine.write(f"saved/npu{number}.json", snapshot.to_json())
    machine.write("saved/npu6.json", "{")
    done = cli("doctor", "--from", machine.root / "saved")
    assert done.returncode == 1
    for line in (
        "npu[1-3] (3 nodes)",
        "driver: 25.4 (most nodes: 25.2.0)",
        "as above: error device-health",
        "npu6.json is damaged",
        "6 nodes: 3 without errors, 2 with errors, 1 unreachable.",
    ):
        assert line in done.stdout


def test_files_of_one_name_stay_two_nodes(cli, machine):
    files = [str(machine.write(f"{day}/npu1.json", pasted().to_json())) for day in ("mon", "tue")]
    (group,) = json.loads(cli("doctor", "--json", "--from", *files).stdout)["groups"]
    assert group["nodes"] == files


def test_only_host_names_are_folded():
    assert fold(["npu01", "npu02", "npu04"]) == "npu[01-02,04]"
    assert fold(["a[1].json", "b c"]) == "a[1].json, b c"
