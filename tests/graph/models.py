"""Small ONNX models, in ONNX's text form."""

import numpy as np
import onnx
import onnx.parser


def proto(text, **weights):
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : 17]> {text}')
    model.graph.initializer.extend(onnx.numpy_helper.from_array(a, n) for n, a in weights.items())
    return model


def model(text, **weights):
    return proto(text, **weights).SerializeToString()


def floats(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def linear(weight):
    n, m = weight.shape
    return proto(f"g (float[N,{n}] x) => (float[N,{m}] y) {{ y = MatMul(x, w) }}", w=weight)


def save_with_weights_apart(model, path):
    path.parent.mkdir(exist_ok=True)
    path.with_name("weights.bin").unlink(missing_ok=True)
    onnx.save(model, path, save_as_external_data=True, location="weights.bin", size_threshold=0)
    return path


ARITHMETIC = model(
    """g (float[2,3] a, float[2,3] b) => (float[2,3] total, float[2,3] difference) {
        total = Add(a, b)
        difference = Sub(a, b)
    }"""
)
DOUBLE = model("g (float[N,3] x) => (float[N,3] y) { y = Add(x, x) }")
# An index of 4 or more fails while the model runs.
LOOKUP = model(
    "g (int64[N] index) => (float[N] value) { value = Gather(table, index) }",
    table=np.float32([10, 20, 30, 40]),
)
ACCUMULATE = model(
    """g (float[2] total, int64[1] index) => (float[2] next, float[1] added) {
        added = Gather(table, index)
        next = Add(total, added)
    }""",
    table=np.float32([1, 2, 3, 4]),
)
ACCUMULATOR = {"state": {"total": "next"}, "initial": {"total": np.zeros(2, np.float32)}}
APPEND = model(
    """g (float[P] past, float[N] x) => (float[Q] present, float sum) {
        present = Concat<axis=0>(past, x)
        sum = ReduceSum<keepdims=0>(present)
    }"""
)
