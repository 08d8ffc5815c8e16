"""Decides how invocations share the rows, and declares the tunables for it."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

from kconsole import Problem, Tunable, ceil_div
from kconsole.kit import largest_workgroup, next_power_of_two, previous_power_of_two
from kconsole_ops._shared.layouts import FEW_WORKGROUPS, SECTOR_BYTES
from kconsole_ops._shared.rows.layout import RowLayout
from kconsole_ops._shared.rows.problem import RowProblem

ROW_TUNABLES = (
    Tunable(
        "WORKGROUP_SIZE",
        0,
        (0, 32, 64, 128, 256, 512, 1024),
        (0, 128, 256, 512, 1024),
        "Invocations in a workgroup. 0 follows the length of a row.",
    ),
    Tunable(
        "INVOCATION_ELEMENTS",
        0,
        (0, 4, 8, 16, 32, 64),
        doc="Elements that an invocation loads at a time. 0 follows the size of the problem.",
    ),
    Tunable("MAX_SPLITS", 1024, range(1, 4097), (128, 256, 512, 1024), "The most workgroups for one row."),
    Tunable(
        "SPLIT_MIN_HIDDEN",
        0,
        range(2**31),
        (0, 8192, 65536),
        "The shortest row that is split across workgroups. 0 splits what one cannot hold in registers.",
    ),
    Tunable(
        "SPLIT_TARGET_ELEMENTS",
        0,
        range(2**31),
        (0, 2048, 4096, 8192, 16384),
        "Elements that each workgroup of a split row aims for. 0 follows the size of the problem.",
    ),
)

BUSY_INVOCATIONS = 1 << 17
"""This many keep a large GPU's memory busy."""
LARGE_TENSOR = 1 << 20
"""From so many elements on, the time goes to moving them, and not to waiting for the first."""
HELD_ELEMENTS = 32
"""An invocation keeps this many in registers without spilling. It is allowed twice as many."""
MOST_STREAMED_SLOTS = 8


@dataclass(frozen=True)
class RowTeams:
    """`team` invocations share a chunk of a row, and load `slots` values each at a time."""

    workgroup_size: int
    team: int
    tile: int
    """This many teams have their members interleaved."""
    slots: int
    chunk_values: int
    chunks: int = 1
    """A row is cut into this many chunks."""

    @property
    def rows(self) -> int:
        """A workgroup takes this many rows."""
        return self.workgroup_size // self.team


def holding(problem: Problem[Any], work: RowProblem, layout: RowLayout) -> RowTeams:
    """Return teams with a slot for every value of a row."""
    largest = largest_team(problem, layout)
    tile = _tile(layout, largest)
    team = min(_team(problem, work, layout, tile), largest // tile)
    if work.x.size >= LARGE_TENSOR and not (
        problem.tunables["WORKGROUP_SIZE"] or problem.tunables["INVOCATION_ELEMENTS"]
    ):
        team, tile = _fewer_invocations(work, layout, team, tile)
    # A GPU starts only so many workgroups a microsecond, so those with little to do must be larger.
    thin = work.x.nbytes <= 16 * team * layout.rows
    size = problem.tunables["WORKGROUP_SIZE"] or min(max(team * tile, 256 if thin else 128), largest)
    tile = min(next_power_of_two(layout.stride), size // team)
    return RowTeams(size, team, tile, ceil_div(layout.values, team), layout.values)


def holds_packed(work: RowProblem, layout: RowLayout, teams: RowTeams) -> bool:
    """Say whether float16 stays two to a register, which costs operations but lets workgroups overlap."""
    return layout.width == 8 and teams.slots > 6 and not work.addends


def streaming(problem: Problem[Any], work: RowProblem, layout: RowLayout) -> RowTeams:
    """Return teams that loop over a whole row."""
    held = holding(problem, work, layout)
    slots = max(1, min(held.slots, _slots(problem, work, layout), MOST_STREAMED_SLOTS))
    if held.team > 512 and layout.rows >= 2 * FEW_WORKGROUPS and not problem.tunables["WORKGROUP_SIZE"]:
        return RowTeams(512, 512, 1, slots, layout.values)  # Two then share a core, and overlap.
    return RowTeams(held.workgroup_size, held.team, held.tile, slots, layout.values)


def splitting(problem: Problem[Any], work: RowProblem, layout: RowLayout) -> RowTeams:
    """Return teams that loop over a chunk of a row."""
    # A small problem waits on the latency of its loads, so it is spread over more invocations.
    small = work.x.size < 8 * BUSY_INVOCATIONS and not layout.strided
    wanted = 512 if small and layout.width == 1 else 256
    size = problem.tunables["WORKGROUP_SIZE"] or min(wanted, largest_team(problem, layout))
    target = problem.tunables["SPLIT_TARGET_ELEMENTS"] or (2048 if small else 4096)
    tile = _tile(layout, size)
    elements = layout.values * layout.width * tile
    chunks = min(ceil_div(elements, target), problem.tunables["MAX_SPLITS"])
    if layout.strided:
        # The result for a chunk takes as much room as two of its values, and every team reads them all.
        chunks = min(chunks, math.isqrt(layout.values // 8))
    chunk_values = ceil_div(layout.values, max(chunks, 1))
    if chunk_values > size:
        chunk_values = ceil_div(chunk_values, size // tile) * (size // tile)
    team = min(size // tile, next_power_of_two(chunk_values))
    most = max(1, (problem.tunables["INVOCATION_ELEMENTS"] or min(16, 8 * layout.width)) // layout.width)
    slots = min(ceil_div(chunk_values, team), most)
    return RowTeams(size, team, tile, slots, chunk_values, ceil_div(layout.values, chunk_values))


def shortest_split(problem: Problem[Any], layout: RowLayout) -> int:
    """Return the fewest elements of a row, or of a tile of strided rows, that are worth a second pass."""
    return int(problem.tunables["SPLIT_MIN_HIDDEN"]) or HELD_ELEMENTS * largest_team(problem, layout) + 1


def _fewer_invocations(work: RowProblem, layout: RowLayout, team: int, tile: int) -> tuple[int, int]:
    """Return a smaller team and tile where that lets one workgroup load while another on its core sums."""

    def halved(team: int, most: int) -> int:
        fits = team > 1 and ceil_div(layout.values, team // 2) * layout.width <= most
        return team // 2 if fits and team * layout.rows >= BUSY_INVOCATIONS else team

    if layout.strided:
        if layout.stride * layout.width >= 32 and layout.values > HELD_ELEMENTS:
            team = halved(team, 2 * HELD_ELEMENTS)
        if team * tile > 256 and tile * layout.width * work.x.itemsize == 128 and layout.width == 4:
            tile //= 2
    elif layout.width == 8 and not work.addends:
        if team > 128:
            team = halved(team, 2 * HELD_ELEMENTS if team > 512 and work.pivoted else 40)
    else:
        if team > 256:
            team = halved(team, HELD_ELEMENTS)
        if team > 512 and work.x.itemsize == 4 and layout.width < 4 and not layout.elementwise:
            team = halved(team, 2 * HELD_ELEMENTS)
    return team, tile


def largest_team(problem: Problem[Any], layout: RowLayout) -> int:
    """Return the most invocations that can share a row, or a tile of strided rows."""
    allowed = largest_workgroup(problem.device, 32 if layout.strided else 12)
    return int(problem.tunables["WORKGROUP_SIZE"]) or min(allowed, 1024)


def _tile(layout: RowLayout, workgroup_size: int) -> int:
    """Return how many neighbouring strided rows fill a cache line."""
    return min(next_power_of_two(layout.stride), 32 // layout.width, workgroup_size)


def _slots(problem: Problem[Any], work: RowProblem, layout: RowLayout) -> int:
    """Return how many values an invocation loads at a time: fewer where that makes for more invocations."""
    most = HELD_ELEMENTS if work.x.itemsize == 2 or layout.strided else 16
    spread = next_power_of_two(work.x.size // BUSY_INVOCATIONS)
    elements = problem.tunables["INVOCATION_ELEMENTS"] or min(most, max(8, spread))
    return max(1, int(elements) // layout.width)


def _team(problem: Problem[Any], work: RowProblem, layout: RowLayout, tile: int) -> int:
    """Return how many invocations should hold a row."""
    team = next_power_of_two(ceil_div(layout.values, _slots(problem, work, layout)))
    if problem.tunables["INVOCATION_ELEMENTS"]:
        return team
    if team > 1 and team * layout.rows >= BUSY_INVOCATIONS:
        slots, doubled = ceil_div(layout.values, team), ceil_div(layout.values, team // 2)
        if (slots, doubled) == (2, 3):
            team //= 2  # Or a quarter of the slots, and more, would be empty.
    if work.shape.length * work.x.itemsize <= SECTOR_BYTES and layout.width == tile == 1:
        return next_power_of_two(ceil_div(layout.values, 4))
    # Neighbours should fill a cache line together, unless that leaves each with too little to load.
    neighbours = max(min(layout.values, 8 // tile), min(layout.values // 4, 32 // layout.width // tile))
    return max(team, previous_power_of_two(neighbours))
