"""Works out which elements of an axis go into each result of Resize and Upsample, and their weights."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, Literal

import numpy as np

import kconsole as kc
from kconsole.kit import checked_axis
from kconsole_ops.sampling.filters import RADII, filter_weights

LONGEST_AXIS = 2**30
NEARLY_WHOLE = 2.0**-12
"""An integer result this near to the next whole number counts as that, or rounding would dim a flat image."""
_ROUNDINGS: dict[str, Callable[[kc.Array], kc.Array]] = {
    "round_prefer_floor": lambda at: np.ceil(at - 0.5),
    "round_prefer_ceil": lambda at: np.floor(at + 0.5),
    "floor": np.floor,
    "ceil": np.ceil,
}


@dataclass(frozen=True)
class ResizeAttrs:
    mode: Literal["nearest", "linear", "cubic"] = "nearest"
    coordinate_transformation_mode: Literal[
        "half_pixel",
        "half_pixel_symmetric",
        "pytorch_half_pixel",
        "align_corners",
        "asymmetric",
        "tf_half_pixel_for_nn",
        "tf_crop_and_resize",
    ] = "half_pixel"
    nearest_mode: Literal["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"] = "round_prefer_floor"
    scales: tuple[float, ...] = ()
    roi: tuple[float, ...] = ()
    axes: tuple[int, ...] = ()
    antialias: bool = False
    cubic_coeff_a: float = -0.75
    exclude_outside: bool = False
    extrapolation_value: float = 0.0
    keep_aspect_ratio_policy: Literal["stretch"] = "stretch"


@dataclass(frozen=True)
class UpsampleAttrs:
    mode: Literal["nearest", "linear"] = "nearest"


@dataclass(frozen=True)
class Taps:
    """Tap t of output o is the element `firsts[o] + t`, or the nearest one of the axis."""

    firsts: kc.Array
    weights: kc.Array
    """These are [taps, outputs]."""
    outside: kc.Array
    """These outputs take the extrapolation value."""


@dataclass(frozen=True)
class ScaledAxis:
    length: int
    outputs: int
    scale: Fraction
    start: Fraction = Fraction(0)
    end: Fraction = Fraction(1)
    """A crop runs between these shares of the axis."""

    @property
    def changed(self) -> bool:
        return self != ScaledAxis(self.length, self.length, Fraction(1))

    def _line(self, mode: str) -> tuple[Fraction, Fraction]:
        """Return the coordinate in x of output 0, and the step to the next."""
        half, step, last, steps = Fraction(1, 2), 1 / self.scale, self.length - 1, self.outputs - 1
        if mode in ("align_corners", "tf_crop_and_resize") and steps:
            return self.start * last, (self.end - self.start) * last / steps
        origins = {
            "half_pixel": half * step - half,
            "half_pixel_symmetric": half * (last - steps * step),
            "pytorch_half_pixel": half * step - half if steps else Fraction(0),
            "tf_half_pixel_for_nn": half * step,
            "tf_crop_and_resize": half * (self.start + self.end) * last,
        }
        return origins.get(mode, Fraction(0)), step

    def step(self, attrs: ResizeAttrs) -> Fraction:
        """Return how far apart neighbouring outputs lie in x."""
        return self._line(attrs.coordinate_transformation_mode)[1]

    def coordinates(self, mode: str, count: int) -> kc.Array:
        """Return the first outputs' coordinates in x. Only the last division rounds, so ties are exact."""
        origin, step = self._line(mode)
        common = math.lcm(origin.denominator, step.denominator)
        return (np.arange(count) * float(step * common) + float(origin * common)) / float(common)

    def _stretch(self, attrs: ResizeAttrs) -> Fraction:
        return max(1 / self.scale, Fraction(1)) if attrs.antialias else Fraction(1)

    def tap_count(self, attrs: ResizeAttrs) -> int:
        return 1 if attrs.mode == "nearest" else math.ceil(2 * RADII[attrs.mode] * self._stretch(attrs))

    def taps(self, attrs: ResizeAttrs, count: int | None = None) -> Taps:
        """Return the taps of all outputs, or of the first `count`."""
        at = self.coordinates(attrs.coordinate_transformation_mode, count or self.outputs)
        cropped = attrs.coordinate_transformation_mode == "tf_crop_and_resize"
        outside = ((at < 0) | (at > self.length - 1)) & cropped
        at = np.where(outside, 0, at)
        if attrs.mode == "nearest":
            return Taps(_ROUNDINGS[attrs.nearest_mode](at).astype(np.int64), np.ones((1, len(at))), outside)
        stretch = float(self._stretch(attrs))
        firsts = np.floor(at - RADII[attrs.mode] * stretch).astype(np.int64) + 1
        places = firsts + np.arange(self.tap_count(attrs))[:, None]
        weights = filter_weights(attrs.mode, (places - at) / stretch, float(np.float32(attrs.cubic_coeff_a)))
        if attrs.exclude_outside:
            weights = weights * ((places >= 0) & (places < self.length))
        totals = weights.sum(0)
        return Taps(firsts, weights / np.where(totals == 0, 1, totals), outside)


def shrinking_first(extents: Mapping[int, tuple[int, int]]) -> list[int]:
    """Return the order in which axes are resized, given the extent of each before and after."""
    return sorted(extents, key=lambda axis: extents[axis][1] / extents[axis][0])


def truncated(values: kc.Array, dtype: str) -> kc.Array:
    """Round toward zero and saturate. NaN is 0."""
    values, limits = np.nan_to_num(values), np.iinfo(dtype)
    whole = np.trunc(values + np.sign(values) * NEARLY_WHOLE, dtype=np.float64)
    return np.asarray(np.clip(whole, limits.min, limits.max), np.int64)


def _fractions(values: Sequence[float], count: int, field: str, least: float) -> list[Fraction]:
    """Return each float32 as the simple fraction that it was rounded from, as 3/5 for 0.6, or as it is."""
    if len(values) != count:
        raise kc.Invalid(field, f"must have {count} values, not {len(values)}")
    if not all(least <= value <= LONGEST_AXIS for value in values):
        raise kc.Invalid(field, f"each must be from {least:.3g} to 2^30, unlike {list(values)}")
    exact = [Fraction(float(np.float32(value))) for value in values]
    simple = [value.limit_denominator(4096) for value in exact]
    return [s if np.float32(s) == np.float32(e) else e for s, e in zip(simple, exact, strict=True)]


def resize_attrs(inputs: Mapping[str, kc.Tensor], attrs: ResizeAttrs | UpsampleAttrs) -> ResizeAttrs:
    """Return Resize's attributes, or those that make it an Upsample."""
    if isinstance(attrs, ResizeAttrs):
        return attrs
    scales, rank = tuple(map(float, inputs["scales"].values or ())), len(inputs["x"].shape)
    _fractions(scales, rank, "inputs.scales", 1 / LONGEST_AXIS)
    return ResizeAttrs(attrs.mode, "asymmetric", "floor", scales)


def scaled_axes(call: kc.Call[Any]) -> list[ScaledAxis]:
    """Return every axis of x. Without scales, the shape that the case gives y sets them."""
    attrs, shape = resize_attrs(call.inputs, call.attrs), call["x"].shape
    named = [checked_axis(axis, len(shape), "attrs.axes") for axis in attrs.axes] or list(range(len(shape)))
    if len(set(named)) < len(named):
        raise kc.Invalid("attrs.axes", f"{list(attrs.axes)} names an axis twice")
    if attrs.scales or not shape:
        scales = _fractions(attrs.scales, len(named), "attrs.scales", 1 / LONGEST_AXIS)
        extents = [math.floor(shape[axis] * scale) for axis, scale in zip(named, scales, strict=True)]
    else:
        given = call["y"].shape
        if len(given) != len(shape):
            raise kc.Invalid("outputs.y.shape", f"must have the {len(shape)} axes of x, not {len(given)}")
        extents = [given[axis] for axis in named]
        if any(extent and not shape[axis] for axis, extent in zip(named, extents, strict=True)):
            raise kc.Invalid("outputs.y.shape", "an axis that is empty in x must stay empty")
        scales = [Fraction(n or 1, shape[axis] or 1) for axis, n in zip(named, extents, strict=True)]
    roi = [Fraction(0)] * len(named) + [Fraction(1)] * len(named)
    if attrs.roi and attrs.coordinate_transformation_mode == "tf_crop_and_resize":
        roi = _fractions(attrs.roi, len(roi), "attrs.roi", -LONGEST_AXIS)
    axes = [ScaledAxis(length, length, Fraction(1)) for length in shape]
    for i, axis in enumerate(named):
        axes[axis] = ScaledAxis(shape[axis], extents[i], scales[i], roi[i], roi[len(named) + i])
    return axes
