"""How far float32 sums may be off, and how long a chain of additions a kernel may therefore make."""

from __future__ import annotations

import math

import kconsole as kc

ROUNDING = 2.0**-24
"""The relative error of one float32 operation."""
SMALLEST_NORMAL = 2.0**-126


def tree_roundings(terms: int) -> float:
    """The roundings that one term can pass through in a tree of short runs."""
    return math.log2(max(terms, 1)) + 8


def chain_roundings(terms: int) -> float:
    """The roundings of the running total that are allowed for, since those of a plain loop partly cancel."""
    return min(2 * math.sqrt(terms), 256)


def too_serial(rounds: int, terms: int) -> kc.Wrong | None:
    """Object to a chain whose errors could pass that allowance. The total is on average half its peak."""
    if rounds > 2 * chain_roundings(terms):
        return kc.Wrong(f"rounding errors would pile up over a chain of {rounds:,} partial results")
    return None
