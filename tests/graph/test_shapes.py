import numpy as np
import pytest
from numpy.testing import assert_array_equal

from cannery.graph.errors import InputError
from tests.graph.models import DOUBLE, floats, model

TWO = model(
    """g (float[1,P] a, float s, float[Q,2] b) => (float[P,1] x, float[Q,2] y) {
        x = Transpose(a)
        y = Mul(b, s)
    }"""
)


def negate(shape):
    return model(f"g (float[{shape}] x) => (float[{shape}] y) {{ y = Neg(x) }}")


@pytest.mark.parametrize(
    ("shape", "options", "good", "bad"),
    [
        ("N,3", {"shapes": {"x": [4, 3]}}, [(4, 3)], (2, 3)),
        ("N,3", {"batch_gears": [4, 1, 2]}, [(4, 3), (1, 3), (2, 3)], (3, 3)),
        ("1,2,H,W", {"image_gears": [(2, 5), (4, 3)]}, [(1, 2, 4, 3), (1, 2, 2, 5)], (1, 2, 4, 5)),
        ("1,H,W,2", {"image_gears": [(2, 5), (4, 3)]}, [(1, 4, 3, 2), (1, 2, 5, 2)], (1, 2, 3, 2)),
        ("N,T", {"dims_gears": [(1, 8), (2, 4)]}, [(2, 4), (1, 8)], (2, 8)),
        ("N,3", {"shapes": {"x": [(2, 5), 3]}}, [(5, 3), (2, 3)], (6, 3)),
        ("N,T", {}, [(1, 1), (50, 7), (0, 3), (2, 2)], (2,)),
        ("0,3", {}, [(0, 3)], (1, 3)),
    ],
    ids=["fixed", "batch", "image", "channels last", "dims", "range", "open", "empty"],
)
def test_each_kind_of_shape_takes_what_it_should(runner, shape, options, good, bad):
    runner.add_graph("g", negate(shape), **options)
    for x in [floats(*shape) for shape in good]:
        assert_array_equal(runner.run_graph("g", [x])["y"], -x, strict=True)
    with pytest.raises(InputError):
        runner.run_graph("g", [floats(*bad)])


def test_a_dims_gear_spans_all_inputs_and_scalars(runner):
    info = runner.add_graph("g", TWO, dims_gears=[(2, 3), (3, 2)])
    assert info.gears[0] == {"a": (1, 2), "s": (), "b": (3, 2)}
    a, b = floats(1, 3), floats(2, 2)
    outputs = runner.run_graph("g", [a, 2, b])
    assert_array_equal(outputs["x"], a.T)
    assert_array_equal(outputs["y"], 2 * b)


def test_a_shape_between_gears_lists_them(runner):
    runner.add_graph("g", DOUBLE, batch_gears=[1, 4])
    with pytest.raises(InputError, match=r"gears: x \[1, 3\]; x \[4, 3\]"):
        runner.run_graph("g", [floats(2, 3)])


def test_an_output_whose_size_depends_on_the_data(runner):
    runner.add_graph("g", model("g (float[4] x) => (int64[1,K] at) { at = NonZero(x) }"))
    for values in ([0, 1, 0, 0], [1, 1, 1, 0], [0, 0, 0, 0]):
        assert_array_equal(runner.run_graph("g", [values])["at"], np.nonzero(values))


def test_names_may_hold_colons_and_be_long(runner):
    long = "very/long:0:" * 20
    text = f"""g (float[N] "in:0") => (float[N] "{long}y", float[N] y) {{
        "{long}y" = Neg("in:0")
        y = Abs("in:0")
    }}"""
    runner.add_graph("g", model(text))
    assert runner.run_graph("g", {"in:0": [3]}) == {f"{long}y": [-3], "y": [3]}
