"""Says how far a float32 sum may be off, for each order in which the kernels add."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce

import numpy as np

from kconsole._api.passes import Wrong
from kconsole._api.tensor import Array

UNIT_ROUNDOFF = 2.0**-24
"""One float32 operation has at most this relative error."""
MACHINE_EPSILON = 2.0**-23
"""One ULP of a normal float32 is at most this share of it."""
SMALLEST_NORMAL = 2.0**-126


@dataclass(frozen=True)
class SumError:
    """A sum may be off by `of_terms` times the sum of |terms|, plus `of_total` times its running total."""

    of_terms: float
    of_total: float

    @property
    def relative(self) -> float:
        """This is the relative error of a sum whose terms have one sign."""
        return self.of_terms + self.of_total


def pairwise_sum_error(terms: int) -> SumError:
    """Allow the worst case of a tree of short runs, plus the likely error of a chain of partial sums.

    The roundings of a chain partly cancel, so they grow as the root of their number.
    """
    depth = math.log2(max(terms, 1)) + 8
    return SumError(depth * UNIT_ROUNDOFF, min(2 * math.sqrt(terms), 256) * UNIT_ROUNDOFF)


def blocked_sum_error(terms: int) -> SumError:
    """Allow a whole ULP at each level of the same tree, where the chain has one link for a long block."""
    return SumError(2 * pairwise_sum_error(terms).of_terms, math.sqrt(terms) / 32 * MACHINE_EPSILON)


def running_sum_error(terms: int) -> SumError:
    """Allow for terms that are added one after another.

    Roundings of mixed sign grow as the root of their number. Where the terms are alike, the roundings can
    share a sign, and add up in proportion to the total.
    """
    return SumError((math.sqrt(terms) + 4) * UNIT_ROUNDOFF, terms / 2 * UNIT_ROUNDOFF)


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
