"""Train a linear model, kill the training, resume it, and compare with an unbroken run.

The graph is one step of gradient descent with momentum. Its weights and velocity are state, so on
an NPU they stay on the device, and only the loss comes back at each step.
"""

import os
import signal
import subprocess
import sys
import tempfile

import numpy as np
import onnx.parser

import cannery

STEPS, CHECKPOINT_EVERY, KILL_AT = 200, 50, 130
TRUE_WEIGHTS = np.float32([[2], [-3], [0.5], [1]])
SGD = onnx.parser.parse_model("""
    <ir_version: 8, opset_import: ["" : 17]>
    sgd (float[4, 1] w, float[4, 1] v, float[16, 4] x, float[16, 1] y)
        => (float[4, 1] w_next, float[4, 1] v_next, float loss)
        <float rate = {0.0002}, float momentum = {0.9}>
    {
        guess = MatMul(x, w)
        error = Sub(guess, y)
        squared = Mul(error, error)
        loss = ReduceMean<keepdims = 0>(squared)
        xt = Transpose(x)
        gradient = MatMul(xt, error)
        carried = Mul(momentum, v)
        v_next = Add(carried, gradient)
        change = Mul(rate, v_next)
        w_next = Sub(w, change)
    }
""")


def batch(step):
    """The data depends on the step alone, so a resumed run sees what an unbroken one would."""
    x = np.random.default_rng(step).standard_normal((16, 4), np.float32)
    return {"x": x, "y": x @ TRUE_WEIGHTS}


def train(folder, kill_at=None):
    checkpoints = cannery.CheckpointFolder(folder, keep=2)
    zeros = np.zeros((4, 1), np.float32)
    done, initial = checkpoints.latest("sgd") or (0, {"w": zeros, "v": zeros})
    print(f"resuming from step {done}" if done else "starting", flush=True)

    def log(graph, step, arrays):
        print(f"  step {step}: loss {arrays['loss']:.3g}", flush=True)

    with cannery.GraphRunner() as runner:
        state = {"w": "w_next", "v": "v_next"}
        runner.add_graph("sgd", SGD, state=state, initial=initial, step=done, summaries=["loss"])
        runner.on_summary(log, every=100)
        runner.on_checkpoint(checkpoints, every=CHECKPOINT_EVERY)
        for step in range(done + 1, STEPS + 1):
            if step == kill_at:
                print(f"killed at step {step}", flush=True)
                os.kill(os.getpid(), signal.SIGKILL)
            runner.run_graph("sgd", batch(step))
        return runner.get_state("sgd").arrays["w"]


def main():
    with tempfile.TemporaryDirectory() as unbroken, tempfile.TemporaryDirectory() as broken:
        expected = train(unbroken)
        subprocess.run([sys.executable, __file__, broken], check=False)
        resumed = train(broken)
    np.testing.assert_array_equal(resumed, expected)
    print(f"the weights {resumed.ravel()} equal those of an unbroken run")


if __name__ == "__main__":
    if len(sys.argv) > 1:
        train(sys.argv[1], kill_at=KILL_AT)
    else:
        main()
