"""Says what an index means: a negative one counts from the end, and one still outside names nothing."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

import kconsole as kc

if TYPE_CHECKING:
    from numpy.random import Generator

EXTREMES = (0, -1, 2**31 - 1, -(2**31), 2**32 - 1)


def index_port(name: str = "indices") -> kc.Port:
    return kc.Port(name, ("int32", "uint32"), specials=EXTREMES)


def sign_bit(indices: kc.Tensor) -> int:
    """Return the bit that makes an index negative, or 0."""
    return 0 if indices.dtype.startswith("uint") else 1 << 31


def wrapped(indices: kc.Array, lengths: int | Sequence[int]) -> tuple[kc.Array, kc.Array]:
    """Return the indices counted from 0, with 0 for those that are outside, and which of them are inside."""
    bounds = np.array(lengths, np.int64)
    counted = np.where(indices < 0, indices + bounds, indices)
    inside = (counted >= 0) & (counted < bounds)
    return np.where(inside, counted, 0), inside


def draw_indices(indices: kc.Tensor, lengths: Sequence[int], rng: Generator) -> kc.Array:
    """Draw valid indices, of both signs where the dtype has them. `lengths` broadcast against them."""
    bounds = np.maximum(np.array(lengths, np.int64), 1).squeeze()
    return np.asarray(rng.integers(-bounds if sign_bit(indices) else 0, bounds, indices.shape))
