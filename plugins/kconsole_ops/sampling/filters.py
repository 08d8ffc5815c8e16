"""Holds the weights of linear and cubic interpolation, by the distance from the point that is sampled."""

from __future__ import annotations

import numpy as np

import kconsole as kc

RADII = {"linear": 1, "cubic": 2}
"""From this distance on, a weight is 0."""


def filter_weights(mode: str, distances: kc.Array, a: float = -0.75) -> kc.Array:
    """Return the triangle, or else Keys's cubic with the coefficient `a`."""
    d = np.abs(distances)
    if mode == "linear":
        return np.asarray(np.maximum(1 - d, 0))
    return np.where(
        d <= 1, ((a + 2) * d - (a + 3)) * d * d + 1, np.where(d < 2, a * (d - 1) * (d - 2) ** 2, 0)
    )
