"""Makes calls for the probe, and inputs on which a wrong reduction shows."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

import kconsole as kc
from kconsole_ops._shared.draws import any_integers
from kconsole_ops.reduction.axes import Attrs, term_count

if TYPE_CHECKING:
    from numpy.random import Generator

DrawRows: TypeAlias = Callable[[str, tuple[int, int], "Generator"], kc.Array]
"""It draws elements of a dtype as a matrix with a row for each result."""

FLOAT16_TOTAL = 8192
"""A drawn sum is kept below this, well inside float16."""
INEXACT_FACTORS = 256


def positive_terms(dtype: str, shape: tuple[int, int], rng: Generator) -> kc.Array:
    """None is small, and the ends of a row, where bugs gather, weigh enough to be missed."""
    terms = rng.uniform(0.5, 1, shape)
    terms[:, [0, -1]] *= shape[1] ** 0.4
    return terms * min(1, FLOAT16_TOTAL / shape[1]) if dtype == "float16" else terms


def terms(dtype: str, shape: tuple[int, int], rng: Generator) -> kc.Array:
    """Draw as `positive_terms` does but with either sign, or draw any integers."""
    if dtype not in kc.FLOATS:
        return any_integers(dtype, shape, rng)
    return np.asarray(positive_terms(dtype, shape, rng) * rng.choice([-1.0, 1.0], shape))


def components(dtype: str, shape: tuple[int, int], rng: Generator) -> kc.Array:
    """Draw terms whose norm fits the dtype."""
    drawn = terms(dtype, shape, rng)
    return drawn if dtype in kc.FLOATS else drawn // (2 * math.isqrt(shape[1]))


def logits(dtype: str, shape: tuple[int, int], rng: Generator) -> kc.Array:
    """Draw rows at levels up to where a plain `exp` overflows, with weighty ends."""
    if dtype not in kc.FLOATS:
        levels = any_integers(dtype, (shape[0], 1), rng) >> rng.integers(1, 28, (shape[0], 1))
        drawn = levels + rng.integers(-4, 1, shape)
        drawn[:, [0, -1]] += rng.integers(0, 4 + shape[1].bit_length(), (shape[0], 2))
        return drawn
    return np.asarray(
        np.log(positive_terms("float32", shape, rng) ** 2) + rng.normal(size=(shape[0], 1)) ** 5
    )


def factors(dtype: str, shape: tuple[int, int], rng: Generator) -> kc.Array:
    """Draw odd integers, or the ratios of neighbours in a bounded sequence, whose product stays in range."""
    if dtype not in kc.FLOATS:
        return any_integers(dtype, shape, rng) | 1
    longer = (shape[0], shape[1] + 1)
    changes = rng.random(longer, np.float32) * shape[1] < INEXACT_FACTORS
    sequence = rng.uniform(1, 2, 61)[np.cumsum(changes, 1) % 61] * rng.choice([-4, -2, -1, 1, 2, 4], longer)
    return np.asarray(sequence[:, 1:] / sequence[:, :-1])


def contenders(sign: int) -> DrawRows:
    """Draw rows whose extreme lies last, first, anywhere, or at two places. `sign` is -1 for a minimum."""

    def draw(dtype: str, shape: tuple[int, int], rng: Generator) -> kc.Array:
        count, length = shape
        values: kc.Array
        winners: kc.Array
        if dtype == "bool":
            values, winners = np.full(shape, sign < 0), rng.random(count) < 0.5
        elif dtype in kc.FLOATS:
            levels = rng.uniform(-4, 4, count)
            values, winners = levels[:, None] + rng.uniform(-1, 1, shape), levels + sign * 1.25
        else:
            levels = any_integers(dtype, (count, 1), rng)[:, 0] // 2 + 32
            values, winners = levels[:, None] + rng.integers(-30, 31, shape), levels + sign * 31
        places = rng.integers(0, length, (2, count))
        places[:, 0::4], places[:, 1::4], places[0, 3::4] = length - 1, 0, places[1, 3::4]
        values[np.arange(count), places] = winners
        return values

    return draw


def drawing(rows: DrawRows) -> Callable[[kc.Call[Attrs], Generator], kc.Arrays]:
    """Make an op's `draw`, which lays the rows along the reduced axes."""

    def draw(call: kc.Call[Attrs], rng: Generator) -> kc.Arrays:
        x = call["x"]
        if x.size == 0:
            return {}
        axes = call.attrs.reduced(len(x.shape))
        order = [axis for axis in range(len(x.shape)) if axis not in axes] + list(axes)
        matrix = rows(x.dtype, (call["y"].size, term_count(x.shape, call.attrs)), rng)
        return {"x": matrix.reshape([x.shape[axis] for axis in order]).transpose(np.argsort(order).tolist())}

    return draw


def reduce_examples(size: int) -> Iterator[kc.Example]:
    """Use the size as a reduced extent and as a kept one, with every arrangement of axes."""
    yield kc.Example({"x": (size,)}, {"keepdims": 0})
    yield kc.Example({"x": (3, size)}, {"axes": [-1]})
    yield kc.Example({"x": (size, 6)}, {"axes": [1], "keepdims": 0})
    yield kc.Example({"x": (size, 4)}, {"axes": [0]})
    yield kc.Example({"x": (2, 5, size)}, {"axes": [1], "keepdims": 0})
    yield kc.Example({"x": (size, 3, 2)}, {"axes": [2, 0]})
    yield kc.Example({"x": (size,)}, {"noop_with_empty_axes": 1})


def arg_examples(size: int) -> Iterator[kc.Example]:
    """Use the size likewise for one axis, which cannot be empty."""
    yield kc.Example({"x": (size, 6)}, {"axis": 1, "keepdims": 0})
    yield kc.Example({"x": (2, 5, size)}, {"axis": -2, "select_last_index": 1})
    if size:
        yield kc.Example({"x": (size,)}, {"keepdims": 0})
        yield kc.Example({"x": (3, size)}, {"axis": -1, "select_last_index": 1})
        yield kc.Example({"x": (size, 4)})
