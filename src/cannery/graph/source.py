"""A model as the caller gave it, identified by its contents and its weights files'."""

from __future__ import annotations

import os
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Protocol

from cannery import cache
from cannery.errors import UsageError
from cannery.graph import fingerprints
from cannery.graph.errors import ModelError
from cannery.graph.fingerprints import Contents, Stamp
from cannery.graph.outline import Outline, read_outline
from cannery.native import om

_LFS_POINTER = b"version https://git-lfs"
_AIR_WEIGHTS = "air_weight"  # where GE puts the weights of a graph too large for one file


class ModelProto(Protocol):
    def SerializeToString(self) -> bytes: ...


Model = str | os.PathLike[str] | bytes | bytearray | memoryview | ModelProto


@dataclass(frozen=True)
class Source:
    """`model` is the file, or the bytes of an ONNX model. `outline` is known for ONNX only."""

    kind: Literal["onnx", "air", "om"]
    model: Path | bytes
    folder: Path
    digest: str
    stamps: Mapping[Path, Stamp]
    outline: Outline | None = None

    def __str__(self) -> str:
        return _label(self.model)

    @property
    def size(self) -> int:
        in_memory = len(self.model) if isinstance(self.model, bytes) else 0
        return in_memory + sum(path.stat().st_size for path in self.stamps)

    def contents(self) -> AbstractContextManager[Contents]:
        model = self.model
        return nullcontext(model) if isinstance(model, bytes) else fingerprints.mapped(model)

    def check_unchanged(self) -> None:
        """Call after reading the files again, so that `digest` never labels other contents."""
        for path, stamp in self.stamps.items():
            if not path.exists() or fingerprints.stamp(path) != stamp:
                raise ModelError(f"{path} changed while it was being loaded. Add the graph again.")


def open_source(model: Model) -> Source:
    """Identify a model. For one in memory, weights files are relative to the working folder."""
    given = _path_or_bytes(model)
    try:
        return _open_bytes(given) if isinstance(given, bytes) else _open_file(given)
    except OSError as error:
        raise ModelError(
            f"Cannot read {error.filename or _label(given)}: {error.strerror}."
        ) from error
    except ValueError as error:
        raise ModelError(
            f"Cannot read {_label(given)} as ONNX: {error}. A graph is an ONNX model, "
            "or the path of a .air or .om file."
        ) from error


def _label(model: Path | bytes) -> str:
    return "the model in memory" if isinstance(model, bytes) else str(model)


def _path_or_bytes(model: Model) -> Path | bytes:
    if isinstance(model, str | os.PathLike):
        # Not resolved: model hubs link files into a folder, and the weights lie beside the link.
        return Path(model).expanduser().absolute()
    if isinstance(model, bytes | bytearray | memoryview):
        return bytes(model)
    if not hasattr(model, "SerializeToString"):
        raise UsageError(
            f"A model is a path, bytes or an onnx.ModelProto, not {type(model).__name__}."
        )
    try:
        return model.SerializeToString()
    except Exception as error:  # the type differs between protobuf's implementations
        raise ModelError(
            f"Cannot serialise the model ({error}). Save one of over 2 GiB with external weights, "
            "and pass its path."
        ) from error


def _open_bytes(data: bytes) -> Source:
    return _onnx(data, Path.cwd(), fingerprints.sha256(data), read_outline(data), {})


def _open_file(path: Path) -> Source:
    if path.exists() and not path.is_file():
        raise ModelError(f"{path} is not a file. Give the model's own path.")
    stamps = {path: fingerprints.stamp(path)}
    with path.open("rb") as file:
        head = file.read(len(_LFS_POINTER))
    if head == _LFS_POINTER:
        raise ModelError(f"{path} is only a Git LFS pointer. Fetch the model with: git lfs pull")
    suffix = path.suffix.lower()
    if head.startswith(om.MAGIC) or suffix in (".om", ".om2"):
        return Source("om", path, path.parent, fingerprints.digest(path), stamps)
    if suffix == ".air":
        weights = sorted(filter(Path.is_file, (path.parent / _AIR_WEIGHTS).rglob("*")))
        digest = _with_weights(fingerprints.digest(path), weights, stamps)
        return Source("air", path, path.parent, digest, stamps)
    digest, outline = fingerprints.remembered(path, _digest_and_outline)
    return _onnx(path, path.parent, digest, Outline.from_json(outline), stamps)


def _digest_and_outline(data: Contents) -> tuple[str, dict[str, Any]]:
    outline = read_outline(data)  # first, so that a large file of another kind is refused at once
    return fingerprints.sha256(data), outline.to_json()


def _onnx(
    model: Path | bytes, folder: Path, digest: str, outline: Outline, stamps: dict[Path, Stamp]
) -> Source:
    for name in outline.weights:
        if os.path.isabs(name) or ".." in Path(name).parts:
            raise ModelError(
                f"{_label(model)} names the weights file {name!r}, outside its folder."
            )
        if not (folder / name).is_file():
            raise ModelError(
                f"{_label(model)} keeps weights in {folder / name}, which is missing. They must "
                "lie beside the model's file, or in the working folder for a model in memory."
            )
    digest = _with_weights(digest, [folder / name for name in outline.weights], stamps)
    return Source("onnx", model, folder, digest, stamps, outline)


def _with_weights(digest: str, weights: list[Path], stamps: dict[Path, Stamp]) -> str:
    """Extend a model's digest, and its `stamps`, to its weights files."""
    stamps.update((path, fingerprints.stamp(path)) for path in weights)
    return cache.key(digest, [(path.name, fingerprints.digest(path)) for path in weights])
