import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
import safetensors.numpy
from numpy.testing import assert_array_equal

from cannery import UsageError
from cannery.graph import errors
from cannery.graph.checkpoints import CheckpointFolder
from tests.graph.models import ACCUMULATE, ACCUMULATOR, APPEND, DOUBLE, floats, model

EXAMPLES = Path(__file__).parents[2] / "examples/graphs"


def add(runner, amount, name="g"):
    return runner.run_graph(name, [np.int64([amount - 1])])


def total(runner):
    step, arrays = runner.get_state("g")
    return step, arrays["total"][0]


def recorder(seen):
    return lambda graph, step, arrays: seen.append((graph, step, *map(list, arrays.values())))


def test_state_carries_over_and_a_failed_run_leaves_it(runner):
    info = runner.add_graph("g", ACCUMULATE, **ACCUMULATOR)
    assert [[s.name for s in specs] for specs in (info.inputs, info.state)] == [
        ["index"],
        ["total"],
    ]
    assert add(runner, 2) == {"added": [2]}
    with pytest.raises(errors.RunError):
        add(runner, 99)
    assert total(runner) == (1, 2)
    add(runner, 3)
    assert total(runner) == (2, 5)


def test_adding_again_keeps_the_state_but_other_initial_values_are_another_graph(runner):
    runner.add_graph("g", ACCUMULATE, **ACCUMULATOR)
    add(runner, 4)
    runner.add_graph("g", ACCUMULATE, **ACCUMULATOR)
    assert total(runner) == (1, 4)
    with pytest.raises(errors.GraphExistsError, match="initial state"):
        runner.add_graph("g", ACCUMULATE, **ACCUMULATOR | {"initial": {"total": [1, 1]}})


def test_nobody_outside_can_change_the_state_in_place(runner):
    start = np.zeros(2, np.float32)
    runner.add_graph(
        "g", ACCUMULATE, **ACCUMULATOR | {"initial": {"total": start}}, summaries="next"
    )
    runner.on_summary(lambda graph, step, arrays: arrays["next"].fill(-1))
    runner.on_checkpoint(lambda graph, step, arrays: arrays["total"].fill(-1), every=1)
    start.fill(-1)
    outputs = add(runner, 1)
    assert_array_equal(outputs["next"], [1, 1])
    outputs["next"].fill(-1)
    runner.get_state("g").arrays["total"].fill(-1)
    assert total(runner) == (1, 1)


def test_state_can_be_replaced_but_not_by_a_wrong_one(runner):
    runner.add_graph("g", ACCUMULATE, **ACCUMULATOR)
    runner.set_state("g", {"total": [7, 7]}, step=40)
    with pytest.raises(errors.InputError, match="shape"):
        runner.set_state("g", {"total": [1, 2, 3]}, step=0)
    with pytest.raises(errors.InputError, match="Unexpected input: 'total'"):
        runner.run_graph("g", {"total": [0, 0], "index": [0]})
    add(runner, 1)
    assert total(runner) == (41, 8)


@pytest.mark.parametrize(
    "shapes", [None, {"past": [(0, 4)], "x": [(1, 2)]}], ids=["open", "bounded"]
)
def test_state_may_grow_as_far_as_its_input_allows(runner, shapes):
    runner.add_graph("g", APPEND, state={"past": "present"}, initial={"past": []}, shapes=shapes)
    sums = [runner.run_graph("g", [x])["sum"] for x in ([1], [2, 3], [4])]
    assert sums == [1, 6, 10]
    if shapes:
        with pytest.raises(errors.RunError, match=r"next state of 'past' has shape \[5\]"):
            runner.run_graph("g", [[5]])
    assert_array_equal(runner.get_state("g").arrays["past"], [1, 2, 3, 4])


def test_two_states_can_feed_each_other(runner):
    fibonacci = "g (int64 a, int64 b) => (int64 c, int64 d) { c = Identity(b) d = Add(a, b) }"
    runner.add_graph("g", model(fibonacci), state={"a": "c", "b": "d"}, initial={"a": 0, "b": 1})
    assert [runner.run_graph("g") for _ in range(10)] == [{}] * 10
    assert runner.get_state("g") == (10, {"a": 55, "b": 89})


def test_callbacks_get_each_step_in_order_whichever_thread_ran_it(runner):
    runner.add_graph("g", ACCUMULATE, **ACCUMULATOR, summaries=["added"])
    summaries, checkpoints, strangers = [], [], []
    runner.on_summary(recorder(summaries))
    runner.on_summary(recorder(strangers), graph="other")
    runner.on_checkpoint(recorder(checkpoints), every=20)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: add(runner, 2), range(50)))
    assert runner.checkpoint("g") == 50
    assert summaries == [("g", step, [2]) for step in range(1, 51)]
    assert checkpoints == [("g", step, [2 * step] * 2) for step in (20, 40, 50)]
    assert strangers == []


def test_summaries_need_no_state(runner):
    runner.add_graph("g", DOUBLE, summaries=["y"], max_batch=2)
    steps = []
    runner.on_summary(lambda graph, step, arrays: steps.append((step, list(arrays))), every=2)
    for _ in range(5):
        runner.run_graph("g", [floats(1, 3)])
    assert steps == [(2, ["y"]), (4, ["y"])]


def test_a_callback_that_raises_loses_neither_the_step_nor_the_checkpoint(runner):
    runner.add_graph("g", ACCUMULATE, **ACCUMULATOR, summaries=["added"])
    checkpoints = []
    runner.on_summary(lambda *_: 1 / 0)
    runner.on_checkpoint(recorder(checkpoints), every=1)
    with pytest.raises(errors.CallbackError, match=r"completed step 1.*ZeroDivision") as caught:
        add(runner, 3)
    assert (caught.value.step, caught.value.outputs) == (1, {"added": [3]})
    assert checkpoints == [("g", 1, [3, 3])]


def test_a_callback_may_ask_for_a_checkpoint(host):
    host.add_graph("g", ACCUMULATE, **ACCUMULATOR, summaries=["added"])
    checkpoints = []
    with pytest.raises(UsageError, match="no checkpoint callback"):
        host.checkpoint("g")
    host.on_checkpoint(recorder(checkpoints))
    host.on_summary(lambda graph, step, arrays: arrays["added"] > 2 and host.checkpoint(graph))
    for amount in (1, 4, 1):
        add(host, amount)
    assert checkpoints == [("g", 2, [5, 5])]


@pytest.mark.parametrize(
    "meddle",
    [lambda runner: add(runner, 4), lambda runner: runner.set_state("g", {"total": [9, 9]}, 7)],
    ids=["run", "set_state"],
)
def test_a_checkpoint_has_its_own_steps_state_whatever_an_earlier_callback_did(runner, meddle):
    runner.add_graph("g", ACCUMULATE, **ACCUMULATOR, summaries=["added"])
    checkpoints = []
    runner.on_summary(lambda graph, step, arrays: step == 1 and (meddle(runner), 1 / 0))
    runner.on_checkpoint(recorder(checkpoints), every=1)
    with pytest.raises(errors.CallbackError) as caught:
        add(runner, 1)
    assert (caught.value.step, checkpoints[-1]) == (1, ("g", 1, [1, 1]))


def test_two_graphs_callbacks_can_read_each_others_state(runner):
    others, both_inside, seen = {"a": "b", "b": "a"}, threading.Barrier(2, timeout=20), []

    def look_across(graph, step, arrays):
        both_inside.wait()
        seen.append(runner.get_state(others[graph]).step)

    for name in others:
        runner.add_graph(name, ACCUMULATE, **ACCUMULATOR)
    runner.on_checkpoint(look_across, every=1)
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda name: add(runner, 1, name), others))
    assert seen == [1, 1]


def test_a_signal_handler_gets_a_true_checkpoint_at_any_moment_of_a_run(runner):
    runner.add_graph("g", ACCUMULATE, **ACCUMULATOR)
    add(runner, 1)
    checkpoints = []
    runner.on_checkpoint(recorder(checkpoints))

    def interrupt(frame, event, argument):
        """Python runs a signal's handler between any two lines, as it does a trace function."""
        if frame.f_globals["__name__"].startswith("cannery.graph"):
            runner.checkpoint("g")
            return interrupt
        return None

    previous = sys.gettrace()
    sys.settrace(interrupt)
    try:
        add(runner, 1)
    finally:
        sys.settrace(previous)
    assert {(step, *state) for _, step, state in checkpoints} == {(1, 1, 1), (2, 2, 2)}


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"initial": None}, r"each state input \('total'\)"),
        ({"initial": {"total": np.zeros(2)}}, "must be float32"),
        ({"state": {"total": "nxt"}}, "outputs are 'next', 'added'"),
        ({"state": {"total": "added"}}, "cannot be the next value"),
        ({"max_batch": 2}, "cannot batch"),
        ({"step": -1}, "Bad step"),
    ],
)
def test_state_that_cannot_work_is_refused(runner, options, complaint):
    with pytest.raises(UsageError, match=complaint):
        runner.add_graph("g", ACCUMULATE, **ACCUMULATOR | options)


def test_a_checkpoint_folder_keeps_every_type_and_layout(tmp_path):
    arrays = {
        "strided": floats(4, 3).T,
        "scalar": np.array(7),
        "empty": floats(0, 2),
        "bfloat16": floats(3).astype(ml_dtypes.bfloat16),
        "float8": floats(3).astype(ml_dtypes.float8_e4m3fn),
    }
    folder = CheckpointFolder(tmp_path / "new")
    assert folder.latest("../a/b") is None
    folder("../a/b", 3, arrays)
    step, read = folder.latest("../a/b")
    assert step == 3
    for name, array in arrays.items():
        assert (read[name].dtype, read[name].shape) == (array.dtype, array.shape)
        assert read[name].tobytes() == array.tobytes()
    assert [path.parent for path in tmp_path.rglob("*.safetensors")] == [folder.path]


@pytest.mark.parametrize("arrays", [{"__metadata__": floats(1)}, {"w": np.array(["text"])}])
def test_a_checkpoint_that_could_not_be_read_back_is_not_written(tmp_path, arrays):
    with pytest.raises(errors.CheckpointError, match="cannot hold"):
        CheckpointFolder(tmp_path)("g", 1, arrays)
    assert CheckpointFolder(tmp_path).latest("g") is None


def test_a_checkpoint_folder_prunes_only_its_graphs_earlier_steps(tmp_path):
    folder = CheckpointFolder(tmp_path, keep=2)
    for graph, step in [("g-1", 1), ("g", 90), ("g", 1), ("g", 2), ("g", 3)]:
        folder(graph, step, {"w": np.float32([step])})
    stems = sorted(path.stem for path in tmp_path.iterdir())
    assert stems == ["g-00000002", "g-00000003", "g-00000090", "g-1-00000001"]
    assert safetensors.numpy.load_file(tmp_path / "g-00000003.safetensors") == {"w": [3]}


def test_a_write_that_fails_halfway_leaves_the_earlier_checkpoint(tmp_path):
    code = f"""
import resource, numpy as np
from cannery.graph.checkpoints import CheckpointFolder
folder = CheckpointFolder({str(tmp_path)!r}, keep=1)
folder("g", 1, {{"w": np.ones(2)}})
resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))
folder("g", 2, {{"w": np.ones(10000)}})
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "CheckpointError: Cannot write" in done.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["g-00000001.safetensors"]


def test_what_a_killed_writer_leaves_is_ignored_and_then_pruned(tmp_path):
    code = f"""
import resource, signal, numpy as np
from cannery.graph.checkpoints import CheckpointFolder
signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))
CheckpointFolder({str(tmp_path)!r})("g", 1, {{"w": np.ones(10000)}})
"""
    subprocess.run([sys.executable, "-B", "-c", code])
    folder = CheckpointFolder(tmp_path, keep=1)
    assert (len(list(tmp_path.iterdir())), folder.latest("g")) == (1, None)
    folder("g", 2, {"w": floats(1)})
    (written,) = tmp_path.iterdir()
    (tmp_path / "ordinary").touch()
    assert written.stat().st_mode == (tmp_path / "ordinary").stat().st_mode


def test_a_damaged_or_future_checkpoint_is_refused(tmp_path):
    path = tmp_path / "g-00000001.safetensors"
    safetensors.numpy.save_file({"w": floats(2)}, path, {"cannery_format": "2"})
    with pytest.raises(errors.CheckpointError, match="format 2"):
        CheckpointFolder(tmp_path).latest("g")
    path.write_bytes(path.read_bytes()[:-3])
    with pytest.raises(errors.CheckpointError, match="Move it away"):
        CheckpointFolder(tmp_path).latest("g")


def test_training_that_is_killed_resumes_to_the_weights_of_an_unbroken_run(backend, monkeypatch):
    monkeypatch.setenv("CANNERY_BACKEND", backend)
    script = EXAMPLES / "resume_training.py"
    output = subprocess.check_output([sys.executable, script], text=True)
    assert "killed at step 130" in output
    assert "resuming from step 100" in output
    assert "equal those of an unbroken run" in output


def test_the_first_example_agrees_with_numpy():
    output = subprocess.check_output([sys.executable, EXAMPLES / "hello.py"], text=True)
    assert "host CPU" in output
    assert "matches NumPy" in output
