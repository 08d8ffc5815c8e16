"""Decides how the invocations of a stage share its work."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import kconsole as kc
from kconsole.kit import AxisSplit, next_power_of_two
from kconsole_ops._shared.layouts import LAYOUT_TUNABLES

BUSY_INVOCATIONS = 1 << 17
"""This many keep a large GPU's memory busy."""
MOST_ROUNDS = 64
"""A split stage cuts its segments so that no invocation loops longer."""

TUNABLES = (
    *LAYOUT_TUNABLES,
    kc.Tunable(
        "MAX_SPLITS",
        4096,
        range(2, 65537),
        (64, 512, 4096),
        "The most segments that a split variant cuts an axis into.",
    ),
)
DEFAULTS = {tunable.name: tunable.default for tunable in TUNABLES}


@dataclass(frozen=True)
class Team:
    """`slices` by `columns` invocations reduce one segment, by `loads` loads of `width` a round."""

    shape: AxisSplit
    width: int
    loads: int
    slices: int
    columns: int
    workgroup_size: int
    segment: int
    """Each segment but the last has this many steps along the axis."""
    fold: int = 1
    """So many steps of the tensor lie side by side in one of `shape`, so that they fill whole vectors."""

    @property
    def segments(self) -> int:
        """Different teams reduce this many parts of the axis."""
        return kc.ceil_div(self.shape.length, self.segment) if self.segment else 1

    @property
    def lanes(self) -> int:
        """An invocation makes this many results side by side."""
        return 1 if self.shape.inner == 1 else self.width

    @property
    def blocks(self) -> int:
        """This many teams stand side by side."""
        return kc.ceil_div(self.shape.inner // self.lanes, self.columns)

    @property
    def rounds(self) -> int:
        """An invocation loops at most this often."""
        return kc.ceil_div(_steps(self.shape, self.width, self.segment), self.slices * self.loads)

    @property
    def invocations(self) -> int:
        """The whole stage has this many invocations."""
        return self.shape.outer * self.segments * self.blocks * self.slices * self.columns

    def starves(self, words: int) -> bool:
        """Say whether so few invocations work so long, on accumulators of `words`, that a split pays."""
        work = self.rounds * self.loads * self.width * min(words, 2)
        return self.rounds > MOST_ROUNDS or (
            self.rounds > 1 and work > 64 and self.invocations < BUSY_INVOCATIONS // 2
        )


def _steps(shape: AxisSplit, width: int, count: int) -> int:
    """Return the most loads that `count` steps along the axis take. A row may begin inside a vector."""
    if shape.inner > 1:
        return count
    return kc.ceil_div(count + width - math.gcd(shape.length, width), width)


def _width(shape: AxisSplit, widest: int) -> int:
    if shape.inner > 1:
        return math.gcd(shape.inner, widest)
    return widest if shape.length >= 4 * widest else math.gcd(shape.length, widest)


def team_for(
    shape: AxisSplit,
    widest: int,
    largest: int,
    tunables: Mapping[str, Any],
    longest_segment: int | None = None,
) -> Team:
    """Return the team for loads of up to `widest` elements, in a workgroup of up to `largest` invocations.

    With `longest_segment` the axis is split, until the device is busy.
    """
    width = _width(shape, widest)
    steps = max(_steps(shape, width, shape.length), 1)
    across = shape.inner // width if shape.inner > 1 else 1
    # Fewer loads put more neighbours on a short row, so that together they fill a cache line.
    vectors = 2 if shape.inner == 1 and steps <= 32 else 4
    at_once = 12 if shape.inner > 1 and width == 1 else 7
    loads = tunables["LOADS"] or (steps if steps <= at_once else vectors if width >= 4 else 8)
    useful = next_power_of_two(kc.ceil_div(steps, loads))
    needed = next_power_of_two(kc.ceil_div(BUSY_INVOCATIONS, shape.outer * across))
    if shape.inner == 1:
        columns, slices = 1, min(useful, max(needed, next_power_of_two(kc.ceil_div(useful, 2))))
    else:
        slices = min(useful, max(needed, next_power_of_two(kc.ceil_div(useful, MOST_ROUNDS)), 8 // across))
        slices = next_power_of_two(slices)
        columns = min(next_power_of_two(across), tunables["COLUMNS"] or max(32 // width, 256 // slices))
    alone = longest_segment is None and needed * columns > 256
    size = tunables["WORKGROUP_SIZE"] or min(max(slices * columns, 256) if alone else 256, largest)
    if longest_segment is None and not tunables["COLUMNS"] and needed * columns > 16 * size:
        # Too few workgroups would loop for long, so each takes only a sector of the columns.
        columns = min(columns, max(size // slices, 8 // width))
    columns = min(columns, size) if slices > 1 else 1
    slices = min(slices, size // columns)
    segment = shape.length
    if longest_segment:
        depth = slices * loads * (width if shape.inner == 1 else 1)
        wanted = max(kc.ceil_div(2 * needed, slices), kc.ceil_div(shape.length, depth * MOST_ROUNDS), 2)
        rounds = kc.ceil_div(shape.length, depth * min(wanted, tunables["MAX_SPLITS"]))
        segment = min(segment, max(min(rounds, longest_segment // depth), 1) * depth)
    return Team(shape, width, loads, slices, columns, size, segment)
