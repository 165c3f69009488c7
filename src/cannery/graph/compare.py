"""How far one back end's outputs are from another's."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from cannery.graph.signature import format_shape

if TYPE_CHECKING:
    from cannery.graph.dtypes import Array, Arrays


@dataclass(frozen=True)
class Difference:
    """`max_error` is over the elements that are finite on both sides; None if shapes differ."""

    name: str
    agrees: bool
    max_error: float | None
    detail: str


def compare_outputs(actual: Arrays, expected: Arrays, rtol: float, atol: float) -> list[Difference]:
    """Floats must be close, with NaN in the same places, and all else equal.

    Outputs pair by position where the names differ, since a compiled model may have lost them.
    """
    if actual.keys() == expected.keys():
        expected = {name: expected[name] for name in actual}
    if len(actual) != len(expected):
        return [Difference("outputs", False, None, f"{len(actual)} against {len(expected)}")]
    pairs = zip(actual.items(), expected.values(), strict=True)
    return [_compare(name, ours, theirs, rtol, atol) for (name, ours), theirs in pairs]


def _compare(name: str, actual: Array, expected: Array, rtol: float, atol: float) -> Difference:
    if actual.shape != expected.shape:
        shapes = f"shape {format_shape(actual.shape)} against {format_shape(expected.shape)}"
        return Difference(name, False, None, shapes)
    wide = np.complex128 if expected.dtype.kind == "c" else np.float64
    ours, theirs = actual.astype(wide).ravel(), expected.astype(wide).ravel()
    exact = expected.dtype.kind in "biu"
    close = actual == expected if exact else np.isclose(ours, theirs, rtol, atol, equal_nan=True)
    finite = np.isfinite(ours) & np.isfinite(theirs)
    max_error = float(np.abs(ours[finite] - theirs[finite]).max(initial=0))
    wrong = actual.size - int(np.count_nonzero(close))
    return Difference(name, not wrong, max_error, f"{wrong} of {actual.size} elements differ")
