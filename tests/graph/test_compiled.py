"""Models that come already compiled."""

import subprocess

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from cannery.graph import errors
from cannery.graph.ascend.atc import compile_graph
from cannery.graph.ascend.description import name_outputs
from tests.fakes.om import om_bytes
from tests.graph.models import ARITHMETIC, DOUBLE, floats, model

X = floats(2, 3)


@pytest.mark.parametrize(
    "options",
    [{"batch_gears": [1, 2]}, {"dims_gears": [2, 5]}, {"shapes": {"x": [(2, 9), 3]}}],
    ids=["batch", "dims", "range"],
)
def test_a_ready_om_tells_its_own_shapes(device, ascend, tmp_path, options):
    compile_graph(DOUBLE, tmp_path / "m.om", "910B3", **options)
    ready, compiled = (
        device.add_graph("om", tmp_path / "m.om"),
        device.add_graph("g", DOUBLE, **options),
    )
    assert (ready.inputs, ready.outputs, ready.gears) == (
        compiled.inputs,
        compiled.outputs,
        compiled.gears,
    )
    assert_array_equal(device.run_graph("om", {"x": X})["y"], X + X)


def test_dims_gears_follow_the_order_of_atcs_input_shape(device, ascend, tmp_path):
    text = "g (float[P] a, float[Q] b) => (float[P] x, float[Q] y) { x = Neg(a) y = Neg(b) }"
    (tmp_path / "m.onnx").write_bytes(model(text))
    flags = "--model=m.onnx --output=m --framework=5 --soc_version=Ascend910B3 --input_format=ND"
    flags += " --input_shape=b:-1;a:-1 --dynamic_dims=1,2;3,4"
    subprocess.run([ascend.atc, *flags.split()], cwd=tmp_path, check=True)
    assert device.add_graph("g", tmp_path / "m.om").gears[0] == {"a": (2,), "b": (1,)}
    assert_array_equal(device.run_graph("g", [[1, 2], [3]])["x"], np.float32([-1, -2]))


def test_an_om_for_another_chip_is_refused_before_loading(device, ascend, tmp_path):
    (tmp_path / "m.om").write_bytes(om_bytes("Ascend310P3"))
    with pytest.raises(errors.ModelError, match="for Ascend310P3, but the device is Ascend910B3"):
        device.add_graph("g", tmp_path / "m.om")
    assert ascend.calls["aclmdlLoadFromFile"] == 0


def test_an_om_for_a_sibling_chip_loads_with_a_warning(device, tmp_path, caplog):
    compile_graph(ARITHMETIC, tmp_path / "m.om", "910B1")
    device.add_graph("g", tmp_path / "m.om")
    assert "compiled for Ascend910B1, but the device is Ascend910B3" in caplog.text


def test_a_damaged_om_is_named(device, tmp_path):
    (tmp_path / "m.om").write_bytes(om_bytes("Ascend910B3")[:-1])
    with pytest.raises(errors.ModelError, match="its header says"):
        device.add_graph("g", tmp_path / "m.om")


@pytest.mark.parametrize(
    ("raw", "known", "names"),
    [
        (["Add:0:y", "a:b:1:x:0:y"], ["x:0:y", "y"], ["y", "x:0:y"]),
        (["Add:0:logits:0", "Mul:1"], [], ["logits:0", "Mul:1"]),
        (["Fused:0", "Fused:1"], ["a", "b"], ["a", "b"]),
        (["A:0:y", "B:0:y"], [], ["A:0:y", "B:0:y"]),
    ],
)
def test_outputs_get_their_onnx_names_back(raw, known, names):
    assert name_outputs(raw, known) == names
