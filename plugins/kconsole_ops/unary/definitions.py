"""Defines the unary ops that NumPy lacks, in forms that neither cancel nor overflow in float64."""

from __future__ import annotations

import numpy as np

import kconsole as kc


def celu(x: kc.Array, alpha: float) -> kc.Array:
    return np.where(x < 0, alpha * np.expm1(x / alpha), x)


def shrink(x: kc.Array, bias: float, lambd: float) -> kc.Array:
    """An integer result is truncated."""
    return np.where(x < -lambd, x + bias, np.where(x > lambd, x - bias, 0))


def is_inf(x: kc.Array, detect_negative: bool, detect_positive: bool) -> kc.Array:
    return np.where(x < 0, detect_negative, detect_positive) & np.isinf(x)
