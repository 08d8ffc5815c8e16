"""Computes exactly what `_shared/requantise` does, for the references of quantised ops."""

from __future__ import annotations

from fractions import Fraction

import numpy as np

from kconsole import Array

_DOUBT = 2.0**-30
"""In the range of a byte, float64 can round a quotient wrongly only this near to a half."""


def requantised(
    sums: Array, a_scale: Array, b_scale: Array, y_scale: Array, zero_point: Array, dtype: str
) -> Array:
    """Return `sums * a_scale * b_scale / y_scale`, rounded once with ties to even, shifted and saturated.

    The sums wrap to int32 first. The arguments broadcast, and 0 / 0 counts as 0.
    """
    factors = np.broadcast_arrays(np.asarray(sums).astype(np.int32), a_scale, b_scale, y_scale)
    with np.errstate(all="ignore"):
        quotient = np.clip(np.nan_to_num(factors[0] * factors[1] * factors[2] / factors[3]), -1024, 1024)
    rounded = np.array(np.rint(quotient))
    doubtful = np.abs(np.abs(quotient - rounded) - 0.5) < _DOUBT
    if doubtful.any():
        rows, inverse = np.unique(np.stack([f[doubtful] for f in factors], -1), axis=0, return_inverse=True)
        exact = [round(Fraction(s) * Fraction(a) * Fraction(b) / Fraction(y)) for s, a, b, y in rows.tolist()]
        rounded[doubtful] = np.array(exact)[inverse.ravel()]
    limits = np.iinfo(dtype)
    return np.asarray(np.clip(rounded.astype(np.int64) + zero_point, limits.min, limits.max))
