"""Makes the table with which Sin, Cos and Tan reduce a large float32 angle."""

from __future__ import annotations

import functools
import math

import numpy as np

import kconsole as kc

TWO_OVER_PI, PLACES = 0xA2F9836E_4E441529_FC2757D1_F534DDC0_DB629599_3C439041_FE5163AB, 224
"""These are the first binary places of 2/pi."""
FRACTION_BITS = 30
"""A word counts quarter turns with so many bits of fraction, and so wraps at a whole turn."""


def _angle(exponent: int) -> tuple[int, int]:
    """Return the word nearest to 2^exponent radians, and the float32 bits of the radians that it lacks."""
    unit = 1 << (PLACES - FRACTION_BITS - exponent)
    word = (TWO_OVER_PI + unit // 2) // unit
    lacking = (TWO_OVER_PI - word * unit) / unit * (math.pi / 2) / 2**FRACTION_BITS
    return word % 2**32, int(np.float32(lacking).view(np.uint32))


@functools.cache
def angle_table() -> kc.Tensor:
    """Return, by a float's exponent field, the angles that bits 12 and 0 of its significand stand for.

    The row of the infinities and NaN is zero.
    """
    rows = [(*_angle(field - 138), *_angle(field - 150)) for field in range(255)]
    return kc.table([*rows, (0, 0, 0, 0)], "uint32")
