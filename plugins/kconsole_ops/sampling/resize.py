"""Declares Resize and Upsample."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

import kconsole as kc
from kconsole.kit import UNIT_ROUNDOFF, running_sum_error
from kconsole_ops._shared.tolerances import finite
from kconsole_ops.sampling.resize_variants import TUNABLES, direct, separable
from kconsole_ops.sampling.scaling import (
    ResizeAttrs,
    UpsampleAttrs,
    resize_attrs,
    scaled_axes,
    shrinking_first,
    truncated,
)
from kconsole_ops.sampling.strips import strips

DTYPES = (*kc.FLOATS, "int8", "uint8")


def _shapes(inputs: Mapping[str, kc.Tensor], attrs: object, call: kc.Call[Any]) -> dict[str, kc.Shape]:
    return {"y": tuple(axis.outputs for axis in scaled_axes(call))}


def _interpolate(call: kc.Call[Any], x: kc.Array, *, magnitudes: bool = False) -> kc.Array:
    """Resize one axis after another, in the precision of x. With `magnitudes`, no weight is negative."""
    attrs, axes, y = resize_attrs(call.inputs, call.attrs), scaled_axes(call), x
    if call["y"].size == 0:
        return np.zeros(call["y"].shape)
    outside = np.zeros((), bool)
    for number in shrinking_first({i: (a.length, a.outputs) for i, a in enumerate(axes) if a.changed}):
        taps, along = axes[number].taps(attrs), (-1, *[1] * (x.ndim - number - 1))
        weights = (np.abs(taps.weights) if magnitudes else taps.weights).astype(x.dtype)
        terms = (
            y.take(taps.firsts + t, number, mode="clip") * w.reshape(along) for t, w in enumerate(weights)
        )
        y = functools.reduce(np.add, terms)
        outside = outside | taps.outside.reshape(along)
    return np.where(outside, 0 if magnitudes else np.float32(attrs.extrapolation_value), y)


def _reference(inputs: kc.Arrays, attrs: ResizeAttrs | UpsampleAttrs, call: kc.Call[Any]) -> kc.Arrays:
    """Integers are interpolated in float32. Each step's rounding is defined, since it can decide y."""
    if call["y"].dtype in kc.FLOATS:
        return {"y": _interpolate(call, inputs["x"])}
    x = inputs["x"].astype(np.float32 if _tap_counts(call) else np.float64)
    return {"y": truncated(_interpolate(call, x), call["y"].dtype)}


def _tap_counts(call: kc.Call[Any]) -> list[int]:
    """Return the taps of each axis that is interpolated."""
    attrs = resize_attrs(call.inputs, call.attrs)
    return [axis.tap_count(attrs) for axis in scaled_axes(call) if axis.changed and attrs.mode != "nearest"]


def _tolerance(call: kc.Call[Any], inputs: kc.Arrays) -> dict[str, kc.Tolerance]:
    """Allow a weight's rounding and a sum's on each axis."""
    if not (counts := _tap_counts(call)):
        return {"y": kc.Tolerance()}
    share = sum(min((count + 1) * UNIT_ROUNDOFF, running_sum_error(count).relative) for count in counts)
    sizes = _interpolate(call, np.abs(inputs["x"], dtype=np.float64), magnitudes=True)
    return {"y": kc.Tolerance(ulps=1, absolute=(share + 2 * UNIT_ROUNDOFF) * finite(sizes))}


def _batch_axes(call: kc.Call[Any]) -> list[dict[str, int]]:
    return [{"x": i, "y": i} for i, axis in enumerate(scaled_axes(call)) if not axis.changed]


def _resize_examples(size: int) -> Iterator[kc.Example]:
    corners = {"coordinate_transformation_mode": "align_corners"}
    crop = {"coordinate_transformation_mode": "tf_crop_and_resize", "extrapolation_value": 7}
    yield kc.Example({"x": (1, 2, size, 4)}, {"mode": "linear", "scales": [1, 1, 2, 2]})
    yield kc.Example({"x": (1, 1, 2, size)}, {"scales": [1.5, 2], "axes": [2, 3]})
    yield kc.Example({"x": (1, 5, 4, size)}, {"mode": "linear", **corners}, {"y": (1, 3, 7, size)})
    yield kc.Example({"x": (size, 1, 9, 7)}, {"mode": "cubic", "antialias": 1}, {"y": (size, 1, 4, 3)})
    roi = [0, 0, 0.25, -0.25, 1, 1, 0.75, 1]
    yield kc.Example({"x": (1, size, 3, 4)}, {"mode": "linear", "roi": roi, **crop}, {"y": (1, size, 2, 8)})


def _upsample_examples(size: int) -> Iterator[kc.Example]:
    yield kc.Example({"x": (1, 1, 2, size), "scales": np.array([1, 1, 2, 3.0])})
    yield kc.Example({"x": (1, size, 3, 2), "scales": np.array([1, 1, 1.5, 2])}, {"mode": "linear"})


_COMMON: dict[str, Any] = {
    "outputs": [kc.Port("y", like="x")],
    "shapes": _shapes,
    "reference": _reference,
    "tolerance": _tolerance,
    "batch_axes": _batch_axes,
    "variants": (strips, direct, separable),
    "tunables": TUNABLES,
}
RESIZE = kc.Op(
    name="ai.onnx.Resize",
    inputs=[kc.Port("x", DTYPES)],
    attrs=ResizeAttrs,
    examples=_resize_examples,
    **_COMMON,
)
UPSAMPLE = kc.Op(
    name="ai.onnx.Upsample",
    inputs=[kc.Port("x", (*DTYPES, "int32")), kc.Port("scales", ("float32",), host=True)],
    attrs=UpsampleAttrs,
    examples=_upsample_examples,
    **_COMMON,
)
