"""Defines in NumPy what happens to queries, keys and values before attention, and its errors."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

import kconsole as kc
from kconsole.kit import UNIT_ROUNDOFF, pairwise_sum_error


@dataclass(frozen=True)
class Bounded:
    """A kernel's own copy of `value` may be off by `error`, which has the same shape."""

    value: kc.Array
    error: kc.Array

    @property
    def inexact(self) -> bool:
        return bool(self.error.any())

    def map(self, move: Callable[[kc.Array], kc.Array]) -> Bounded:
        """Rearrange the elements."""
        value = move(self.value)
        return Bounded(value, move(self.error)) if self.inexact else exact(value)

    def through(self, step: Callable[[kc.Array], kc.Array]) -> Bounded:
        """Apply a monotonic function. After a rounding, only elements near a tie can still be off."""
        value = step(self.value)
        if not self.inexact:
            return exact(value)
        low, high = (np.abs(step(self.value + sign * self.error) - value) for sign in (-1, 1))
        return Bounded(value, np.maximum(low, high))

    def rounded(self, dtype: str) -> Bounded:
        return self.through(lambda array: kc.round_to(array, dtype))

    def plus(self, bias: kc.Array) -> Bounded:
        error = self.error + 2 * UNIT_ROUNDOFF * (np.abs(self.value) + np.abs(bias))
        return Bounded(self.value + bias, error)

    def times(self, factor: kc.Array) -> Bounded:
        value = self.value * factor
        return Bounded(value, self.error * np.abs(factor) + 2 * UNIT_ROUNDOFF * np.abs(value))


def exact(array: kc.Array) -> Bounded:
    return Bounded(array, np.broadcast_to(0.0, array.shape))


def split_heads(array: kc.Array, heads: int) -> kc.Array:
    """Turn [batch, tokens, heads * size] into [batch, heads, tokens, size]."""
    return array.reshape(*array.shape[:2], heads, array.shape[2] // heads).swapaxes(1, 2)


def join_heads(array: kc.Array) -> kc.Array:
    batch, heads, tokens, size = array.shape
    return array.swapaxes(1, 2).reshape(batch, tokens, heads * size)


def normalised(rows: Bounded, weight: kc.Array, epsilon: float) -> Bounded:
    """Divide exact rows by their root mean square, and weigh their columns."""
    value = rows.value / np.sqrt(np.mean(rows.value**2, -1, keepdims=True) + np.float32(epsilon)) * weight
    return Bounded(value, np.abs(value) * (pairwise_sum_error(len(weight)).relative + 8 * UNIT_ROUNDOFF))


def rotated(rows: Bounded, cos: kc.Array, sin: kc.Array, first: ArrayLike, interleaved: bool) -> Bounded:
    """Turn pairs of columns by the angles of their position, which counts from each sequence's `first`."""
    positions = np.reshape(first, (-1, 1, 1)) + np.arange(rows.value.shape[2])
    cos, sin, pairs = cos[positions], sin[positions], cos.shape[1]
    a, b = (
        (slice(0, 2 * pairs, 2), slice(1, 2 * pairs, 2))
        if interleaved
        else (slice(pairs), slice(pairs, 2 * pairs))
    )
    x, value, error = rows.value, rows.value.copy(), rows.error.copy()
    value[..., a] = x[..., a] * cos - x[..., b] * sin
    value[..., b] = x[..., b] * cos + x[..., a] * sin
    loose = rows.error + 3 * UNIT_ROUNDOFF * np.abs(x)
    for own, other in ((a, b), (b, a)):
        error[..., own] = loose[..., own] * np.abs(cos) + loose[..., other] * np.abs(sin)
    return Bounded(value, error)


def written(cache: kc.Array, rows: Bounded, first: ArrayLike) -> Bounded:
    """Return the cache of [batch, heads, length, size] with the rows in it, from each sequence's `first`."""
    batch = np.arange(len(cache))[:, None]
    positions = np.reshape(first, (-1, 1)) + np.arange(rows.value.shape[2])

    def write(into: kc.Array, new: kc.Array) -> kc.Array:
        into[batch, :, positions] = new.swapaxes(1, 2)
        return into

    value = write(cache.astype(np.float64), rows.value)
    return Bounded(value, write(np.zeros(cache.shape), rows.error)) if rows.inexact else exact(value)


def extended(past: kc.Array, rows: Bounded) -> Bounded:
    """Return the cache with the rows after its own."""
    return written(np.concatenate([past, rows.value], 2), rows, past.shape[2])


def scale_of(given: float | None, size: int) -> float:
    """Return the attribute as ONNX stores it, or at 0 or None the default."""
    return float(np.float32(given)) if given else 1 / math.sqrt(max(size, 1))
