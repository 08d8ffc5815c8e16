"""Draws inputs that several families need."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from kconsole import Array, Shape

if TYPE_CHECKING:
    from numpy.random import Generator


def any_integers(dtype: str, shape: Shape, rng: Generator) -> Array:
    """Draw integers from the dtype's whole range, so that arithmetic wraps and a misplaced one shows."""
    limits = np.iinfo(dtype)
    return rng.integers(limits.min, limits.max, shape, endpoint=True)
