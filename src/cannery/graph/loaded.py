"""One named graph in a runner: its checks, steps, callbacks and timing around a session."""

from __future__ import annotations

import copy
import threading
from collections.abc import Mapping
from dataclasses import dataclass
from time import perf_counter
from typing import TYPE_CHECKING, Any

from cannery.errors import UsageError
from cannery.graph.backend import Session
from cannery.graph.batching import Batcher
from cannery.graph.callbacks import Callbacks, notify
from cannery.graph.errors import CallbackError, InputError, QueueFullError, RunError
from cannery.graph.inputs import InputChecker, Inputs
from cannery.graph.options import GraphOptions
from cannery.graph.rows import RowRunner
from cannery.graph.signature import Gear, Signature, TensorSpec, format_names
from cannery.graph.stats import GraphStats, Recorder

if TYPE_CHECKING:
    from cannery.graph.dtypes import Arrays

_CALL_ERRORS = (InputError, QueueFullError, RunError)


@dataclass(frozen=True)
class GraphInfo:
    """A graph as its callers see it: `inputs` and `outputs` leave out the `state`.

    `device` is None on the host. `cached` says that the cache already held the compiled or
    optimised model, and `load_seconds` is how long `add_graph` took.
    """

    name: str
    backend: str
    device: int | None
    inputs: tuple[TensorSpec, ...]
    outputs: tuple[TensorSpec, ...]
    state: tuple[TensorSpec, ...]
    gears: tuple[Gear, ...]
    options: GraphOptions
    cached: bool
    load_seconds: float


@dataclass(frozen=True)
class Hooks:
    summary: Callbacks
    checkpoint: Callbacks


class LoadedGraph:
    def __init__(self, name: str, session: Session, options: GraphOptions, hooks: Hooks) -> None:
        signature = session.signature
        _check_wiring(signature, options)
        hidden = set(options.state.values()) - set(options.summaries)
        self.name = name
        self.inputs = tuple(spec for spec in signature.inputs if spec.name not in options.state)
        self.state = tuple(spec for spec in signature.inputs if spec.name in options.state)
        self.outputs = tuple(spec for spec in signature.outputs if spec.name not in hidden)
        session.wire(options.state, [spec.name for spec in self.outputs])

        batches = options.max_batch > 1
        self._session = session
        self._hooks = hooks
        self._summaries = options.summaries
        self._check = InputChecker(self.inputs, signature.gears, any_rows=batches).check
        self._check_state = InputChecker(self.state, signature.gears).check
        self._batcher = (
            Batcher(RowRunner(session, options.max_batch), options.max_queue) if batches else None
        )
        self._execute = self._batcher.run if self._batcher else session.run
        self._recorder = Recorder()
        # Held through a step's callbacks, so they see steps in order. They may read the state.
        self._lock = threading.RLock()
        self._step = 0

    def run(self, inputs: Inputs) -> Arrays:
        if self.state:
            with self._lock:
                return self._count_step(self._timed_run(inputs))
        outputs = self._timed_run(inputs)
        return self._count_step(outputs) if self._summaries else outputs

    async def run_async(self, inputs: Inputs) -> Arrays:
        import asyncio

        if not self._batcher:
            return await asyncio.to_thread(self.run, inputs)
        # A thread for each waiting call would cap the batch at the size of the thread pool.
        start = perf_counter()
        try:
            outputs = await asyncio.wrap_future(self._batcher.submit(self._check(inputs)))
        except _CALL_ERRORS as error:
            raise self._failure(error) from error.__cause__
        self._recorder.ran(perf_counter() - start)
        return await asyncio.to_thread(self._count_step, outputs) if self._summaries else outputs

    def stats(self) -> GraphStats:
        return self._recorder.summary(self._batcher.rows.runs if self._batcher else None)

    def reset_stats(self) -> None:
        self._recorder = Recorder()
        if self._batcher:
            self._batcher.rows.runs = 0

    def read_state(self) -> tuple[int, Arrays]:
        self._require_state()
        with self._lock:
            return self._step, self._session.read_state()

    def write_state(self, arrays: Mapping[str, Any], step: int | None) -> None:
        try:
            checked = self._check_state(arrays)
        except InputError as error:
            raise InputError(f"The state of graph {self.name!r}: {error}") from error.__cause__
        with self._lock:
            self._session.write_state(checked)
            self._step = self._step if step is None else step

    def checkpoint(self) -> int:
        self._require_state()
        if not (callbacks := self._hooks.checkpoint.of(self.name)):
            raise UsageError("There is no checkpoint callback. Register one with on_checkpoint.")
        with self._lock:
            self._raise_first(
                notify(callbacks, self.name, self._step, self._session.read_state), {}
            )
            return self._step

    def close(self) -> None:
        if self._batcher:
            self._batcher.drain()
        with self._lock:
            self._session.close()

    def _timed_run(self, inputs: Inputs) -> Arrays:
        start = perf_counter()
        try:
            outputs = self._execute(self._check(inputs))
        except _CALL_ERRORS as error:
            raise self._failure(error) from error.__cause__
        self._recorder.ran(perf_counter() - start)
        return outputs

    def _failure(self, error: Exception) -> Exception:
        self._recorder.failed()
        verb = "failed" if isinstance(error, RunError) else "did not run"
        return type(error)(f"Graph {self.name!r} {verb}. {error}")

    def _count_step(self, outputs: Arrays) -> Arrays:
        def summaries() -> Arrays:
            return {name: copy.copy(outputs[name]) for name in self._summaries}

        with self._lock:
            self._step += 1
            name, step, errors = self.name, self._step, []
            if self._summaries:
                errors += notify(self._hooks.summary.due(name, step), name, step, summaries)
            if self.state:
                due = self._hooks.checkpoint.due(name, step)
                errors += notify(due, name, step, self._session.read_state)
            self._raise_first(errors, outputs)
        return outputs

    def _raise_first(self, errors: list[Exception], outputs: Arrays) -> None:
        if errors:
            causes = "; ".join(f"{type(error).__name__}: {error}" for error in errors)
            message = (
                f"Graph {self.name!r} completed step {self._step}, but a callback raised {causes}"
            )
            raise CallbackError(message, self._step, outputs) from errors[0]

    def _require_state(self) -> None:
        if not self.state:
            raise UsageError(
                f"Graph {self.name!r} has no state. Add it with state= to give it one."
            )


def _check_wiring(signature: Signature, options: GraphOptions) -> None:
    inputs = {spec.name: spec for spec in signature.inputs}
    outputs = {spec.name: spec for spec in signature.outputs}
    for option, names, side, known in (
        ("state", options.state, "inputs", inputs),
        ("state", options.state.values(), "outputs", outputs),
        ("summaries", options.summaries, "outputs", outputs),
    ):
        if unknown := [name for name in names if name not in known]:
            raise UsageError(
                f"{option} names {format_names(unknown)}, "
                f"but the graph's {side} are {format_names(known)}."
            )
    for name, output in options.state.items():
        into, out = inputs[name], outputs[output]
        clash = into.static and out.static and into.shape != out.shape
        if into.dtype is None or into.dtype != out.dtype or clash:
            raise UsageError(f"The output ({out}) cannot be the next value of the input ({into}).")
