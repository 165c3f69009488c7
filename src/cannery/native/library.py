"""A vendor library whose functions are bound on first use, from a table of prototypes."""

import ctypes
from collections.abc import Mapping, Sequence
from typing import Any

from cannery.errors import CanneryError

Prototype = tuple[Any, Sequence[Any]]
"""A function's ctypes result type and argument types."""


class LibraryError(CanneryError):
    """A vendor library cannot be loaded, or lacks a function."""


class Library:
    """Functions are attributes. Releases differ in what they export, so none is bound early."""

    def __init__(self, path: str, prototypes: Mapping[str, Prototype]) -> None:
        self.path = path
        self._prototypes = prototypes
        try:
            self._handle = ctypes.CDLL(path)
        except OSError as error:
            raise LibraryError(f"Cannot load {path}: {error}") from error

    def exports(self, name: str) -> bool:
        return hasattr(self._handle, name)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name not in self._prototypes:
            raise AttributeError(name)
        if not self.exports(name):
            raise LibraryError(f"{self.path} has no function {name}; it may be too old.")
        function = self._handle[name]
        function.restype, function.argtypes = self._prototypes[name]
        setattr(self, name, function)
        return function
