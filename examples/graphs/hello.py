"""Build a small ONNX graph, run it on the NPU or else the CPU, and check it against NumPy."""

import numpy as np
import onnx.parser

import cannery

MODEL = onnx.parser.parse_model("""
    <ir_version: 8, opset_import: ["" : 17]>
    swish (float[4, 256] x, float[256] bias) => (float[4, 256] y) {
        shifted = Add(x, bias)
        gate = Sigmoid(shifted)
        y = Mul(shifted, gate)
    }
""")

random = np.random.default_rng(0)
x, bias = random.standard_normal((4, 256), np.float32), random.standard_normal(256, np.float32)

with cannery.GraphRunner() as runner:
    runner.add_graph("swish", MODEL)
    y = runner.run_graph("swish", {"x": x, "bias": bias})["y"]
    milliseconds = runner.stats("swish").max_ms

np.testing.assert_allclose(y, (x + bias) / (1 + np.exp(-(x + bias))), atol=1e-4)
where = "the host CPU" if runner.backend == "host" else "an Ascend NPU"
print(f"graph 'swish' ran on {where} in {milliseconds:.2f} ms and matches NumPy")
