"""Computes the reductions in NumPy. Each takes x and the axes, and keeps those axes with an extent of 1."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TypeAlias

import numpy as np

import kconsole as kc
from kconsole_ops.reduction.axes import ArgAttrs, Attrs

Axes: TypeAlias = tuple[int, ...]
Reduce: TypeAlias = Callable[[kc.Array, Axes], kc.Array]
Reference: TypeAlias = Callable[[kc.Arrays, Attrs], kc.Arrays]


def total(x: kc.Array, axes: Axes) -> kc.Array:
    """Return the sum."""
    return np.asarray(np.sum(x, axes, keepdims=True))


def mean(x: kc.Array, axes: Axes) -> kc.Array:
    """Return the mean, rounded toward zero for integers. That of nothing is NaN, or the integer 0."""
    sums, count = total(x, axes), math.prod(x.shape[axis] for axis in axes)
    return sums / count if x.dtype.kind == "f" else np.sign(sums) * (np.abs(sums) // max(count, 1))


def largest(x: kc.Array, axes: Axes) -> kc.Array:
    """Return the maximum, in floats so that it can be minus infinity. They hold every 32-bit integer."""
    return np.asarray(np.max(x.astype(np.float64, copy=False), axes, keepdims=True, initial=-np.inf))


def smallest(x: kc.Array, axes: Axes) -> kc.Array:
    """Return the minimum, in floats so that it can be infinity."""
    return np.asarray(np.min(x.astype(np.float64, copy=False), axes, keepdims=True, initial=np.inf))


def product(x: kc.Array, axes: Axes) -> kc.Array:
    """Return the product."""
    return np.asarray(np.prod(x, axes, keepdims=True))


def l1(x: kc.Array, axes: Axes) -> kc.Array:
    """Return the sum of the magnitudes."""
    return total(np.abs(x), axes)


def sum_square(x: kc.Array, axes: Axes) -> kc.Array:
    """Return the sum of the squares."""
    return total(np.square(x), axes)


def l2(x: kc.Array, axes: Axes) -> kc.Array:
    """Return the L2 norm. For integers it is the whole root of the sum of squares modulo 2^64."""
    if x.dtype.kind == "f":
        return np.asarray(np.sqrt(sum_square(x, axes)))
    squares = sum_square(np.abs(x).astype(np.uint64), axes)
    return np.asarray(np.frompyfunc(math.isqrt, 1, 1)(squares), np.int64)


def log_sum(x: kc.Array, axes: Axes) -> kc.Array:
    """Return the logarithm of the sum."""
    return np.asarray(np.log(total(x, axes)))


def log_sum_exp(x: kc.Array, axes: Axes) -> kc.Array:
    """Return the logarithm of the sum of the exponentials. For int32 it is rounded toward zero."""
    shift = np.nan_to_num(largest(x, axes), posinf=0, neginf=0)
    if x.dtype.kind == "f":
        return np.asarray(shift + log_sum(np.exp(x - shift), axes))
    # Added to the maximum's power of 1, the others would be lost or not by the order of the sum.
    others = total(x == shift, axes) - 1 + total(np.where(x == shift, 0, np.exp(x - shift)), axes)
    return np.asarray(np.minimum(np.trunc(shift + np.log1p(others)), np.iinfo(np.int32).max))


def of_values(reduce: Reduce) -> Reference:
    """Make the reference of a Reduce op."""

    def reference(inputs: kc.Arrays, attrs: Attrs) -> kc.Arrays:
        axes = attrs.reduced(inputs["x"].ndim)
        y = np.asarray(reduce(inputs["x"], axes))
        return {"y": y if attrs.keepdims else np.squeeze(y, axes)}

    return reference


def of_positions(find: Callable[..., kc.Array]) -> Reference:
    """Make the reference of ArgMax or ArgMin, from the NumPy function that finds the first index."""

    def reference(inputs: kc.Arrays, attrs: Attrs) -> kc.Arrays:
        x = inputs["x"]
        (axis,) = attrs.reduced(x.ndim)
        if isinstance(attrs, ArgAttrs) and attrs.select_last_index:
            return {"y": x.shape[axis] - 1 - find(np.flip(x, axis), axis, keepdims=attrs.keepdims)}
        return {"y": find(x, axis, keepdims=attrs.keepdims)}

    return reference
