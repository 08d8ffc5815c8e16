"""How invocations share the rows, and the tunables that decide it."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import kconsole as kc
from kconsole_ops._rows.job import Job
from kconsole_ops._rows.layout import Layout
from kconsole_ops._views import power_of_two_above
from kconsole_ops._workgroups import largest_workgroup

TUNABLES = (
    kc.Tunable(
        "WORKGROUP_SIZE",
        0,
        (0, 32, 64, 128, 256, 512, 1024),
        (0, 128, 256, 512, 1024),
        "Invocations in a workgroup. 0 follows the length of a row.",
    ),
    kc.Tunable(
        "INVOCATION_ELEMENTS",
        0,
        (0, 4, 8, 16, 32),
        doc="Elements that an invocation loads at a time. 0 follows the size of the problem.",
    ),
    kc.Tunable("MAX_SPLITS", 1024, range(1, 4097), (128, 256, 512, 1024), "The most workgroups for one row."),
    kc.Tunable(
        "SPLIT_MIN_HIDDEN",
        0,
        range(2**31),
        (0, 8192, 65536),
        "The shortest row that is split across workgroups. 0 splits what one cannot hold in registers.",
    ),
    kc.Tunable(
        "SPLIT_TARGET_ELEMENTS",
        0,
        range(2**31),
        (0, 2048, 4096, 8192, 16384),
        "Elements that each workgroup of a split row aims for. 0 follows the size of the problem.",
    ),
)

BUSY_INVOCATIONS = 1 << 17
"""Enough to keep a large GPU's memory busy."""
HELD_ELEMENTS = 32
"""What an invocation keeps in registers without spilling. It is allowed twice as many."""
MOST_STREAMED_SLOTS = 8
SECTOR_BYTES = 32
"""The least that a GPU's cache moves."""


@dataclass(frozen=True)
class Teams:
    """`team` invocations share a chunk of a row, and load `slots` values each at a time."""

    workgroup_size: int
    team: int
    tile: int
    """Teams whose members are interleaved."""
    slots: int
    chunk_values: int
    chunks: int = 1
    """Of a row."""

    @property
    def rows(self) -> int:
        """In a workgroup."""
        return self.workgroup_size // self.team


def holding(problem: kc.Problem[Any], job: Job, layout: Layout) -> Teams:
    """Teams with a slot for every value of a row."""
    largest = _largest_workgroup(problem, layout)
    tile = _tile(layout, largest)
    team = min(_team(problem, job, layout, tile), largest // tile)
    # A GPU starts only so many workgroups a microsecond, so those with little to do must be larger.
    thin = job.x.nbytes <= 16 * team * layout.rows
    size = problem.tunables["WORKGROUP_SIZE"] or min(max(team * tile, 256 if thin else 128), largest)
    tile = min(power_of_two_above(layout.stride), size // team)
    return Teams(size, team, tile, kc.ceil_div(layout.values, team), layout.values)


def streaming(problem: kc.Problem[Any], job: Job, layout: Layout) -> Teams:
    """Teams that loop over a whole row."""
    held = holding(problem, job, layout)
    slots = max(1, min(held.slots, _slots(problem, job, layout), MOST_STREAMED_SLOTS))
    return Teams(held.workgroup_size, held.team, held.tile, slots, layout.values)


def splitting(problem: kc.Problem[Any], job: Job, layout: Layout) -> Teams:
    """Teams that loop over a chunk of a row."""
    # A small problem waits on the latency of its loads, so it is spread over more invocations.
    small = job.x.size < 8 * BUSY_INVOCATIONS and not layout.strided
    wanted = 512 if small and layout.width == 1 else 256
    size = problem.tunables["WORKGROUP_SIZE"] or min(wanted, _largest_workgroup(problem, layout))
    target = problem.tunables["SPLIT_TARGET_ELEMENTS"] or (2048 if small else 4096)
    tile = _tile(layout, size)
    elements = layout.values * layout.width * tile
    chunks = min(kc.ceil_div(elements, target), problem.tunables["MAX_SPLITS"])
    if layout.strided:
        # The result for a chunk takes as much room as two of its values, and every team reads them all.
        chunks = min(chunks, math.isqrt(layout.values // 8))
    chunk_values = kc.ceil_div(layout.values, max(chunks, 1))
    if chunk_values > size:
        chunk_values = kc.ceil_div(chunk_values, size // tile) * (size // tile)
    team = min(size // tile, power_of_two_above(chunk_values))
    most = max(1, (problem.tunables["INVOCATION_ELEMENTS"] or min(16, 8 * layout.width)) // layout.width)
    slots = min(kc.ceil_div(chunk_values, team), most)
    return Teams(size, team, tile, slots, chunk_values, kc.ceil_div(layout.values, chunk_values))


def shortest_split(problem: kc.Problem[Any], layout: Layout) -> int:
    """The fewest elements of a row, or of a tile of strided rows, that are worth a second pass."""
    return (
        int(problem.tunables["SPLIT_MIN_HIDDEN"]) or HELD_ELEMENTS * _largest_workgroup(problem, layout) + 1
    )


def _largest_workgroup(problem: kc.Problem[Any], layout: Layout) -> int:
    allowed = largest_workgroup(problem.device, 32 if layout.strided else 12)
    return int(problem.tunables["WORKGROUP_SIZE"]) or min(allowed, 1024)


def _tile(layout: Layout, workgroup_size: int) -> int:
    """Neighbouring strided rows that fill a cache line."""
    return min(power_of_two_above(layout.stride), 32 // layout.width, workgroup_size)


def _slots(problem: kc.Problem[Any], job: Job, layout: Layout) -> int:
    """The values that an invocation should load at a time: fewer where that makes for more invocations."""
    most = HELD_ELEMENTS if job.x.dtype == "float16" or layout.strided else 16
    spread = power_of_two_above(job.x.size // BUSY_INVOCATIONS)
    elements = problem.tunables["INVOCATION_ELEMENTS"] or min(most, max(8, spread))
    return max(1, int(elements) // layout.width)


def _team(problem: kc.Problem[Any], job: Job, layout: Layout, tile: int) -> int:
    """The invocations that should hold a row."""
    team = power_of_two_above(kc.ceil_div(layout.values, _slots(problem, job, layout)))
    if problem.tunables["INVOCATION_ELEMENTS"]:
        return team
    if team > 1 and team * layout.rows >= BUSY_INVOCATIONS:
        slots, doubled = kc.ceil_div(layout.values, team), kc.ceil_div(layout.values, team // 2)
        if (slots, doubled) == (2, 3):
            team //= 2  # Or a quarter of the slots, and more, would be empty.
    if job.length * job.x.nbytes <= SECTOR_BYTES * job.x.size and layout.width == tile == 1:
        return power_of_two_above(kc.ceil_div(layout.values, 4))
    # Neighbours should fill a cache line together, unless that leaves each with too little to load.
    neighbours = max(min(layout.values, 8 // tile), min(layout.values // 4, 32 // layout.width // tile))
    return max(team, _power_below(neighbours))


def _power_below(count: int) -> int:
    return 1 << (max(count, 1).bit_length() - 1)
