"""Holds the default tolerances, and inputs on which a wrong scan shows."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

import kconsole as kc
from kconsole.kit import SMALLEST_NORMAL, UNIT_ROUNDOFF, pairwise_sum_error
from kconsole_ops._shared.draws import any_integers
from kconsole_ops.scan.definition import Attrs, accumulate, scan_shape

if TYPE_CHECKING:
    from numpy.random import Generator

INEXACT_FACTORS = 256
"""About this many factors of a drawn row are not powers of two."""


def _peak(magnitudes: kc.Array, attrs: Attrs) -> kc.Array:
    """Return the largest magnitude so far, this one included."""
    return accumulate(np.fmax, magnitudes, dataclasses.replace(attrs, exclusive=False), 0)


def sum_tolerance(call: kc.Call[Attrs], inputs: kc.Arrays) -> dict[str, kc.Tolerance]:
    """Allow the worst case of a tree of additions, plus the likely error of a chain of them."""
    x, attrs = inputs["x"], call.attrs
    allowed = pairwise_sum_error(max(scan_shape(call).length, 1))
    error = allowed.of_total * _peak(np.abs(accumulate(np.add, x, attrs, 0)), attrs)
    error += allowed.of_terms * accumulate(np.add, np.abs(x), attrs, 0)
    return {"y": kc.Tolerance(ulps=1, absolute=np.nan_to_num(error, copy=False, posinf=0))}


def product_tolerance(call: kc.Call[Attrs], inputs: kc.Arrays) -> dict[str, kc.Tolerance]:
    """Allow one rounding for each factor that is not a power of two, in any order. An underflow may last."""
    x, attrs = np.abs(inputs["x"]), call.attrs
    size = accumulate(np.multiply, x, attrs, 1)
    roundings = accumulate(np.add, (np.frexp(x)[0] != 0.5).astype(np.float32), attrs, 0)
    error = size * np.expm1(roundings * UNIT_ROUNDOFF)
    underflowed = _peak(size < 2 * SMALLEST_NORMAL, attrs)
    np.add(size, SMALLEST_NORMAL, out=error, where=underflowed)
    return {"y": kc.Tolerance(ulps=1, absolute=np.nan_to_num(error, copy=False, posinf=0))}


def draw_terms(call: kc.Call[Attrs], rng: Generator) -> kc.Arrays:
    """Draw terms of either sign, none small enough to go missing unseen."""
    x = call["x"]
    if x.dtype not in kc.FLOATS:
        return {"x": any_integers(x.dtype, x.shape, rng)}
    terms = rng.uniform(-0.5, 0.5, x.shape)
    return {"x": terms + np.copysign(0.5, terms)}


def draw_factors(call: kc.Call[Attrs], rng: Generator) -> kc.Arrays:
    """Draw odd integers, or the ratios of neighbours in a bounded sequence, whose products stay in range."""
    x, axis = call["x"], call.attrs.axis
    if x.dtype not in kc.FLOATS:
        return {"x": any_integers(x.dtype, x.shape, rng) | 1}
    changes = rng.random(x.shape, np.float32) * x.shape[axis] < INEXACT_FACTORS
    mantissas = rng.uniform(1, 2, 61)[np.cumsum(changes, axis) % 61]
    products = mantissas * rng.choice([-4, -2, -1, -0.5, 0.5, 1, 2, 4], x.shape)
    return {"x": products / np.roll(products, 1, axis)}


def examples(size: int) -> Iterator[kc.Example]:
    """Use the size as the length of the axis, as the count of rows, and as the inner extent."""
    yield kc.Example({"x": (size,)}, {"axis": 0})
    yield kc.Example({"x": (3, size)}, {"axis": -1, "reverse": 1, "exclusive": 1})
    yield kc.Example({"x": (size, 16)}, {"axis": 1, "exclusive": 1})
    yield kc.Example({"x": (size, 3)}, {"axis": 1, "reverse": 1})
    yield kc.Example({"x": (size, 4)}, {"axis": 0, "exclusive": 1})
    yield kc.Example({"x": (2, 5, size)}, {"axis": -2, "reverse": 1})
