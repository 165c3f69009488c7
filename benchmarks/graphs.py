"""GraphRunner and `cannery run` on the host, beside a plain onnxruntime.InferenceSession."""

import asyncio
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import pairwise
from pathlib import Path

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

import numpy as np
import onnx
import onnxruntime
from huggingface_hub import hf_hub_download

from benchmarks.harness import CANNERY, Row, command, race
from cannery import GraphRunner

PEER = "onnxruntime"
CALLERS = 32
ALLOWED_OVERHEAD = 5e-6

# Each prints the seconds from a model's path to its first result, imports aside.
START = """
import sys, time, numpy, onnxruntime
from cannery import GraphRunner
model, inputs = sys.argv[1], dict(numpy.load(sys.argv[2]))
start = time.perf_counter()
{}
print(time.perf_counter() - start)
"""
OUR_START = START.format(
    'runner = GraphRunner("host"); runner.add_graph("g", model); runner.run_graph("g", inputs)'
)
PLAIN_START = START.format(
    "session = onnxruntime.InferenceSession(model); session.run(None, inputs)"
)
PLAIN_SCRIPT = """
import sys, numpy, onnxruntime
model, inputs, outputs = sys.argv[1:]
numpy.savez(outputs, *onnxruntime.InferenceSession(model).run(None, dict(numpy.load(inputs))))
"""


def measure() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        env = os.environ | {"CANNERY_CACHE_DIR": str(folder / "cache")}
        minilm = Path(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))
        tiny, wide = mlp(folder, 16, 1), mlp(folder, 2048, 4)
        ids = np.random.default_rng(0).integers(1000, 30000, (1, 16))
        tokens = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": 0 * ids}
        for label, model, inputs, target in (
            ("MiniLM, 86 MiB", minilm, tokens, 2),
            ("MLP, 1 KiB", tiny, row(16), None),
            ("MLP, 896 MiB", mlp(folder, 4096, 14), row(4096), None),
        ):
            np.savez(folder / "inputs.npz", **inputs)
            yield from starts(label, model, folder, env, target)
        yield from throughput("MLP 4x2048", wide.read_bytes(), 2048, 3)
        yield from throughput("MLP 3x512", mlp(folder, 512, 3).read_bytes(), 512, None)
        yield single_call("16 floats", tiny, row(16), 2000)
        yield single_call("16 floats, max_batch=16", tiny, row(16), 2000, max_batch=16)
        yield single_call("4 MiB", tiny, {"x": np.ones((65536, 16), np.float32)}, 10, judged=False)


def mlp(folder: Path, width: int, layers: int) -> Path:
    random, make = np.random.default_rng(0), onnx.helper
    names = ["x", *(f"h{layer}" for layer in range(layers))]
    nodes, weights = [], []
    for before, after in pairwise(names):
        weight = (random.random((width, width), np.float32) - 0.5) * (24 / width) ** 0.5
        weights.append(onnx.numpy_helper.from_array(weight, f"w_{after}"))
        nodes.append(make.make_node("MatMul", [before, f"w_{after}"], [f"z_{after}"]))
        nodes.append(make.make_node("Relu", [f"z_{after}"], [after]))
    first, last = (
        [make.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["N", width])]
        for name in (names[0], names[-1])
    )
    graph = make.make_graph(nodes, "mlp", first, last, weights)
    path = folder / f"mlp-{layers}x{width}.onnx"
    onnx.save(make.make_model(graph, ir_version=8, opset_imports=[make.make_opsetid("", 17)]), path)
    return path


def row(width: int) -> dict[str, np.ndarray]:
    return {"x": np.random.default_rng(1).standard_normal((1, width), np.float32)}


def starts(label: str, model: Path, folder: Path, env: dict, target: float | None) -> Iterator[Row]:
    inputs, outputs = folder / "inputs.npz", folder / "outputs.npz"
    rounds = 3 if model.stat().st_size > 1 << 28 else 9
    rivals = [
        command(sys.executable, "-c", s, model, inputs, env=env) for s in (OUR_START, PLAIN_START)
    ]
    cold, *warm = [[float(rival()) for rival in rivals] for _ in range(1 + rounds)]
    ours, peer = map(statistics.median, zip(*warm, strict=True))
    remark = f"new process, warm cache, imports aside; {cold[0] * 1000:.0f} ms with a cold cache"
    yield Row(f"first result: {label}", "API", ours, PEER, peer, target, remark)

    ours, peer = race(
        command(CANNERY, "run", model, inputs, "-o", outputs, "--backend", "host", env=env),
        command(sys.executable, "-c", PLAIN_SCRIPT, model, inputs, outputs),
        rounds=rounds,
    )
    yield Row(f"run: {label}", "command", ours, f"{PEER} script", peer, remark="whole process")


def throughput(label: str, model: bytes, width: int, target: float | None) -> Iterator[Row]:
    session, inputs, each = onnxruntime.InferenceSession(model), row(width), 20
    with GraphRunner("host") as runner, ThreadPoolExecutor(CALLERS) as pool:
        runner.add_graph("g", model, max_batch=CALLERS)

        def threads(call) -> None:
            list(pool.map(lambda _: [call() for _ in range(each)], range(CALLERS)))

        async def coroutines() -> None:
            async def caller() -> None:
                for _ in range(each):
                    await runner.run_graph_async("g", inputs)

            await asyncio.gather(*(caller() for _ in range(CALLERS)))

        *ours, peer = race(
            partial(threads, partial(runner.run_graph, "g", inputs)),
            lambda: asyncio.run(coroutines()),
            partial(threads, partial(session.run, None, inputs)),
            rounds=5,
        )
    feature, calls = f"{CALLERS} one-row callers: {label}", CALLERS * each
    for interface, seconds in zip(("API", "asyncio"), ours, strict=True):
        yield Row(feature, interface, seconds / calls, PEER, peer / calls, target, "time a call")


def single_call(label: str, model: Path, inputs: dict, calls: int, judged=True, **options) -> Row:
    session = onnxruntime.InferenceSession(model)

    def timed(call, first) -> float:
        start = time.perf_counter()
        for _ in range(calls):
            call(first, inputs)
        return (time.perf_counter() - start) / calls

    with GraphRunner("host") as runner:
        runner.add_graph("g", model, **options)
        turns = [(timed(runner.run_graph, "g"), timed(session.run, None)) for _ in range(21)]
    ours, peer = map(statistics.median, zip(*turns, strict=True))
    target = peer / (peer + ALLOWED_OVERHEAD) if judged else None
    remark = f"{(ours - peer) * 1e6:+.1f} microseconds" + ("; at most +5" if judged else "")
    return Row(f"one call: {label}", "API", ours, PEER, peer, target, remark)
