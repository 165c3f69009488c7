"""Check a call's names, dtypes and shapes before anything runs."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from cannery.graph.dtypes import numpy_dtype
from cannery.graph.errors import InputError
from cannery.graph.signature import Gear, Shape, TensorSpec, format_gear, format_names, format_shape
from cannery.graph.tensors import as_tensor

if TYPE_CHECKING:
    from cannery.graph.dtypes import Arrays

Inputs = Mapping[str, Any] | Sequence[Any]
_REMEMBERED_SHAPES = 1024


class InputChecker:
    """Makes the arrays for `specs`. With `any_rows`, axis 0 may have any one length."""

    def __init__(
        self, specs: Sequence[TensorSpec], gears: Sequence[Gear] = (), *, any_rows: bool = False
    ) -> None:
        self._specs = specs
        self._gears = gears
        self._first_axis = int(any_rows)
        self._names = dict.fromkeys(spec.name for spec in specs).keys()
        # An object array must be looked into, so a string input has no dtype that passes at once.
        self._tensors = [
            (spec.name, spec.dtype, None if spec.dtype == "string" else numpy_dtype(spec.dtype))
            for spec in specs
            if spec.dtype
        ]
        self._accepted: set[tuple[Shape, ...]] = set()

    def check(self, inputs: Inputs) -> Arrays:
        """Runs on every call, so the usual one does no more than compare."""
        if type(inputs) is dict and inputs.keys() == self._names:
            feeds = inputs.copy()
        else:
            feeds = self._by_name(inputs)
        shapes = []
        for name, dtype, ready in self._tensors:
            value = feeds[name]
            if type(value) is not np.ndarray or value.dtype is not ready:
                value = feeds[name] = as_tensor(name, value, dtype)
            shapes.append(value.shape)
        if (key := tuple(shapes)) not in self._accepted:
            self._check_shapes({name: feeds[name].shape for name, _, _ in self._tensors})
            if len(self._accepted) >= _REMEMBERED_SHAPES:
                self._accepted.clear()
            self._accepted.add(key)
        return feeds

    def _by_name(self, inputs: Inputs) -> dict[str, Any]:
        if isinstance(inputs, Mapping):
            missing = [name for name in self._names if name not in inputs]
            unknown = [name for name in inputs if name not in self._names]
            if not missing and not unknown:
                return dict(inputs)
            faults = {"Missing": missing, "Unexpected": unknown}
            fault = " ".join(
                f"{kind} input: {format_names(names)}." for kind, names in faults.items() if names
            )
        elif not isinstance(inputs, Sequence) or isinstance(inputs, str | bytes):
            fault = f"Inputs must be a mapping or a sequence, not {type(inputs).__name__}."
        elif len(inputs) == len(self._names):
            return dict(zip(self._names, inputs, strict=True))
        else:
            fault = f"Got {len(inputs)} inputs for {len(self._names)}."
        raise InputError(f"{fault} Expected: {'; '.join(map(str, self._specs)) or 'none'}.")

    def _check_shapes(self, shapes: Gear) -> None:
        first = self._first_axis
        for spec in self._specs:
            if spec.name in shapes and not spec.admits(shapes[spec.name], first):
                raise InputError(
                    f"Input {spec.name!r} must have shape {format_shape(spec.shape)}, "
                    f"not {format_shape(shapes[spec.name])}.{self._list_gears()}"
                )
        if first and (len({shape[:1] for shape in shapes.values()}) > 1 or () in shapes.values()):
            raise InputError(
                "With max_batch, all inputs need the same number of rows on axis 0. "
                f"Got {format_gear(shapes)}."
            )
        if self._gears and not any(
            all(gear[name][first:] == shape[first:] for name, shape in shapes.items())
            for gear in self._gears
        ):
            raise InputError(f"No gear has the shapes {format_gear(shapes)}.{self._list_gears()}")

    def _list_gears(self) -> str:
        gears = "; ".join(map(format_gear, self._gears))
        return gears and f" The graph's gears: {gears}."
