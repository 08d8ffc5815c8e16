"""Declares Resize and Upsample."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

import kconsole as kc
from kconsole._kit.rounding import UNIT_ROUNDOFF, running_sum_error
from kconsole_ops.sampling.resize_variants import NEARLY_WHOLE, TUNABLES, direct, separable
from kconsole_ops.sampling.scaling import ResizeAttrs, UpsampleAttrs, resize_attrs, scaled_axes

DTYPES = (*kc.FLOATS, "int8", "uint8")


def _shapes(inputs: Mapping[str, kc.Tensor], attrs: object, call: kc.Call[Any]) -> dict[str, kc.Shape]:
    return {"y": tuple(axis.outputs for axis in scaled_axes(call))}


def _interpolate(call: kc.Call[Any], x: kc.Array, *, magnitudes: bool = False) -> kc.Array:
    """Resize one axis after another. With `magnitudes`, sum the sizes of the terms instead."""
    attrs, y = resize_attrs(call.inputs, call.attrs), x.astype(np.float64)
    if call["y"].size == 0:
        return np.zeros(call["y"].shape)
    outside = np.zeros((), bool)
    for number, axis in sorted(enumerate(scaled_axes(call)), key=lambda pair: pair[1].scale):
        if axis.changed:
            taps, along = axis.taps(attrs), (-1, *[1] * (x.ndim - number - 1))
            weights = np.abs(taps.weights) if magnitudes else taps.weights
            terms = (y.take(taps.firsts + t, number, mode="clip") * w.reshape(along) for t, w in enumerate(weights))
            y = sum(terms, next(terms))
            outside = outside | taps.outside.reshape(along)
    return np.where(outside, 0 if magnitudes else np.float32(attrs.extrapolation_value), y)


def _whole(values: kc.Array, dtype: str) -> kc.Array:
    """Round toward zero and saturate."""
    values, limits = np.nan_to_num(values), np.iinfo(dtype)
    return np.asarray(np.clip(np.trunc(values + np.copysign(NEARLY_WHOLE, values)), limits.min, limits.max))


def _reference(inputs: kc.Arrays, attrs: object, call: kc.Call[Any]) -> kc.Arrays:
    y, dtype = _interpolate(call, inputs["x"]), call["y"].dtype
    return {"y": y if dtype in kc.FLOATS else _whole(y, dtype).astype(np.int64)}


def _tolerance(call: kc.Call[Any], inputs: kc.Arrays) -> dict[str, kc.Tolerance]:
    """Allow a weight's rounding and a sum's on each axis. An integer may differ where that decides it."""
    attrs, x, dtype = resize_attrs(call.inputs, call.attrs), inputs["x"].astype(np.float64), call["y"].dtype
    counts = [axis.tap_count(attrs) for axis in scaled_axes(call) if axis.changed]
    if attrs.mode == "nearest" or not counts:
        return {"y": kc.Tolerance()}
    share = sum(min((count + 1) * UNIT_ROUNDOFF, running_sum_error(count).relative) for count in counts)
    error = (share + 2 * UNIT_ROUNDOFF) * np.nan_to_num(_interpolate(call, np.abs(x), magnitudes=True), posinf=0)
    if dtype in kc.FLOATS:
        return {"y": kc.Tolerance(ulps=1, absolute=error)}
    y = _interpolate(call, x)
    return {"y": kc.Tolerance(absolute=_whole(y + error, dtype) - _whole(y - error, dtype), integers=True)}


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
    yield kc.Example({"x": (1, size, 3, 4)}, {"mode": "linear", "roi": roi, **crop}, {"y": (1, size, 2, 4)})


def _upsample_examples(size: int) -> Iterator[kc.Example]:
    yield kc.Example({"x": (1, 1, 2, size), "scales": np.array([1, 1, 2, 3.0])})
    yield kc.Example({"x": (1, size, 3, 2), "scales": np.array([1, 1, 1.5, 2])}, {"mode": "linear"})


_COMMON: dict[str, Any] = {
    "outputs": [kc.Port("y", like="x")],
    "shapes": _shapes,
    "reference": _reference,
    "tolerance": _tolerance,
    "batch_axes": _batch_axes,
    "variants": (direct, separable),
    "tunables": TUNABLES,
}
RESIZE = kc.Op(
    name="ai.onnx.Resize", inputs=[kc.Port("x", DTYPES)], attrs=ResizeAttrs, examples=_resize_examples, **_COMMON
)
UPSAMPLE = kc.Op(
    name="ai.onnx.Upsample",
    inputs=[kc.Port("x", (*DTYPES, "int32")), kc.Port("scales", ("float32",), host=True)],
    attrs=UpsampleAttrs,
    examples=_upsample_examples,
    **_COMMON,
)
