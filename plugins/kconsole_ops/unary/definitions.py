"""Defines the unary ops that NumPy lacks, in forms that neither cancel nor overflow in float64."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

import kconsole as kc


def _each(function: Callable[[float], float], x: kc.Array) -> kc.Array:
    return np.fromiter(map(function, x.tolist()), np.float64, x.size)


def erf(x: kc.Array) -> kc.Array:
    return _each(math.erf, x)


def gelu(x: kc.Array, approximate: str) -> kc.Array:
    if approximate == "tanh":
        # (1 + tanh(u)) / 2 is sigmoid(2 u).
        return x * sigmoid(2 * math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x))
    return np.asarray(x * _each(math.erfc, -x / math.sqrt(2)) / 2)


def sigmoid(x: kc.Array) -> kc.Array:
    return np.asarray(1 / (1 + np.exp(-x)))


def softplus(x: kc.Array) -> kc.Array:
    return np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x)))


def elu(x: kc.Array, alpha: float) -> kc.Array:
    return np.where(x < 0, alpha * np.expm1(x), x)


def celu(x: kc.Array, alpha: float) -> kc.Array:
    return np.where(x < 0, alpha * np.expm1(x / alpha), x)


def is_inf(x: kc.Array, detect_negative: bool, detect_positive: bool) -> kc.Array:
    return np.where(x < 0, detect_negative, detect_positive) & np.isinf(x)
