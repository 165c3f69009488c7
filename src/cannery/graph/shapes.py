"""Narrow an ONNX model's shapes by the options, alike for both back ends."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from cannery.errors import UsageError
from cannery.graph.options import GraphOptions
from cannery.graph.signature import (
    Dim,
    Gear,
    GearKind,
    Shape,
    Signature,
    TensorSpec,
    format_names,
    format_shape,
)

_RULES = {
    "batch": "only axis 0 of each input may vary, and a gear is one number",
    "image": "an input may vary on two axes or on none, and a gear is (height, width)",
    "dims": "a gear has one number for each varying axis, over all inputs in order",
}


def plan_shapes(declared: Signature, options: GraphOptions) -> Signature:
    """The signature that a model has once `shapes` and the gear options apply."""
    inputs = narrow_inputs(declared, options)
    signature = replace(declared, inputs=inputs)
    for kind, gears in options.gears.items():
        signature = signature.geared(kind, [expand_gear(inputs, kind, gear) for gear in gears])
    return signature


def narrow_inputs(declared: Signature, options: GraphOptions) -> tuple[TensorSpec, ...]:
    """The inputs once `shapes` applies."""
    names = [spec.name for spec in declared.inputs]
    if unknown := [name for name in options.shapes if name not in names]:
        raise UsageError(
            f"shapes names {format_names(unknown)}, but the inputs are {format_names(names)}."
        )
    return tuple(_narrow(spec, options.shapes.get(spec.name)) for spec in declared.inputs)


def expand_gear(inputs: Sequence[TensorSpec], kind: GearKind, lengths: Shape) -> Gear:
    """Every input's shape under a gear, which gives only the lengths that vary."""
    axes = [varying_axes(spec) for spec in inputs]
    moving = [varying for varying in axes if varying]
    fits = {
        "batch": len(lengths) == 1 and all(varying == [0] for varying in moving),
        "image": len(lengths) == 2 and all(len(varying) == 2 for varying in moving),
        "dims": len(lengths) == sum(map(len, moving)),
    }[kind]
    if fits and moving and all(spec.shape is not None for spec in inputs):
        shared = iter(lengths)
        gear = {spec.name: spec.fill(shared if kind == "dims" else lengths) for spec in inputs}
        if all(spec.admits(gear[spec.name]) for spec in inputs):
            return gear
    raise UsageError(
        f"The {kind} gear {format_shape(lengths)} does not fit the inputs "
        f"({'; '.join(map(str, inputs))}): {_RULES[kind]}. Fix the other axes with shapes=."
    )


def varying_axes(spec: TensorSpec) -> list[int]:
    return [index for index, axis in enumerate(spec.shape or ()) if isinstance(axis, Dim)]


def _narrow(spec: TensorSpec, wanted: tuple[int | Dim, ...] | None) -> TensorSpec:
    if wanted is None:
        return spec
    if spec.shape is not None and (
        len(wanted) != len(spec.shape)
        or any(
            isinstance(own, int) and own != new for own, new in zip(spec.shape, wanted, strict=True)
        )
    ):
        raise UsageError(
            f"shapes gives {spec.name!r} {format_shape(wanted)}, "
            f"but the model declares {format_shape(spec.shape)}."
        )
    return replace(spec, shape=wanted)
