"""Checks the shapes and attributes of the convolutions, and works out their axes."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import kconsole as kc
from kconsole.kit import require_shape
from kconsole_ops._shared.sliding import (
    LONGEST_AXIS,
    SlidingAttrs,
    SlidingAxis,
    declared_axes,
    listed,
    output_shape,
    sliding_axes,
    spatial_shape,
)


@dataclass(frozen=True)
class ConvAttrs(SlidingAttrs):
    group: int = 1

    def __post_init__(self) -> None:
        if self.group < 1:
            raise kc.Invalid("attrs.group", f"must be at least 1, not {self.group}")


@dataclass(frozen=True)
class TransposeAttrs(ConvAttrs):
    output_padding: tuple[int, ...] = ()
    output_shape: tuple[int, ...] = ()


def _check_kernel(x: kc.Tensor, w: kc.Tensor, attrs: ConvAttrs) -> None:
    spatial_shape(x)
    if len(w.shape) != len(x.shape):
        raise kc.Invalid("inputs.w.shape", f"must have the {len(x.shape)} axes of x, not {len(w.shape)}")
    if 0 in w.shape[2:]:
        raise kc.Invalid("inputs.w.shape", f"the kernel {list(w.shape[2:])} has no taps")
    if attrs.kernel_shape not in ((), w.shape[2:]):
        raise kc.Invalid(
            "attrs.kernel_shape", f"is {list(attrs.kernel_shape)}, but w has {list(w.shape[2:])}"
        )
    if w.shape[0] % attrs.group:
        raise kc.Invalid("attrs.group", f"{attrs.group} does not divide the first extent of w, {w.shape[0]}")


def conv_shapes(inputs: Mapping[str, kc.Tensor], attrs: ConvAttrs) -> dict[str, kc.Shape]:
    x, w = inputs["x"], inputs["w"]
    _check_kernel(x, w, attrs)
    if w.shape[1] * attrs.group != x.shape[1]:
        message = f"takes {w.shape[1]} channels in each of {attrs.group} group(s), but x has {x.shape[1]}"
        raise kc.Invalid("inputs.w.shape", message)
    require_shape(inputs, "bias", w.shape[:1])
    y = (x.shape[0], w.shape[0], *output_shape(sliding_axes(attrs, x.shape[2:], w.shape[2:])))
    require_shape(inputs, "zResidual", y)
    return {"y": y}


def transposed_axes(attrs: TransposeAttrs, lengths: kc.Shape, kernel: kc.Shape) -> tuple[SlidingAxis, ...]:
    """Return the axes of the convolution that is transposed: they slide over y, with a window for each x.

    `output_shape` overrides the pads. What it asks for beyond the whole result lies at the end.
    """
    rank = len(lengths)
    extras = listed("output_padding", attrs.output_padding, rank, 0)
    wanted = attrs.output_shape[2:] if len(attrs.output_shape) == rank + 2 else attrs.output_shape
    listed("output_shape", wanted, rank, 0)
    axes = []
    for i, axis in enumerate(declared_axes(attrs, lengths, kernel)):
        whole = (axis.length - 1) * axis.stride + axis.span + extras[i]
        before, extent = axis.before, whole - axis.before - axis.after
        if wanted or attrs.auto_pad.startswith("SAME"):
            extent = wanted[i] if wanted else min(axis.length * axis.stride, max(whole, 0))
            before = (max(whole - extent, 0) + (attrs.auto_pad != "SAME_UPPER")) // 2
        if extent < 0 < axis.length:
            raise kc.Invalid("attrs.pads", f"they crop more than the {whole} results on spatial axis {i}")
        if whole > LONGEST_AXIS:
            raise kc.Invalid("attrs.strides", f"spatial axis {i} of the result is longer than 2^30")
        axes.append(replace(axis, length=max(extent, 0), outputs=axis.length, before=before))
    return tuple(axes)


def transpose_shapes(inputs: Mapping[str, kc.Tensor], attrs: TransposeAttrs) -> dict[str, kc.Shape]:
    x, w = inputs["x"], inputs["w"]
    _check_kernel(x, w, attrs)
    if w.shape[0] != x.shape[1]:
        raise kc.Invalid("inputs.w.shape", f"takes {w.shape[0]} channels, but x has {x.shape[1]}")
    filters = w.shape[1] * attrs.group
    require_shape(inputs, "bias", (filters,))
    return {"y": (x.shape[0], filters, *(a.length for a in transposed_axes(attrs, x.shape[2:], w.shape[2:])))}


def image_axis(call: kc.Call[Any]) -> list[dict[str, int]]:
    """Return the batch axis, which the weights and what goes with them lack."""
    ports = {*call.inputs, *call.outputs} & {"x", "y", "zResidual", "offset", "mask"}
    return [dict.fromkeys(ports, 0)]
