"""One named graph in a runner: its checks, steps, callbacks and timing around a session."""

from __future__ import annotations

import copy
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from time import perf_counter
from typing import TYPE_CHECKING, Any, NamedTuple

from cannery.errors import UsageError
from cannery.graph.backend import Session
from cannery.graph.batching import Batcher
from cannery.graph.callbacks import Callback, Callbacks, notify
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


class _Position(NamedTuple):
    """The steps taken, and the session's side that holds the state after them.

    One assignment moves both, so neither a failure nor a signal can part a step from its state.
    """

    step: int
    side: int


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
        self._execute: Callable[[Arrays], Arrays] = (
            self._batcher.run if self._batcher else self._advance if self.state else session.run
        )
        self._recorder = Recorder()
        self._position = _Position(0, 0)
        # Held through a step's callbacks, so that they see steps in order.
        self._turn = threading.RLock()
        # Never held through a callback, so that two graphs' callbacks can read each other's state.
        self._state_lock = threading.RLock()

    def run(self, inputs: Inputs) -> Arrays:
        if self.state:
            with self._turn:
                return self._announce(self._timed_run(inputs))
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
        with self._state_lock:
            step, side = self._position
            return step, self._session.read_state(side)

    def write_state(self, arrays: Mapping[str, Any], step: int | None) -> None:
        try:
            checked = self._check_state(arrays)
        except InputError as error:
            raise InputError(f"The state of graph {self.name!r}: {error}") from error.__cause__
        with self._turn, self._state_lock:
            taken, side = self._position
            self._session.write_state(checked, 1 - side)
            self._position = _Position(taken if step is None else step, 1 - side)

    def checkpoint(self) -> int:
        self._require_state()
        if not (callbacks := self._hooks.checkpoint.of(self.name)):
            raise UsageError("There is no checkpoint callback. Register one with on_checkpoint.")
        with self._turn:
            return self._notify({}, [], callbacks)

    def close(self) -> None:
        if self._batcher:
            self._batcher.drain()
        with self._turn:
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

    def _advance(self, feeds: Arrays) -> Arrays:
        with self._state_lock:
            step, side = self._position
            outputs = self._session.run(feeds, side)
            self._position = _Position(step + 1, 1 - side)
        return outputs

    def _count_step(self, outputs: Arrays) -> Arrays:
        """Runs without state overlap, so they get their steps as they finish."""
        with self._turn:
            self._position = self._position._replace(step=self._position.step + 1)
            return self._announce(outputs)

    def _announce(self, outputs: Arrays) -> Arrays:
        name, step = self.name, self._position.step
        on_summary = self._hooks.summary.due(name, step) if self._summaries else []
        on_checkpoint = self._hooks.checkpoint.due(name, step) if self.state else []
        if on_summary or on_checkpoint:
            self._notify(outputs, on_summary, on_checkpoint)
        return outputs

    def _notify(
        self, outputs: Arrays, on_summary: Sequence[Callback], on_checkpoint: Sequence[Callback]
    ) -> int:
        """Call back about the present step, and return it."""
        step, side = self._position

        def summaries() -> Arrays:
            return {name: copy.copy(outputs[name]) for name in self._summaries}

        def state() -> Arrays:
            return self._session.read_state(side)

        calls = [(c, summaries) for c in on_summary] + [(c, state) for c in on_checkpoint]
        if errors := notify(calls, self.name, step):
            causes = "; ".join(f"{type(error).__name__}: {error}" for error in errors)
            message = f"Graph {self.name!r} completed step {step}, but a callback raised {causes}"
            raise CallbackError(message, step, outputs) from errors[0]
        return step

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
