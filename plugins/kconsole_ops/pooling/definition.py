"""Defines what the pools compute: attributes, shapes, references and tolerances."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

import kconsole as kc
from kconsole.kit import UNIT_ROUNDOFF, running_sum_error
from kconsole_ops._shared.sliding import (
    SlidingAttrs,
    SlidingAxis,
    listed,
    output_shape,
    sliding_axes,
    sliding_view,
    spatial_shape,
)

MOST_LANES = 256
"""Every device lets this many invocations share a window."""


@dataclass(frozen=True)
class PoolAttrs(SlidingAttrs):
    ceil_mode: bool = False


@dataclass(frozen=True)
class MaxAttrs(PoolAttrs):
    storage_order: Literal[0, 1] = 0


@dataclass(frozen=True)
class AverageAttrs(PoolAttrs):
    count_include_pad: bool = False


@dataclass(frozen=True)
class NormAttrs:
    p: int | float = 2

    def __post_init__(self) -> None:
        if not 0 < self.p < math.inf:
            raise kc.Invalid("attrs.p", f"must be a finite number above 0, not {self.p}")


@dataclass(frozen=True)
class LpAttrs(PoolAttrs, NormAttrs):
    pass


def axes_of(shape: kc.Shape, attrs: object) -> tuple[SlidingAxis, ...]:
    """Return a pool's axes for an x of that shape. A global pool has one, and one window over all of it."""
    if not isinstance(attrs, PoolAttrs):
        length = math.prod(shape[2:])
        return (SlidingAxis(length, 1, length),)
    kernel = listed("kernel_shape", attrs.kernel_shape, len(shape) - 2, 1, required=True)
    return sliding_axes(attrs, shape[2:], kernel, ceil_mode=attrs.ceil_mode)


def window_size(call: kc.Call[Any]) -> int:
    return math.prod(axis.taps for axis in axes_of(call["x"].shape, call.attrs))


def shapes(inputs: Mapping[str, kc.Tensor], attrs: object) -> dict[str, kc.Shape]:
    x = inputs["x"]
    if not isinstance(attrs, PoolAttrs):
        if len(x.shape) < 2:
            raise kc.Invalid("inputs.x.shape", f"must have a batch and channels, not {len(x.shape)} axes")
        return {"y": (*x.shape[:2], *[1] * (len(x.shape) - 2))}
    spatial_shape(x)
    y = (*x.shape[:2], *output_shape(axes_of(x.shape, attrs)))
    return {"y": y, "indices": y} if isinstance(attrs, MaxAttrs) else {"y": y}


def batch_axes(call: kc.Call[Any]) -> list[int]:
    """Return the batch and the channels, unless indices count through them."""
    return [] if "indices" in call.outputs else [0, 1]


def _windows(x: kc.Array, attrs: object, fill: float = 0) -> tuple[kc.Array, tuple[int, ...]]:
    """Return every window, and the axes of their taps."""
    rank = x.ndim - 2
    if isinstance(attrs, PoolAttrs):
        windows = sliding_view(x, axes_of(x.shape, attrs), fill)
    else:
        windows = x.reshape(*x.shape[:2], *[1] * rank, *x.shape[2:])
    return windows, tuple(range(x.ndim, x.ndim + rank))


def global_maximum(inputs: kc.Arrays, attrs: None) -> kc.Arrays:
    return {"y": np.max(*_windows(inputs["x"], attrs), initial=-np.inf)}


def global_mean(inputs: kc.Arrays, attrs: None) -> kc.Arrays:
    return {"y": np.sum(*_windows(inputs["x"], attrs)) / math.prod(inputs["x"].shape[2:])}


def maximum(inputs: kc.Arrays, attrs: MaxAttrs, call: kc.Call[MaxAttrs]) -> kc.Arrays:
    """NaN is the maximum, the first of equals wins, and a window of padding alone gives 0 at index 0."""
    x = inputs["x"].astype(np.float64, copy=False)
    windows, taps = _windows(x, attrs, -np.inf)
    inside, _ = _windows(np.ones((1, 1, *x.shape[2:]), bool), attrs)
    largest, filled = windows.max(taps, keepdims=True), inside.any(taps)
    y = np.where(filled, largest.squeeze(taps), 0)
    if "indices" not in call.outputs:
        return {"y": y}
    winners = ((windows == largest) | np.isnan(windows)) & inside
    first = winners.reshape(*y.shape, window_size(call)).argmax(-1)
    plane = math.prod(x.shape[2:])
    numbers = np.arange(plane).reshape((1, 1, *x.shape[2:]), order="F" if attrs.storage_order else "C")
    outputs = np.indices(y.shape[2:], sparse=True)
    within = _windows(numbers, attrs)[0][0, 0, *outputs, *np.unravel_index(first, attrs.kernel_shape)]
    planes = np.arange(math.prod(x.shape[:2])).reshape(*x.shape[:2], *[1] * len(taps))
    return {"y": y, "indices": np.where(filled, planes * plane + within, 0)}


def mean(inputs: kc.Arrays, attrs: AverageAttrs) -> kc.Arrays:
    """What `ceil_mode` adds past the pads never counts. A window of padding alone gives 0."""
    count = np.ones(())
    for axis in axes_of(inputs["x"].shape, attrs):
        at = np.add.outer(np.arange(axis.outputs) * axis.stride, np.arange(axis.taps) * axis.dilation)
        end = axis.before + axis.length
        counted = at < end + axis.after if attrs.count_include_pad else (at >= axis.before) & (at < end)
        count = np.multiply.outer(count, counted.sum(1))
    return {"y": np.sum(*_windows(inputs["x"], attrs)) / np.maximum(count, 1)}


def norm(inputs: kc.Arrays, attrs: NormAttrs) -> kc.Arrays:
    """The largest magnitude is taken out first, or a high power would leave even float64."""
    windows, taps = _windows(np.abs(inputs["x"]), attrs)
    largest = windows.max(taps, keepdims=True, initial=0)
    scale = np.where(np.isfinite(largest) & (largest > 0), largest, 1)
    return {"y": ((windows / scale) ** attrs.p).sum(taps) ** (1 / attrs.p) * scale.squeeze(taps)}


def longest_chain(taps: int) -> int:
    """Return the most terms that one running sum may have, as the tolerance assumes."""
    return min(taps, max(1024, kc.ceil_div(taps, MOST_LANES)))


def mean_tolerance(
    reference: Callable[[kc.Arrays, Any], kc.Arrays],
) -> Callable[[kc.Call[Any], kc.Arrays], dict[str, kc.Tolerance]]:
    """Make a `tolerance` that allows the error of the longest running sum, and of a division."""

    def tolerance(call: kc.Call[Any], inputs: kc.Arrays) -> dict[str, kc.Tolerance]:
        error = running_sum_error(longest_chain(window_size(call)))
        sizes = np.nan_to_num(reference({"x": np.abs(inputs["x"], dtype=float)}, call.attrs)["y"], posinf=0)
        relative = error.of_total + 8 * UNIT_ROUNDOFF
        return {"y": kc.Tolerance(ulps=1, relative=relative, absolute=error.of_terms * sizes)}

    return tolerance


def norm_tolerance(call: kc.Call[NormAttrs], inputs: kc.Arrays) -> dict[str, kc.Tolerance]:
    """A root divides the sum's relative error by p. WGSL's `pow` loses a few units for each power of 2."""
    taps, p = window_size(call), call.attrs.p
    powers = 10 if p in (1, 2) else 32 + 8 * math.log2(max(taps, 1)) / min(p, 1)
    relative = running_sum_error(longest_chain(taps)).relative / p + powers * UNIT_ROUNDOFF
    return {"y": kc.Tolerance(ulps=1, relative=relative)}


def equal(call: kc.Call[Any], inputs: kc.Arrays) -> dict[str, kc.Tolerance]:
    """A maximum is one of the elements."""
    return {"y": kc.Tolerance()}
