"""Names the region that the wrong elements of an output form, where they form one."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from kconsole._api.tensor import Array, Tensor, buffer_of, ceil_div
from kconsole._model.plan import Extent3, Plan, Step
from kconsole._worker.check.findings import FROM_INDEX, FROM_ROW, FROM_WORKGROUP, TAIL, Finding, elements

DENSE = 0.7
"""The share of a region that must be wrong. A wrong kernel gets some elements right by chance."""
VECTOR = 8
"""The most elements that one access moves."""


def regions(wrong: Array, tensor: Tensor, plan: Plan) -> list[Finding]:
    """`wrong` is flat, and True somewhere."""
    step = _only_writer(plan, buffer_of(tensor))
    return _along_an_axis(wrong, tensor) or list(_to_the_end(wrong, tensor, step))


def _to_the_end(wrong: Array, tensor: Tensor, step: Step | None) -> Iterator[Finding]:
    """All is right up to some element in memory order, and wrong from there."""
    first = int(wrong.argmax())
    rest = wrong.size - first
    if first == 0 or not _solid(int(np.count_nonzero(wrong)), rest, first):
        return
    grid = None if step is None or isinstance(step.grid, str) else step.grid
    share = _workgroup_share(grid, math.prod(step.workgroup_size), wrong.size) if step and grid else None
    extents = [extent for extent in tensor.shape if extent > 1]
    row = extents[-1] if len(extents) > 1 else None
    tail = rest <= first and (rest < VECTOR or (share is not None and rest < share and first % share == 0))
    by_row = row is not None and first % row == 0
    if tail:
        yield Finding(f"all of {tensor.name} is right but the last {elements(rest)}.", TAIL)
    if row and by_row:
        yield Finding(
            f"{tensor.name} is right before row {first // row:,} of {wrong.size // row:,}.", FROM_ROW
        )
    if tail:
        return
    if grid and share and first % share == 0:
        fold = " That is where the grid folds: use `group_index`." if first // share == grid[0] else ""
        text = f"{tensor.name} is right before workgroup {first // share:,}, at {elements(share)} each.{fold}"
        yield Finding(text, FROM_WORKGROUP)
    elif not by_row:
        yield Finding(f"{tensor.name} is right before flat index {first:,}.", FROM_INDEX)


def _along_an_axis(wrong: Array, tensor: Tensor) -> list[Finding]:
    """Every row goes wrong at the same index of some inner axis."""
    count = int(np.count_nonzero(wrong))
    for axis, extent in reversed(list(enumerate(tensor.shape))):
        outer = math.prod(tensor.shape[:axis])
        if outer == 1 or extent == 1:
            continue
        rows = wrong.reshape(outer, extent, -1)
        first = int(rows.any(axis=(0, 2)).argmax())
        rest, across = extent - first, wrong.size // extent
        if first == 0 or not _solid(count, rest * across, first * across):
            continue
        if rest <= first and rest < VECTOR:
            return [Finding(f"{tensor.name} is right but for the last {rest} along axis {axis}.", TAIL)]
        return [Finding(f"{tensor.name} is right before index {first:,} of axis {axis}.", FROM_INDEX)]
    return []


def _solid(wrong: int, region: int, before: int) -> bool:
    """Whether the region is mostly wrong, and the clean run before it is too long to be chance."""
    density = wrong / region
    chance = 1 - wrong / (region + 1)
    return density >= DENSE and (1 - density) ** before < 1e-3 and chance**before < 0.1


def _only_writer(plan: Plan, buffer: str) -> Step | None:
    """The last step that writes a buffer, unless it sees only a window of it."""
    for step in reversed(plan.steps):
        for slot in step.slots:
            if slot.buffer == buffer and slot.writable:
                return None if slot.offset else step
    return None


def _workgroup_share(grid: Extent3, invocations: int, size: int) -> int | None:
    """The elements of each workgroup, if the grid, rounded either way, cuts the tensor into equal runs."""
    groups = math.prod(grid)
    fewest = groups - min(grid[:2]) + 1 if grid[1] > 1 else groups
    for each in range(11):
        share = invocations << each
        if size // share <= groups and ceil_div(size, share) >= fewest:
            return share
    return next((size // count for count in range(fewest, groups + 1) if size % count == 0), None)
