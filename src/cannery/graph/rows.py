"""Run any number of independent rows on a model that takes only some numbers of them."""

from __future__ import annotations

import sys
from bisect import bisect_left
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from cannery.errors import UsageError
from cannery.graph.backend import Session
from cannery.graph.errors import RunError
from cannery.graph.signature import Dim, Signature, TensorSpec, format_shape

if TYPE_CHECKING:
    from cannery.graph.dtypes import Array, Arrays


def count_rows(feeds: Arrays) -> int:
    return len(next(iter(feeds.values())))


class RowRunner:
    """Pads rows up to a gear, and splits those that exceed `max_batch` or the largest gear."""

    def __init__(self, session: Session, max_batch: int) -> None:
        self._session = session
        self._max_batch = max_batch
        self._gears = session.signature.gears
        self._range = _row_range(session.signature)
        self.runs = 0

    def capacity(self, feeds: Arrays) -> int:
        """The most rows like these that one run takes."""
        return min(self._max_batch, self._row_counts(feeds)[-1])

    def run(self, feeds: Arrays) -> Arrays:
        rows, allowed = count_rows(feeds), self._row_counts(feeds)
        capacity = min(self._max_batch, allowed[-1])
        if rows > capacity:
            starts = range(0, rows, capacity)
            parts = [
                self.run({n: a[at : at + capacity] for n, a in feeds.items()}) for at in starts
            ]
            return join_rows(parts)
        padded = rows if rows in allowed else allowed[bisect_left(allowed, rows)]
        if padded != rows:
            # Repeating real rows cannot trip the model, as zeros might: they could be divisors.
            feeds = {name: np.resize(a, (padded, *a.shape[1:])) for name, a in feeds.items()}
        outputs = self._session.run(feeds)
        self.runs += 1
        for name, array in outputs.items():
            if array.shape[:1] != (padded,):
                raise RunError(
                    f"max_batch declares rows independent, but for {padded} rows output {name!r} "
                    f"has shape {format_shape(array.shape)}."
                )
        return outputs if padded == rows else take_rows(outputs, 0, rows)

    def _row_counts(self, feeds: Arrays) -> Sequence[int]:
        if not self._gears:
            return self._range
        matching = (
            gear
            for gear in self._gears
            if all(gear[name][1:] == array.shape[1:] for name, array in feeds.items())
        )
        return sorted(next(iter(gear.values()))[0] for gear in matching)


def take_rows(arrays: Arrays, start: int, stop: int) -> Arrays:
    """Copies, because a view would show a caller its neighbours' rows and keep them alive."""
    return {name: array[start:stop].copy() for name, array in arrays.items()}


def join_rows(parts: Sequence[Arrays]) -> Arrays:
    def join(name: str) -> Array:
        try:
            return np.concatenate([part[name] for part in parts])
        except ValueError as error:
            raise RunError(
                f"max_batch declares rows independent, but the shape of {name!r} depends on which "
                "rows run together."
            ) from error

    return {name: join(name) for name in parts[0]}


def _row_range(signature: Signature) -> range:
    """The numbers of rows that every input takes. Refuses a graph that has no rows to share."""

    def rows(spec: TensorSpec) -> Dim:
        if spec.dtype is None or spec.shape == ():
            raise UsageError(f"max_batch needs rows on axis 0, and there are none in {spec}.")
        return Dim.of(spec.shape[0]) if spec.shape else Dim()

    axes = [rows(spec) for spec in signature.inputs]
    low = max((axis.low for axis in axes), default=0)
    high = min((sys.maxsize - 1 if axis.high is None else axis.high for axis in axes), default=0)
    uneven = any(len({shape[0] for shape in gear.values()}) > 1 for gear in signature.gears)
    if high < max(low, 2) or uneven:
        raise UsageError(
            "max_batch needs all inputs to take the same number of rows, above one, on axis 0. "
            f"They are: {'; '.join(map(str, signature.inputs)) or 'none'}."
        )
    for spec in signature.outputs:
        rows(spec)
    return range(low, high + 1)
