import json

import pytest


def test_a_project_gets_a_kernel_for_each_family(cli, tmp_path):
    done = cli("new", "My-Ops", "--soc", "A3,ascend950", "--json", cwd=tmp_path)
    files = json.loads(done.stdout)["files"]
    assert {"My-Ops/csrc/add/ascend910_93/add.cpp", "My-Ops/csrc/add/ascend950/add.cpp"} < {*files}
    assert "torch.ops.my_ops.add" in (tmp_path / "My-Ops/src/my_ops/__init__.py").read_text()


@pytest.mark.parametrize("arguments", ["3d", "torch", "class", "a --name a;b", "a --soc 310P3"])
def test_a_project_that_could_not_work_is_not_written(cli, tmp_path, arguments):
    assert cli("new", *arguments.split(), cwd=tmp_path).returncode == 2
    assert list(tmp_path.iterdir()) == []


def test_nothing_is_overwritten(cli, tmp_path):
    (tmp_path / "README.md").write_text("mine")
    assert "not an empty folder" in cli("new", tmp_path, "--name", "my_ops").stderr
    assert (tmp_path / "README.md").read_text() == "mine"
