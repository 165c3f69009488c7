"""Install cannery outside the checkout, as users do, and put each extra to work."""

import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from tests.fakes.sshd import cluster

ROOT = Path(__file__).parent.parent
# The install's own Ray, in a process of its own, kept to loopback as in the predictor's tests.
RAY_JOB = """
import cannery, numpy, onnx, sys
from tests.fakes.ray_cluster import local_ray
model = onnx.parser.parse_model(
    '<ir_version: 8, opset_import: ["" : 17]> g (double[N] x) => (double[N] y) { y = Add(x, x) }'
).SerializeToString()
with local_ray() as ray:
    rows = ray.data.from_items([{"x": 21.0}]).map_batches(
        cannery.GraphPredictor, fn_constructor_args=[model, "host"],
        compute=ray.data.ActorPoolStrategy(size=1),
    )
    print("result", rows.take_all()[0]["y"])
"""


def run(*command, status=0, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout + done.stderr


@pytest.fixture(scope="module")
def origins(tmp_path_factory):
    """Where pip can take cannery from. The wheel is built from the sdist."""
    if not (ROOT / ".git").exists():
        pytest.skip("needs a git checkout")
    folder = tmp_path_factory.mktemp("release")
    run(sys.executable, "-m", "build", "--outdir", folder, ROOT)
    (wheel,), (sdist,) = folder.glob("*.whl"), folder.glob("*.tar.gz")
    clone = ROOT.as_uri().replace("file://", "git+file://localhost")  # older pips demand a host
    return {"wheel": wheel.as_uri(), "sdist": sdist.as_uri(), "git": clone}


@pytest.fixture
def install(origins, tmp_path, monkeypatch):
    """Make a fresh environment the only one on PATH, and work in a folder beside it."""

    def into_a_fresh_environment(origin, extra=""):
        run(sys.executable, "-m", "venv", tmp_path / "venv")
        requirement = f"cannery{extra} @ {origins[origin]}"
        run(tmp_path / "venv/bin/pip", "install", "--no-compile", requirement)
        monkeypatch.setenv("PATH", f"{tmp_path}/venv/bin:/usr/bin:/bin")
        monkeypatch.delenv("PYTHONPATH", raising=False)
        monkeypatch.chdir(shutil.copytree(ROOT / "examples", tmp_path / "work"))

    yield into_a_fresh_environment
    shutil.rmtree(tmp_path / "venv", ignore_errors=True)


def test_set_up_names_an_old_python_and_mends_a_half_made_environment(tmp_path):
    setup = shutil.copytree(ROOT / "scripts", tmp_path / "scripts") / "setup"
    assert "PYTHON=python3.11 scripts/demo" in run("env", "PYTHON=false", setup, status=1)
    run(sys.executable, "-m", "venv", "--without-pip", tmp_path / ".venv")
    said = run("env", f"PYTHON={sys.executable}", setup, status=1)
    assert "pyproject.toml" in said  # pip is back, and finds no project in this folder
    (tmp_path / ".venv/bin/python").unlink()
    (tmp_path / ".venv/bin/python").symlink_to(shutil.which("false"))
    assert "pyproject.toml" in run("env", f"PYTHON={sys.executable}", setup, status=1)


def test_the_wheel_has_every_file_of_the_package(origins):
    tracked = run("git", "ls-files", cwd=ROOT / "src").splitlines()
    assert set(tracked) <= set(zipfile.ZipFile(origins["wheel"].removeprefix("file://")).namelist())


def test_the_core_works_and_names_each_missing_extra(install):
    install("wheel")
    assert run("cannery", "UB", "--kb", "-n", "910B3") == "192\n"
    assert "toolkit-missing" in run("cannery", "doctor", status=1)
    assert "complete " in run("cannery", "completion", "bash")
    run("cannery", "bundle")
    run("cannery", "new", "project")
    needs = {
        "graph": ["cannery", "run", "model.onnx"],
        "fleet": ["cannery", "doctor", "--hosts", "npu1"],
        "ops": ["python", "-c", "import cannery; cannery.load_kernel('kernels/add.cpp', 'add')"],
        "ray": ["python", "-c", "import cannery; cannery.GraphPredictor('model.onnx')({})"],
    }
    for extra, command in needs.items():
        assert f"pip install 'cannery[{extra}]'" in run(*command, status=1)


def test_ops_builds_and_runs_kernels(install):
    install("sdist", "[ops]")
    assert "add" in run("python", "kernels/check.py")
    assert "are right" in run("cannery", "launch", "launch/scale.asc")


def test_graph_runs_and_checkpoints(install):
    install("git", "[graph]")
    assert "unbroken run" in run("python", "graphs/resume_training.py")


def test_fleet_reaches_a_node(install, tmp_path):
    with cluster(tmp_path, {"npu1": f"PATH={tmp_path}/venv/bin:$PATH"}) as config:
        install("wheel", "[fleet]")
        report = run("cannery", "doctor", "--hosts", "npu1", "--ssh-config", config, status=1)
    assert "1 with errors, 0 unreachable" in report


def test_ray_maps_a_graph_over_rows(install, monkeypatch):
    install("wheel", "[ray]")
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    assert "result 42.0" in run("python", "-c", RAY_JOB)
