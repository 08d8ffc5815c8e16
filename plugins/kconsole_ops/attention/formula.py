"""Defines attention in NumPy, and how far float32 arithmetic may take a kernel from it."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

import kconsole as kc
from kconsole.kit import UNIT_ROUNDOFF, running_sum_error
from kconsole_ops.attention.operands import Bounded

LONGEST_CHAIN = 32768
"""One running sum has at most this many keys. Kernels split more, as the tolerance assumes."""
PIECE_SCORES = 1 << 21
HALF_ROUNDOFF = 2.0**-11
SMALLEST_HALF_WEIGHT = 2.0**-21
"""A float16 weight below this share of its row's largest is subnormal, and may be flushed."""

Bias: TypeAlias = Callable[[kc.Array, kc.Array, kc.Array, kc.Array], ArrayLike]
"""It gives what is added to the scores, at indices of batch, head, query and key that broadcast together."""


@dataclass(frozen=True)
class Formula:
    """softmax(softcap(scale * q k') + biases) v, on operands of [batch, heads, rows, size]."""

    q: Bounded
    k: Bounded
    v: Bounded
    scale: float
    biases: Sequence[Bias] = ()
    softcap: float = 0.0
    sink: kc.Array | None = None
    """Each head's further logit, which has no value."""
    lengths: kc.Array | None = None
    """Each sequence has only so many keys. What lies after them has no effect, not even a NaN."""


def added(array: kc.Array, origin: ArrayLike = 0) -> Bias:
    """Return the bias of an array that broadcasts to the scores, each sequence's from its column `origin`."""
    full = array.reshape((1,) * (4 - array.ndim) + array.shape)
    origins = np.ravel(origin)

    def bias(batch: kc.Array, head: kc.Array, query: kc.Array, key: kc.Array) -> kc.Array:
        indices = (batch, head, query, key + origins[batch % len(origins)])
        inside = (np.minimum(i, n - 1) if n > 1 else 0 for i, n in zip(indices, full.shape, strict=True))
        return np.asarray(full[tuple(inside)])

    return bias


def hidden(where: kc.Array) -> kc.Array:
    return np.where(where, -np.inf, 0.0)


def window(offset: ArrayLike, left: float = math.inf, right: float = 0) -> Bias:
    """Return the bias that shows a query the keys around position `offset` + its index. By default causal."""
    offsets = np.ravel(offset)

    def bias(batch: kc.Array, head: kc.Array, query: kc.Array, key: kc.Array) -> kc.Array:
        ahead = key - offsets[batch % len(offsets)] - query
        return hidden((ahead > right) | (ahead < -left))

    return bias


@dataclass(frozen=True)
class _Piece:
    """A piece is few enough rows that their scores fit in memory."""

    formula: Formula
    rows: tuple[slice, slice, slice]
    indices: tuple[kc.Array, ...]

    def keyed(self, array: kc.Array) -> kc.Array:
        """Return the piece's keys or values, for each of its heads."""
        group = self.formula.q.value.shape[1] // array.shape[1]
        batch, head, _, key = self.indices
        chosen = array[self.rows[0]][:, head.ravel() // group]
        if self.formula.lengths is None:
            return chosen
        return np.where((key < self.formula.lengths[batch]).mT, chosen, 0)

    def scores(self) -> tuple[kc.Array, kc.Array]:
        """Return the scores, and the size of the biases in them."""
        f = self.formula
        scores = f.q.value[self.rows] @ self.keyed(f.k.value).mT * f.scale
        if f.softcap:
            scores = f.softcap * np.tanh(scores / f.softcap)
        biases = [np.asarray(bias(*self.indices)) for bias in f.biases]
        if f.lengths is not None:
            biases.append(hidden(self.indices[3] >= f.lengths[self.indices[0]]))
        total = sum(biases, np.zeros(()))
        masked = np.isneginf(total)
        return np.where(masked, -np.inf, scores + total), np.where(masked, 0, sum(map(np.abs, biases)))

    def score_error(self, biases: kc.Array) -> kc.Array:
        f = self.formula
        q, k = np.abs(f.q.value[self.rows]), np.abs(self.keyed(f.k.value))
        rounding = (2 * math.sqrt(q.shape[-1]) + 8) * UNIT_ROUNDOFF
        q_error = f.q.error[self.rows]
        error = (q * rounding + q_error) @ k.mT
        if f.k.inexact:
            error += (q + q_error) @ self.keyed(f.k.error).mT
        if f.softcap:
            error += 32 * UNIT_ROUNDOFF * (q @ k.mT)
        return np.asarray(error * abs(f.scale) + 2 * UNIT_ROUNDOFF * biases)

    def weights(self, scores: kc.Array) -> kc.Array:
        """Return the softmax. A row in which every key is hidden has zeros."""
        sink = -np.inf if self.formula.sink is None else self.formula.sink[self.indices[1]]
        peak = np.maximum(scores.max(-1, keepdims=True), sink)
        peak = np.where(np.isneginf(peak), 0, peak)
        powers = np.exp(scores - peak)
        total = powers.sum(-1, keepdims=True) + np.exp(sink - peak)
        return np.asarray(powers / np.where(total == 0, 1, total))


def _pieces(formula: Formula) -> Iterator[_Piece]:
    extents, (keys, size) = formula.q.value.shape[:3], formula.k.value.shape[2:]
    if not keys or not all(extents):
        return
    queries = min(max(PIECE_SCORES // keys, 1), extents[2])
    pairs = max(PIECE_SCORES // (keys * max(queries, size)), 1)
    steps = (max(pairs // extents[1], 1), pairs, queries)
    runs = (
        [slice(i, min(i + step, n)) for i in range(0, n, step)]
        for n, step in zip(extents, steps, strict=True)
    )
    for batch, head, query in itertools.product(*runs):
        yield _Piece(formula, (batch, head, query), tuple(np.ogrid[batch, head, query, :keys]))


def _zeros(formula: Formula, columns: int) -> kc.Array:
    return np.zeros((*formula.q.value.shape[:3], columns))


def attend(formula: Formula) -> kc.Array:
    """Return the result, as [batch, heads, queries, size]."""
    result = _zeros(formula, formula.v.value.shape[3])
    for piece in _pieces(formula):
        result[piece.rows] = piece.weights(piece.scores()[0]) @ piece.keyed(formula.v.value)
    return result


def scores_of(formula: Formula) -> Bounded:
    """Return the scores before the softmax, as [batch, heads, queries, keys]."""
    scores, error = (_zeros(formula, formula.k.value.shape[2]) for _ in range(2))
    for piece in _pieces(formula):
        scores[piece.rows], biases = piece.scores()
        error[piece.rows] = piece.score_error(biases)
    return Bounded(scores, error)


def allowance(formula: Formula, half: bool) -> kc.Array:
    """Return how far each element of the result may be off. With `half`, weights may round to float16."""
    allowed = _zeros(formula, formula.v.value.shape[3])
    sums = running_sum_error(min(formula.k.value.shape[2], LONGEST_CHAIN))
    for piece in _pieces(formula):
        scores, biases = piece.scores()
        weights, values = piece.weights(scores), piece.keyed(formula.v.value)
        # WGSL allows exp an error that grows with its argument, which is about the weight's logarithm.
        exponential = (8 - 4 * np.log(np.maximum(weights, 1e-300))) * UNIT_ROUNDOFF
        error = np.minimum(piece.score_error(biases) + exponential, 300)
        # Errors in the scores raise a weight by its own, and lower it by at most their weighted mean.
        raised = np.expm1(error)
        mean = np.log1p((weights * raised).sum(-1, keepdims=True))
        moved = np.minimum(np.maximum(weights, 1e-260) * np.expm1(error + mean), 1) * ~np.isneginf(scores)
        moved += weights * (2 * sums.of_terms + half * HALF_ROUNDOFF)
        if half:
            moved += np.minimum(weights, SMALLEST_HALF_WEIGHT * weights.max(-1, keepdims=True))
        allowed[piece.rows] = moved @ np.abs(values) + 2 * sums.of_total * np.abs(weights @ values)
        if formula.v.inexact:
            allowed[piece.rows] += (weights + moved) @ piece.keyed(formula.v.error)
    return allowed
