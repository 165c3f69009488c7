"""Turn nested named tuples into JSON values and back, checking types on the way in."""

import functools
import types
import typing
from collections.abc import Mapping
from typing import Any, TypeVar

T = TypeVar("T")


def to_json(value: object) -> Any:
    if hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, Mapping):
        return {key: to_json(item) for key, item in value.items()}
    return [to_json(item) for item in value] if isinstance(value, tuple | list) else value


def from_json(kind: type[T], value: object, where: str = "") -> T:
    """Build a `kind`. Unknown keys are ignored and absent ones take their defaults.

    So a record may gain a field with a default and still open what was stored before.
    Raises ValueError, naming the place, where a value has the wrong type.
    """
    return typing.cast(T, _convert(kind, value, where or kind.__name__.lower()))


@functools.cache
def _shape(kind: Any) -> tuple[Any, tuple[Any, ...], dict[str, Any] | None]:
    fields = typing.get_type_hints(kind) if hasattr(kind, "_fields") else None
    return typing.get_origin(kind), typing.get_args(kind), fields


def _convert(kind: Any, value: object, where: str) -> object:
    if type(value) is kind or (kind is float and type(value) is int):
        return value
    origin, arguments, fields = _shape(kind)
    if origin in (types.UnionType, typing.Union):  # always `X | None`
        return None if value is None else _convert(arguments[0], value, where)
    if origin is tuple and isinstance(value, list):  # always `tuple[X, ...]`
        return tuple(_convert(arguments[0], item, f"{where}[{i}]") for i, item in enumerate(value))
    if origin in (dict, Mapping) and isinstance(value, dict):
        return {key: _convert(arguments[1], item, f"{where}.{key}") for key, item in value.items()}
    if fields is not None and isinstance(value, dict):
        for name in fields:
            if name not in value and name not in kind._field_defaults:
                raise ValueError(f"{where} has no {name}")
        present = (name for name in fields if name in value)
        return kind(**{n: _convert(fields[n], value[n], f"{where}.{n}") for n in present})
    raise ValueError(f"{where} cannot be {'null' if value is None else type(value).__name__}")
