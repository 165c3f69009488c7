import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cannery.fleet.groups import Node, group_nodes
from cannery.fleet.nodes import expand, fold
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


@pytest.mark.parametrize(
    ("path", "line"),
    [
        ("/a:/b:/c", "$PATH: adds /c"),
        ("/a", "$PATH: lacks /b"),
        ("/a:/c", "$PATH: adds /c; lacks /b"),
        ("/b:/a", "$PATH: /b:/a (most nodes: /a:/b)"),
        (None, "$PATH: none (most nodes: /a:/b)"),
    ],
)
def test_a_search_path_is_told_by_what_it_adds_and_lacks(cli, machine, path, line):
    for number, value in enumerate(["/a:/b", "/a:/b", path]):
        snapshot = pasted()._replace(environment={"PATH": value} if value else {})
        machine.write(f"saved/npu{number}.json", snapshot.to_json())
    assert f"  {line}\n" in cli("doctor", "--from", machine.root / "saved").stdout


def test_files_of_one_name_stay_two_nodes(cli, machine):
    files = [str(machine.write(f"{day}/npu1.json", pasted().to_json())) for day in ("mon", "tue")]
    (group,) = json.loads(cli("doctor", "--json", "--from", *files).stdout)["groups"]
    assert group["nodes"] == files


def test_only_host_names_are_folded():
    assert fold(["npu01", "npu02", "npu04"]) == "npu[01-02,04]"
    assert fold(["a[1].json", "b c"]) == "a[1].json, b c"
    assert fold(["9" * 120, "b"]) == "9" * 120 + ", b"


def test_racks_fold_over_both_numbers():
    assert fold(expand("r[1-4]-npu[01-16]")) == "r[1-4]-npu[01-16]"


@settings(max_examples=20)
@given(st.sets(st.text("a01-", max_size=4).map("n{}".format) | st.sampled_from(["a", "1a"])))
def test_scattered_names_fold_by_their_last_number_and_none_is_lost(others):
    addresses = [f"10.0.{subnet}.{host}" for subnet in range(201) for host in (1, 2)]
    folded = fold([*addresses, *others])
    assert folded.startswith("10.0.0.[1-2],10.0.1.[1-2],")
    assert set(expand(folded)) == {*addresses, *others}
