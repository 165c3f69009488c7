"""The vendor's OpBuilder interface, on cannery's JIT."""

from __future__ import annotations

import functools
import os
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, NamedTuple

from cannery.errors import UsageError
from cannery.ops import frameworks, jit, loading
from cannery.ops.build import build
from cannery.ops.layout import Layout, ascend_layout
from cannery.ops.plan import Plan

if TYPE_CHECKING:
    from cannery.machine.toolkits import Toolkit

_registering = threading.RLock()
_registered: set[tuple[str, str]] = set()


class _Memo(NamedTuple):
    result: Any
    paths: list[str]
    stamps: list[tuple[int, int]] | None


@functools.cache
def get_as_library(namespace: str) -> Any:
    """This process's `torch.library.Library` for a namespace; dropping it would unregister."""
    from torch.library import Library

    # A fragment leaves the namespace free for a TORCH_LIBRARY block or another package.
    return Library(namespace, "FRAGMENT")


class OpBuilder(ABC):
    """One operator: its sources, its schema and its meta function.

    A subclass sets `namespace`, the operator's place in `torch.ops`, and `root`, the folder that
    its paths are relative to; the constructor takes them too. Nothing is imported, registered or
    built until it is needed.
    """

    namespace: str = ""
    root: jit.StrPath = ""
    backend: str = "auto"
    soc: str | None = None

    def __init__(
        self,
        name: str,
        category: str | None = None,
        *,
        namespace: str | None = None,
        root: jit.StrPath | None = None,
        backend: str | None = None,
        soc: str | None = None,
    ) -> None:
        self.name, self.category = name, category
        self.namespace, root = namespace or self.namespace, root or self.root
        self.backend, self.soc = backend or self.backend, soc or self.soc
        if not (self.namespace and root):
            raise UsageError(
                f"{type(self).__name__} must name its `namespace` in torch.ops and the `root` "
                "folder of its sources, as class attributes or as arguments."
            )
        self.root = os.path.abspath(root)
        self._memo: _Memo | None = None

    @abstractmethod
    def sources(self) -> list[str]:
        """The source files, relative to `root`."""

    @abstractmethod
    def schema(self) -> str | list[str] | None:
        """The schemas to define, or None if the C++ defines them."""

    @abstractmethod
    def register_meta(self) -> None:
        """Register the shape functions, as with `torch.library.impl(self.library, ...)`."""

    def include_paths(self) -> list[str]:
        """Folders of headers. The installed ones keep their order whatever an override says."""
        return [*self._layout().include_dirs, os.path.join(self.root, "common")]

    def cxx_args(self) -> list[str]:
        """Compile flags, after cannery's own."""
        return ["-O3"]

    def extra_ldflags(self) -> list[str]:
        """Link flags. CANN's and torch's libraries are linked whatever an override says."""
        return [f"-L{folder}" for folder in self._layout().library_dirs]

    def get_cann_path(self) -> str:
        """The CANN install to build against."""
        from cannery.machine.toolkits import require_toolkit

        return require_toolkit().home

    @property
    def cann_path(self) -> str:
        return self.get_cann_path()

    @property
    def torch_npu_path(self) -> str:
        if not (torch_npu := frameworks.find_torch_npu()):
            raise UsageError(f"{type(self).__name__} uses torch_npu, which is not installed.")
        return torch_npu.home

    @property
    def library(self) -> Any:
        """The namespace's `torch.library.Library`."""
        return get_as_library(self.namespace)

    def get_absolute_paths(self, paths: Iterable[jit.StrPath]) -> list[str]:
        return [os.path.join(self.root, path) for path in paths]

    def resolve_source(self, file_name: str) -> str:
        return file_name if self.category is None else f"csrc/{self.category}/{file_name}"

    def register_schema(self, schema: str | list[str] | None) -> None:
        for text in [schema] if isinstance(schema, str) else schema or ():
            self.library.define(text)

    def ensure_initialized(self) -> None:
        """Register the schema and the meta function, unless the operator exists already."""
        import torch

        key = (self.namespace, self.name)
        with _registering:
            if key in _registered:
                return
            _registered.add(key)  # first, since the subclass's methods may come back here
            try:
                operator = getattr(torch.ops, self.namespace)
                for part in self.name.split("."):
                    operator = getattr(operator, part, None)
                if operator is None:
                    self.register_schema(self.schema())
                    self.register_meta()
            except BaseException:
                _registered.remove(key)
                raise

    _ensure_initialized = ensure_initialized  # its name in the vendor's earlier releases

    def load(self, verbose: bool = False) -> Any:
        """The extension module, or else the `torch.ops` namespace, built if need be.

        Subclasses call this on every use of the operator. So after the first time it looks only at
        the project's own files, which takes microseconds; a new builder checks everything again.
        """
        if (memo := self._memo) and memo.stamps and memo.stamps == _stamps(memo.paths):
            return memo.result
        self.ensure_initialized()
        plan = self._plan()
        built = build(plan, verbose=verbose)
        installed = tuple(f"{folder}/" for folder in (*plan.system_dirs, *plan.library_dirs))
        own = (f"{self.root}/", *(f"{folder}/" for folder in plan.include_dirs))
        groups = [
            group
            for group in built.inputs.files
            if f"{group.folder}/".startswith(own) and not f"{group.folder}/".startswith(installed)
        ]
        files = [
            *(source.path for source in plan.sources),
            *built.inputs._replace(files=groups).paths(),
        ]
        folders = [*map(os.path.dirname, files), *plan.include_dirs]
        paths = list(filter(os.path.exists, dict.fromkeys(files + folders)))
        stamps = _stamps(paths)
        self._memo = _Memo(loading.load(plan.name, built), paths, stamps)
        return self._memo.result

    def _plan(self) -> Plan:
        installed = self._layout().include_dirs
        return jit.jit_plan(
            self.name.replace(".", "_"),
            self.get_absolute_paths(self.sources()),
            self.soc,
            self._backend,
            [p for p in self.get_absolute_paths(self.include_paths()) if p not in installed],
            self.cxx_args(),
            self.extra_ldflags(),
            self._toolkit() if self._backend == "ascend" else None,
        )

    @functools.cached_property
    def _backend(self) -> str:
        return jit.jit_backend(self.backend)

    def _layout(self) -> Layout:
        if self._backend == "host":
            return Layout((), (), ())
        return ascend_layout(self.get_cann_path(), frameworks.find_torch_npu())

    def _toolkit(self) -> Toolkit:
        from cannery.machine.toolkits import describe

        return describe(self.get_cann_path())


def _stamps(paths: list[str]) -> list[tuple[int, int]] | None:
    try:
        return [(status.st_ctime_ns, status.st_ino) for status in map(os.stat, paths)]
    except OSError:
        return None
