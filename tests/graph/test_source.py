import os

import ml_dtypes
import numpy as np
import onnx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cannery import CanneryError, UsageError
from cannery.graph.dtypes import ELEMENT_TYPES, numpy_dtype, widens
from cannery.graph.errors import InputError, ModelError
from cannery.graph.outline import Outline, read_outline
from cannery.graph.signature import Dim, TensorSpec
from cannery.graph.source import open_source
from cannery.graph.tensors import as_tensor
from tests.graph.models import LOOKUP, floats, linear, proto

AXES = st.none() | st.integers(-1, 2**40) | st.text(max_size=3)
TENSORS = st.tuples(st.text(min_size=1), st.sampled_from(ELEMENT_TYPES), st.none() | st.lists(AXES))


@given(st.lists(TENSORS, max_size=4))
def test_the_outline_reads_what_onnx_writes(tensors):
    def axis(n):
        return Dim(name=n) if isinstance(n, str) else Dim() if n in (None, -1) else n

    values = [onnx.helper.make_tensor_value_info(n, kind.onnx, shape) for n, kind, shape in tensors]
    model = onnx.helper.make_model(onnx.helper.make_graph([], "g", values, []))
    outline = read_outline(model.SerializeToString())
    assert list(outline.signature.inputs) == [
        TensorSpec(name, kind.name, None if shape is None else tuple(map(axis, shape)))
        for name, kind, shape in tensors
    ]
    assert Outline.from_json(outline.to_json()) == outline


@given(st.integers(0, len(LOOKUP) - 1), st.binary(max_size=4), st.integers(0, 4))
def test_a_damaged_model_is_read_or_refused_with_our_error(at, new, dropped):
    try:
        source = open_source(LOOKUP[:at] + new + LOOKUP[at + dropped :])
    except CanneryError as error:
        source = error
    assert "the model in memory" in str(source)


def test_weights_listed_as_inputs_are_constants():
    model = proto("g (float[2] x, float[2] w) => (float[2] y) { y = Add(x, w) }", w=floats(2))
    assert [spec.name for spec in open_source(model).outline.signature.inputs] == ["x"]


def test_weights_files_are_found_in_attributes_and_subgraphs(tmp_path):
    model = proto(
        """g (bool c) => (float[1] y) {
            y = If<then_branch = t () => (float[1] a) <float[1] inner = {1}> { a = Neg(inner) },
                   else_branch = e () => (float[1] b) { b = Constant<value = float[1] k {2}>() }>(c)
        }"""
    )
    then, otherwise = (attribute.g for attribute in model.graph.node[0].attribute)
    for tensor, name in [
        (then.initializer[0], "a.bin"),
        (otherwise.node[0].attribute[0].t, "b.bin"),
    ]:
        tensor.external_data.add(key="location", value=name)
    assert read_outline(model.SerializeToString()).weights == ("a.bin", "b.bin")


@pytest.mark.parametrize("location", ["../weights.bin", "/weights.bin"])
def test_weights_outside_the_models_folder_are_refused(location):
    model = linear(floats(2, 2))
    model.graph.initializer[0].external_data.add(key="location", value=location)
    with pytest.raises(ModelError, match="outside its folder"):
        open_source(model)


@pytest.mark.parametrize(
    ("make", "complaint"),
    [
        (lambda path: None, "No such file"),
        (os.mkdir, "not a file"),
        (os.mkfifo, "not a file"),
        (lambda path: path.touch(), "holds no graph"),
        (lambda path: path.write_bytes(LOOKUP[:40]), "cut short"),
        (lambda path: path.write_text("version https://git-lfs.github.com/spec/v1\n"), "Git LFS"),
    ],
)
def test_a_file_that_is_no_model_is_named(tmp_path, make, complaint):
    make(tmp_path / "m.onnx")
    with pytest.raises(ModelError, match=rf"m\.onnx.*{complaint}"):
        open_source(tmp_path / "m.onnx")


def test_a_source_of_the_wrong_type_is_named():
    with pytest.raises(UsageError, match="not int"):
        open_source(3)


def test_the_table_of_types_agrees_with_onnx():
    for element in ELEMENT_TYPES:
        assert onnx.helper.tensor_dtype_to_np_dtype(element.onnx) == numpy_dtype(element.name)


@pytest.mark.parametrize(
    ("source", "target", "lossless"),
    [
        ("int32", "int64", True),
        ("int32", "float64", True),
        ("uint8", "bfloat16", True),
        ("bool", "int64", True),
        ("bfloat16", "float32", True),
        ("int64", "float64", False),
        ("int64", "int32", False),
        ("int8", "uint8", False),
        ("int8", "float8_e4m3fn", False),
        ("uint8", "bool", False),
        ("float16", "bfloat16", False),
        ("bfloat16", "float16", False),
        ("float32", "bfloat16", False),
        ("float16", "int64", False),
    ],
)
def test_only_casts_that_keep_every_value_are_made(source, target, lossless):
    assert widens(numpy_dtype(source), numpy_dtype(target)) == lossless


@pytest.mark.parametrize(
    ("value", "dtype"),
    [
        (2**53 + 1, "float64"),
        ([2**53 + 1, 0.5], "float64"),
        (2**70, "int64"),
        (-1, "uint64"),
        (1e39, "float32"),
        (float("nan"), "int32"),
        (1j, "float32"),
        (2, "bool"),
        (["1"], "int64"),
        (np.ma.masked_array([1], [True]), "int64"),
    ],
)
def test_values_that_would_change_are_refused(value, dtype):
    with pytest.raises(InputError):
        as_tensor("x", value, dtype)


def test_python_values_that_fit_are_taken():
    assert as_tensor("x", [0.5, float("inf")], "bfloat16").dtype == ml_dtypes.bfloat16
    assert np.isnan(as_tensor("x", float("nan"), "float16"))
