"""Holds the references that take more than one NumPy call."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

import numpy as np

import kconsole as kc
from kconsole.kit import SMALLEST_NORMAL, UNIT_ROUNDOFF


@dataclass(frozen=True)
class ModAttrs:
    fmod: int = 0

    def __post_init__(self) -> None:
        if self.fmod not in (0, 1):
            raise kc.Invalid("attrs.fmod", f"must be 0 or 1, not {self.fmod}")


@dataclass(frozen=True)
class ShiftAttrs:
    direction: Literal["LEFT", "RIGHT"]


def shift(x: kc.Array, y: kc.Array, direction: str) -> kc.Array:
    """A count that is negative, or past the dtype's width, shifts every bit out."""
    count = np.where((y < 0) | (y > 32), 32, y)
    shifted: kc.Array = x << count if direction == "LEFT" else x >> count
    return shifted


def total(**inputs: kc.Array) -> kc.Array:
    return np.asarray(sum(inputs.values()))


def mean(**inputs: kc.Array) -> kc.Array:
    return total(**inputs) / len(inputs)


def total_error(inputs: kc.Arrays) -> kc.Array:
    """Allow a rounding for each partial sum before the last, and a flush of each subnormal."""
    sizes = total(**{name: np.nan_to_num(np.abs(x), posinf=0) for name, x in inputs.items()})
    return max(len(inputs) - 2, 0) * UNIT_ROUNDOFF * sizes + 2 * len(inputs) * SMALLEST_NORMAL


def mean_error(inputs: kc.Arrays) -> kc.Array:
    return total_error(inputs) / len(inputs)


def divide(a: kc.Array, b: kc.Array) -> kc.Array:
    """Integers round toward zero, and give 0 where the divisor is 0."""
    quotient: kc.Array = a / b if a.dtype.kind == "f" else (a - np.fmod(a, b)) // b
    return quotient


def modulo(a: kc.Array, b: kc.Array, fmod: int) -> kc.Array:
    remainder: kc.Array = np.fmod(a, b) if fmod else np.mod(a, b)
    return remainder


def power(x: kc.Array, y: kc.Array) -> kc.Array:
    """An integer base wraps under a whole exponent; any other result is truncated, or 0 outside int32."""
    # Broadcast first: NumPy turns a lone exponent of 0.5 into a square root, which differs at -0 and -inf.
    real = np.power(*(np.array(side, np.float64) for side in np.broadcast_arrays(x, y)))
    if x.dtype.kind == "f":
        return np.asarray(real)
    whole = (y >= 0) & (y < 2**32) & (y == np.trunc(y))
    wrapped = np.power(x, np.where(whole, y, 0).astype(np.int64))
    return np.where(whole, wrapped, np.where(np.abs(real) < 2**31, real, 0).astype(np.int64))


def prelu(x: kc.Array, slope: kc.Array) -> kc.Array:
    return np.where(x < 0, x * slope, x)


def where(condition: kc.Array, x: kc.Array, y: kc.Array) -> kc.Array:
    return np.where(condition, x, y)


def clip(input: kc.Array, min: kc.Array | None = None, max: kc.Array | None = None) -> kc.Array:
    """The upper bound wins where the two cross."""
    raised = input if min is None else np.maximum(input, min.reshape(()))
    return raised if max is None else np.minimum(raised, max.reshape(()))
