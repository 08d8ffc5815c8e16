"""Bounds the error of each float reduction. Each bound has the signature of a function in `references`."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

import kconsole as kc
from kconsole.kit import SMALLEST_NORMAL, UNIT_ROUNDOFF, pairwise_sum_error
from kconsole_ops.reduction import references
from kconsole_ops.reduction.axes import Attrs
from kconsole_ops.reduction.references import Axes, Reduce

LOG_ERROR = 2.0**-21
"""WGSL allows `log` this error near 1. Elsewhere it allows 3 ULP."""


def _count(x: kc.Array, axes: Axes) -> int:
    return max(math.prod(x.shape[axis] for axis in axes), 1)


def _same_sign(x: kc.Array, axes: Axes) -> float:
    """Return the relative error of a sum without cancellation."""
    return pairwise_sum_error(_count(x, axes)).relative


def total(x: kc.Array, axes: Axes) -> kc.Array:
    """Allow the worst case of a tree of additions, plus the likely error of a chain of them."""
    error = pairwise_sum_error(_count(x, axes))
    running = np.abs(references.total(x, axes)) + references.l2(x, axes)
    return np.asarray(error.of_terms * references.l1(x, axes) + error.of_total * running)


def mean(x: kc.Array, axes: Axes) -> kc.Array:
    """Allow the error of the sum, divided by the count."""
    return total(x, axes) / _count(x, axes)


def l1(x: kc.Array, axes: Axes) -> kc.Array:
    """Allow the error of a sum without cancellation."""
    return _same_sign(x, axes) * references.l1(x, axes)


def sum_square(x: kc.Array, axes: Axes) -> kc.Array:
    """Allow the error of a sum without cancellation, in which each square may be flushed to zero."""
    return _same_sign(x, axes) * references.sum_square(x, axes) + _count(x, axes) * SMALLEST_NORMAL


def l2(x: kc.Array, axes: Axes) -> kc.Array:
    """A root halves a relative error."""
    return _same_sign(x, axes) / 2 * references.l2(x, axes)


def log_sum(x: kc.Array, axes: Axes) -> kc.Array:
    """A logarithm makes a relative error an absolute one."""
    return np.asarray(total(x, axes) / np.abs(references.total(x, axes)) + LOG_ERROR)


def log_sum_exp(x: kc.Array, axes: Axes) -> kc.Array:
    """Each level of the sum also rescales by an `exp`, and the logarithm is at most that of the count."""
    count = _count(x, axes)
    rescaling = 6 * (pairwise_sum_error(count).of_terms + UNIT_ROUNDOFF * math.log(count))
    error = _same_sign(x, axes) + rescaling + LOG_ERROR
    return np.full([1 if axis in axes else n for axis, n in enumerate(x.shape)], error)


def product(x: kc.Array, axes: Axes) -> kc.Array:
    """Allow one rounding for each factor that is not a power of two, in any order."""
    roundings = references.total(np.abs(np.frexp(x)[0]) != 0.5, axes)
    return np.asarray(np.abs(references.product(x, axes)) * np.expm1(UNIT_ROUNDOFF * roundings))


def within(
    bound: Reduce | None, ulps: float
) -> Callable[[kc.Call[Attrs], kc.Arrays], dict[str, kc.Tolerance]]:
    """Make a `tolerance` of the bound, plus `ulps` for a last step in float32. No bound means equality."""

    def tolerance(call: kc.Call[Attrs], inputs: kc.Arrays) -> dict[str, kc.Tolerance]:
        if bound is None or call["y"].dtype not in kc.FLOATS:
            return {"y": kc.Tolerance()}
        error = np.nan_to_num(bound(inputs["x"], call.attrs.reduced(inputs["x"].ndim)), posinf=0)
        last_step = 1 if call["y"].dtype == "float16" else ulps
        return {"y": kc.Tolerance(ulps=last_step, absolute=np.reshape(error, call["y"].shape))}

    return tolerance
