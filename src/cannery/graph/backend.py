"""What the runner needs of a back end."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Protocol

from cannery.graph.errors import RunError
from cannery.graph.signature import Shape, Signature, TensorSpec, format_shape

if TYPE_CHECKING:
    from cannery.graph.dtypes import Arrays
    from cannery.graph.options import GraphOptions
    from cannery.graph.source import Source


class Session(Protocol):
    """One loaded model. Any thread may call it, but with state only one at a time.

    It has room for two states, on `side` 0 and 1. Which of them counts is for the caller to say.
    """

    signature: Signature
    device: int | None
    cached: bool
    """Whether the cache already held the compiled or optimised model."""

    def wire(self, state: Mapping[str, str], results: Sequence[str]) -> None:
        """Say, once and before any run, which outputs feed inputs and which are returned."""

    def run(self, feeds: Arrays, side: int = 0) -> Arrays:
        """Run checked inputs and return new arrays. The next state goes to the other side."""

    def read_state(self, side: int) -> Arrays:
        """Copies of a state, by input."""

    def write_state(self, arrays: Arrays, side: int) -> None:
        """Replace a state with copies of checked arrays."""

    def close(self) -> None: ...


class Backend(Protocol):
    def load(self, source: Source, options: GraphOptions) -> Session: ...

    def close(self) -> None:
        """Release what the sessions shared, once they are closed."""


def check_next_state(spec: TensorSpec, shape: Shape) -> None:
    """Refuse to keep a state that the next run could not take."""
    if not spec.admits(shape):
        raise RunError(
            f"The next state of {spec.name!r} has shape {format_shape(shape)}, "
            f"but the input takes {format_shape(spec.shape)}."
        )
