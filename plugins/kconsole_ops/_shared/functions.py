"""Defines activation functions that NumPy lacks, in forms that neither cancel nor overflow in float64."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from kconsole import Array


def _each(function: Callable[[float], float], x: Array) -> Array:
    return np.fromiter(map(function, x.ravel().tolist()), np.float64, x.size).reshape(x.shape)


def erf(x: Array) -> Array:
    return _each(math.erf, x)


def gelu(x: Array, approximate: str) -> Array:
    if approximate == "tanh":
        # (1 + tanh(u)) / 2 is sigmoid(2 u).
        return x * sigmoid(2 * math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x))
    return np.asarray(x * _each(math.erfc, np.asarray(-x / math.sqrt(2))) / 2)


def sigmoid(x: Array) -> Array:
    return np.asarray(1 / (1 + np.exp(-x)))


def softplus(x: Array) -> Array:
    return np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x)))


def elu(x: Array, alpha: float) -> Array:
    return np.where(x < 0, alpha * np.expm1(x), x)
