"""Says how far a float32 sum may be off, for each order in which the kernels add."""

from __future__ import annotations

import math
from dataclasses import dataclass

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


def running_sum_error(terms: int) -> SumError:
    """Allow for terms that are added one after another.

    Roundings of mixed sign grow as the root of their number. Where the terms are alike, the roundings can
    share a sign, and add up in proportion to the total.
    """
    return SumError((math.sqrt(terms) + 4) * UNIT_ROUNDOFF, terms / 2 * UNIT_ROUNDOFF)
