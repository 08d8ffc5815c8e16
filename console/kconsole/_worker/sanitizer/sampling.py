"""Decides which workgroups of a large case are simulated."""

from __future__ import annotations

import math

import numpy as np

from kconsole._model.plan import Extent3, Plan

MOST_ELEMENTS = 1 << 22
"""A case is simulated whole up to so many elements in its buffers, and as many invocations in its passes."""
MOST_FLOPS = 1 << 27
_FEWEST = 6
"""The first two workgroups, the last two, and two between."""


def share_of(plan: Plan, flops: float | None) -> float:
    """The share of each pass's workgroups that the simulator can afford. 1 is all."""
    elements = sum(buffer.tensor.size for buffer in plan.buffers)
    direct = [(step.grid, step.workgroup_size) for step in plan.steps if not isinstance(step.grid, str)]
    invocations = sum(math.prod(grid) * math.prod(size) for grid, size in direct)
    return 1 / max(1, elements / MOST_ELEMENTS, invocations / MOST_ELEMENTS, (flops or 0) / MOST_FLOPS)


def sample(grid: Extent3, share: float) -> list[int] | None:
    """The first workgroups, the last, and seeded others with their neighbours, in order. None is all.

    Neighbours are the likeliest to race, and the ends of the grid to stray.
    """
    total = math.prod(grid)
    count = max(math.ceil(total * share), _FEWEST)
    if count >= total:
        return None
    ends = max(count // 4, 2)
    corners = np.ravel_multi_index(np.meshgrid(*([0, extent - 1] for extent in grid)), grid, order="F")
    around = np.unique([0, 1, grid[0], grid[0] * grid[1]])
    around = around[around < total]
    starts = np.random.default_rng(total).integers(total, size=max((count - 2 * ends) // len(around), 1))
    others = (starts[:, None] + around).ravel() % total
    chosen = np.concatenate([np.arange(ends), np.arange(total - ends, total), corners.ravel(), others])
    return [int(workgroup) for workgroup in np.unique(chosen)]
