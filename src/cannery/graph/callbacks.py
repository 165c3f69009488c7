"""The summary and checkpoint callbacks of one runner."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

from cannery.errors import UsageError

if TYPE_CHECKING:
    from cannery.graph.dtypes import Arrays

Callback = Callable[[str, int, dict[str, Any]], object]
"""Called as `callback(graph, step, arrays)`. The arrays are the callback's to keep."""


class _Subscription(NamedTuple):
    callback: Callback
    graph: str | None
    every: int | None


class Callbacks:
    """The callbacks of one kind, in the order of registration."""

    def __init__(self) -> None:
        self._subscriptions: list[_Subscription] = []

    def add(self, callback: Callback, graph: str | None, every: int | None) -> None:
        if not callable(callback):
            raise UsageError(f"A callback must be callable, not {type(callback).__name__}.")
        self._subscriptions.append(_Subscription(callback, graph, every))

    def of(self, graph: str) -> list[Callback]:
        return [s.callback for s in self._subscriptions if s.graph in (None, graph)]

    def due(self, graph: str, step: int) -> list[Callback]:
        return [
            s.callback
            for s in self._subscriptions
            if s.graph in (None, graph) and s.every and step % s.every == 0
        ]


def notify(
    callbacks: list[Callback], graph: str, step: int, fetch: Callable[[], Arrays]
) -> list[Exception]:
    """Call each with arrays of its own. One that raises does not cost the others their turn."""
    errors = []
    for callback in callbacks:
        try:
            callback(graph, step, fetch())
        except Exception as error:
            errors.append(error)
    return errors
