"""A small picture of where the wrong elements of a tensor lie."""

from __future__ import annotations

import math

import numpy as np

from kconsole._api.tensor import Array, Shape, ceil_div

ROWS, COLUMNS = 16, 64


def error_map(wrong: Array | None, shape: Shape) -> tuple[tuple[float, ...], ...]:
    """The wrong fraction of each bin, for the tensor as rows of its last axis. Empty where all pass.

    A vector is wrapped, and zeros complete its last line.
    """
    if wrong is None:
        return ()
    extents = [extent for extent in shape if extent > 1]
    if len(extents) < 2:
        bins = [float(np.count_nonzero(run) / run.size) for run in _split(wrong, ROWS * COLUMNS)]
        width = min(len(bins), COLUMNS)
        bins += [0.0] * (ceil_div(len(bins), width) * width - len(bins))
        return tuple(tuple(bins[i : i + width]) for i in range(0, len(bins), width))
    bands = _split(wrong.reshape(math.prod(extents[:-1]), extents[-1]), ROWS)
    return tuple(
        tuple(float(np.count_nonzero(b) / b.size) for b in _split(band.T, COLUMNS)) for band in bands
    )


def _split(array: Array, most: int) -> list[Array]:
    return np.array_split(array, min(most, len(array)))
