"""Holds the parts of default tolerances that several families need."""

from __future__ import annotations

import math
from collections.abc import Iterable
from functools import reduce

import numpy as np

from kconsole import Array, Wrong
from kconsole.kit import (
    MACHINE_EPSILON,
    UNIT_ROUNDOFF,
    SumError,
    pairwise_sum_error,
)


def blocked_sum_error(terms: int) -> SumError:
    """Allow a whole ULP at each level of the same tree, where the chain has one link for a long block."""
    return SumError(2 * pairwise_sum_error(terms).of_terms, math.sqrt(terms) / 32 * MACHINE_EPSILON)


def long_chain_objection(links: int, terms: int) -> Wrong | None:
    """Object to a chain that could pass `pairwise_sum_error`. The total is on average half its peak."""
    if links * UNIT_ROUNDOFF > 2 * pairwise_sum_error(terms).of_total:
        return Wrong(f"rounding errors would pile up over a chain of {links:,} partial results")
    return None


def finite(values: Array) -> Array:
    """Return the values, with 0 for each that is not finite."""
    return np.where(np.isfinite(values), values, 0.0)


def farthest(want: Array, others: Iterable[Array]) -> Array:
    """Return how far the finite ones among some other results lie from `want`, at the most."""
    return reduce(np.maximum, (finite(np.abs(other - want)) for other in others))
