import asyncio
import gc
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from cannery import GraphRunner, UsageError
from cannery.graph import errors, stats
from tests.graph.models import (
    ARITHMETIC,
    DOUBLE,
    LOOKUP,
    floats,
    linear,
    model,
    save_with_weights_apart,
)

A, B = floats(2, 3), floats(2, 3, seed=1)


class Producer:
    """Offers nothing but DLPack."""

    def __init__(self, tensor):
        self.__dlpack__, self.__dlpack_device__ = tensor.__dlpack__, tensor.__dlpack_device__


def test_outputs_come_by_name_in_the_graphs_order(runner):
    runner.add_graph("g", ARITHMETIC)
    for inputs in ({"b": B, "a": A}, [A, B], (A, B)):
        outputs = runner.run_graph("g", inputs)
        assert list(outputs) == ["total", "difference"]
        assert_array_equal(outputs["difference"], A - B)


def test_a_path_bytes_and_a_proto_are_the_same_graph(runner, tmp_path):
    path = tmp_path / "my model's.om.onnx"
    path.write_bytes(ARITHMETIC)
    first = runner.add_graph("g", path)
    for source in (str(path), ARITHMETIC, bytearray(ARITHMETIC), onnx.load(path)):
        assert runner.add_graph("g", source) is first


def test_external_weights_load_beside_a_path_or_from_the_working_folder(
    runner, tmp_path, monkeypatch
):
    weight = floats(3, 4)
    path = save_with_weights_apart(linear(weight), tmp_path / "model/m.onnx")
    runner.add_graph("path", path)
    with pytest.raises(errors.ModelError, match=r"weights\.bin, which is missing"):
        runner.add_graph("bytes", path.read_bytes())
    monkeypatch.chdir(path.parent)
    runner.add_graph("bytes", path.read_bytes())
    for name in ("path", "bytes"):
        assert_allclose(runner.run_graph(name, [A])["y"], A @ weight, atol=1e-5)


def test_a_hubs_linked_files_load(runner, tmp_path):
    weight = floats(3, 4, seed=5)
    path = save_with_weights_apart(linear(weight), tmp_path / "snapshot/m.onnx")
    (tmp_path / "blobs").mkdir()
    for index, file in enumerate(list(path.parent.iterdir())):
        file.symlink_to(file.rename(tmp_path / f"blobs/{index}"))
    runner.add_graph("g", path)
    assert_allclose(runner.run_graph("g", [A])["y"], A @ weight, atol=1e-5)


def test_a_taken_name_is_refused_until_it_is_removed(runner):
    runner.add_graph("g", ARITHMETIC)
    with pytest.raises(errors.GraphExistsError, match="other contents"):
        runner.add_graph("g", DOUBLE)
    with pytest.raises(errors.GraphExistsError, match="other options"):
        runner.add_graph("g", ARITHMETIC, summaries=["total"])
    runner.add_graph("h", DOUBLE)
    assert runner.list_graphs() == ["g", "h"]
    runner.remove_graph("g")
    assert "g" not in runner
    runner.add_graph("g", DOUBLE)
    assert_array_equal(runner.run_graph("g", [A])["y"], A + A)


def test_a_graph_describes_itself(runner, backend):
    runner.add_graph("g", DOUBLE, shapes={"x": [(1, 8), 3]})
    info = runner.describe_graph("g")
    assert (info.backend, info.device) == (backend, None if backend == "host" else 0)
    assert list(map(str, info.inputs)) == ["x: float32 [1..8, 3]"]
    assert [(spec.name, spec.dtype) for spec in info.outputs] == [("y", "float32")]


def test_the_three_errors_differ_and_leave_the_runner_usable(runner):
    runner.add_graph("lookup", LOOKUP)
    with pytest.raises(errors.GraphNameError, match="empty"):
        runner.run_graph("", [])
    with pytest.raises(errors.GraphNameError, match="empty"):
        runner.add_graph(" ", LOOKUP)
    with pytest.raises(errors.UnknownGraphError, match=r"'look'. Known graphs: 'lookup'"):
        runner.run_graph("look", [])
    with pytest.raises(errors.RunError, match="Graph 'lookup' failed"):
        runner.run_graph("lookup", [np.int64([99])])
    assert runner.run_graph("lookup", [np.int64([1])])["value"] == [20]
    counts = runner.stats("lookup")
    assert (counts.runs, counts.failures) == (1, 1)


@pytest.mark.parametrize(
    ("inputs", "complaint"),
    [
        ({"a": A}, "Missing input: 'b'"),
        ({"a": A, "b": B, "c": B}, "Unexpected input: 'c'"),
        ([A], "Got 1 inputs for 2"),
        (np.stack([A, B]), "mapping or a sequence, not ndarray"),
        ([A, B.astype("f8")], "'b' must be float32, not float64"),
        ([A, np.ones((2, 3), "i4")], "'b' must be float32, not int32"),
        ([A, B.T], r"'b' must have shape \[2, 3\], not \[3, 2\]"),
        ([A, B[0]], r"not \[3\]"),
        ([A, [[0.1] * 3] * 2], "cannot hold these Python values"),
        ([A, [[1], [1, 2]]], "cannot be read as an array"),
        ([A, None], "must be float32, not object"),
    ],
)
def test_bad_inputs_are_refused_before_anything_runs(device, ascend, inputs, complaint):
    device.add_graph("g", ARITHMETIC)
    with pytest.raises(errors.InputError, match=complaint):
        device.run_graph("g", inputs)
    assert ascend.calls["aclrtMemcpy"] == 0


def test_any_layout_or_narrower_type_gives_the_same_result(runner):
    import torch

    runner.add_graph("g", DOUBLE)
    x = np.arange(6, dtype="f4").reshape(2, 3)
    tensor = torch.tensor(x.T.copy()).T
    spellings = [
        np.asfortranarray(x),
        np.repeat(x, 2, axis=1)[:, ::2],
        x[::-1].copy()[::-1],
        x.astype(">f4"),
        x.astype("f2"),
        x.astype("i2"),
        x.astype(ml_dtypes.bfloat16),
        x.tolist(),
        tensor,
        tensor.clone().requires_grad_(),
        tensor.bfloat16(),
        Producer(tensor),
        Producer(tensor.bfloat16()),
    ]
    for value in spellings:
        assert_array_equal(runner.run_graph("g", [value])["y"], 2 * x, strict=True)
    with pytest.raises(errors.InputError, match="it is on meta"):
        runner.run_graph("g", [tensor.to("meta")])


def test_bfloat16_goes_in_and_comes_out(runner):
    flip = """g (bfloat16[2,3] x, float s) => (bfloat16[3,2] y, float t) {
        y = Transpose(x)
        t = Neg(s)
    }"""
    runner.add_graph("g", model(flip))
    x = floats(3, 2).astype(ml_dtypes.bfloat16)
    outputs = runner.run_graph("g", [x.T, 2])
    assert outputs["y"].dtype == x.dtype
    assert outputs["y"].tobytes() == x.tobytes()
    assert_array_equal(outputs["t"], np.float32(-2), strict=True)


@pytest.mark.parametrize("kind", ["e4m3fn", "e4m3fnuz", "e5m2", "e5m2fnuz", "e8m0fnu"])
def test_float8_arrives_through_dlpack(host, kind):
    import torch

    host.add_graph("g", DOUBLE)
    x = torch.tensor([[0.5, 8, 2, 8, 4, 8]]).to(getattr(torch, f"float8_{kind}"))[:, ::2]
    assert host.run_graph("g", [Producer(x)])["y"].tolist() == [[1, 4, 8]]


@pytest.mark.parametrize(
    ("dtype", "fits", "does_not"),
    [("uint64", [2**64 - 1, 1], [2**64 - 1, -1]), ("int64", [2**53 + 1, 1.0], [2**63, 1.0])],
)
def test_large_python_integers_are_judged_by_their_exact_values(host, dtype, fits, does_not):
    host.add_graph("g", model(f"g ({dtype}[2] x) => ({dtype}[2] y) {{ y = Identity(x) }}"))
    assert host.run_graph("g", [fits])["y"].tolist() == fits
    with pytest.raises(errors.InputError, match="cannot hold"):
        host.run_graph("g", [does_not])


def test_outputs_belong_to_the_caller(runner):
    passing = "g (float[2,3] x) => (float[2,3] y, float[2,3] z) { y = Identity(x) z = Identity(w) }"
    runner.add_graph("g", model(passing, w=B))
    x = A.copy()
    first = runner.run_graph("g", [x])
    x[:] = first["z"][:] = 0
    second = runner.run_graph("g", [x])
    runner.close()
    assert_array_equal(first["y"], A)
    assert_array_equal(second["z"], B)


def test_threads_add_once_and_get_their_own_results(runner):
    def work(seed):
        info, x = runner.add_graph("g", DOUBLE), floats(1 + seed % 5, 3, seed=seed)
        assert_array_equal(runner.run_graph("g", [x])["y"], x + x)
        return id(info)

    with ThreadPoolExecutor(8) as pool:
        assert len(set(pool.map(work, range(200)))) == 1
    assert runner.stats("g").runs == 200


def test_removing_a_graph_under_its_callers_gives_results_or_clear_errors(runner):
    runner.add_graph("g", DOUBLE)
    started = threading.Barrier(5)

    def work():
        started.wait()
        with pytest.raises((errors.UnknownGraphError, errors.RunError), match=r"no graph|removed"):
            all((runner.run_graph("g", [A])["y"] == A + A).all() for _ in iter(int, 1))

    with ThreadPoolExecutor(4) as pool:
        jobs = [pool.submit(work) for _ in range(4)]
        started.wait()
        runner.remove_graph("g")
        assert [job.result() for job in jobs] == [None] * 4


def test_the_asyncio_form_gives_results_and_errors(runner):
    runner.add_graph("g", LOOKUP)

    async def main():
        calls = (runner.run_graph_async("g", [np.int64([index])]) for index in (0, 9, 3))
        return await asyncio.gather(*calls, return_exceptions=True)

    first, bad, last = asyncio.run(main())
    assert (first["value"], type(bad), last["value"]) == ([10], errors.RunError, [40])


def test_a_closed_runner_says_so(runner):
    runner.add_graph("g", DOUBLE)
    runner.close()
    with pytest.raises(UsageError, match="closed"):
        runner.run_graph("g", [A])
    with pytest.raises(UsageError, match="closed"):
        runner.add_graph("h", DOUBLE)


def test_a_forgotten_runner_frees_the_device(ascend):
    GraphRunner("ascend").add_graph("g", DOUBLE)
    gc.collect()
    assert ascend.calls["aclmdlUnload"] == 1
    assert ascend.live == {}


def test_a_runners_options_are_defaults_for_its_graphs():
    with GraphRunner("host", max_batch=4, threads=1) as runner:
        assert runner.add_graph("a", DOUBLE, max_batch=None).options.max_batch == 4
        assert runner.add_graph("b", DOUBLE, max_batch=2).options.max_batch == 2


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"max_bach": 2}, "Unknown option 'max_bach'. Known: .*max_batch"),
        ({"max_batch": 0}, "max_batch=0"),
        ({"max_batch": 2.5}, "max_batch=2.5"),
        ({"precision": "fp32"}, "choose from 'origin'"),
        ({"shapes": {"z": [1]}}, "the inputs are 'x'"),
        ({"shapes": {"x": [1, 4]}}, r"declares \[N, 3\]"),
        ({"shapes": {"x": [(4, 2), 3]}}, "Bad shapes"),
        ({"batch_gears": [2]}, "at least two"),
        ({"image_gears": [(1, 1), (2, 2)]}, "does not fit"),
        ({"batch_gears": [1, 2], "dims_gears": [1, 2]}, "only one"),
        ({"summaries": ["loss"]}, "outputs are 'y'"),
    ],
)
def test_bad_options_are_named(host, options, complaint):
    with pytest.raises(UsageError, match=complaint):
        host.add_graph("g", DOUBLE, **options)
    assert host.list_graphs() == []


def test_percentiles_are_by_nearest_rank():
    recorder = stats.Recorder()
    assert recorder.summary().p50_ms is None
    for milliseconds in range(100, 0, -1):
        recorder.ran(milliseconds / 1000)
    got = recorder.summary()
    figures = [got.mean_ms, got.p50_ms, got.p90_ms, got.p99_ms, got.max_ms]
    assert figures == pytest.approx([50.5, 50, 90, 99, 100])


def test_statistics_do_not_grow_with_the_runs(host):
    host.add_graph("g", DOUBLE)
    tracemalloc.start()
    used = []
    for _ in range(2):
        for _ in range(stats.WINDOW):
            host.run_graph("g", [A])
        used.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert host.stats("g").runs == 2 * stats.WINDOW
    assert used[1] - used[0] < 20_000
