"""Runs one dispatch."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from kconsole._model.plan import Extent3, Step
from kconsole._worker.simulator.errors import UnsupportedError
from kconsole._worker.simulator.events import Site
from kconsole._worker.simulator.observer import Observer

Buffers: TypeAlias = Mapping[str, NDArray[np.uint8]]
"""The bytes of each buffer of a plan, by its name."""

MAX_STEPS = 1_000_000


def grid_of(step: Step, buffers: Buffers) -> Extent3:
    """The workgroups of a step. An indirect dispatch has them in a buffer."""
    if not isinstance(step.grid, str):
        return step.grid
    x, y, z = buffers[step.grid][:12].view(np.uint32).tolist()
    return x, y, z


def simulate(
    step: Step,
    buffers: Buffers,
    *,
    lanes: int = 32,
    observers: Sequence[Observer] = (),
    workgroups: Sequence[int] | None = None,
    max_steps: int = MAX_STEPS,
) -> None:
    """Runs a step on `buffers`, which it changes in place.

    `lanes` is the subgroup size, a power of two from 4 to 128. `workgroups` are those to run, in that order,
    each as `x + grid[0] * (y + grid[1] * z)`; by default all run. `max_steps` limits the statements that one
    batch runs. Raises `UnsupportedError` before anything runs, and `StepLimitError`.
    """
    raise UnsupportedError("the simulator cannot run this shader", step, Site(1, ()))
