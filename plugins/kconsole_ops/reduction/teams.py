"""How the invocations of a stage share its work."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import kconsole as kc
from kconsole_ops._views import power_of_two_above
from kconsole_ops._workgroups import LAYOUT_TUNABLES
from kconsole_ops.reduction.axes import Span

BUSY = 1 << 17
"""Invocations that keep a large GPU's memory busy."""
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
    """`slices` by `columns` invocations, which reduce one segment by `loads` loads of `width` a round."""

    span: Span
    width: int
    loads: int
    slices: int
    columns: int
    workgroup_size: int
    segment: int
    """The steps along the axis in each segment but the last."""

    @property
    def segments(self) -> int:
        """The parts of the axis that different teams reduce."""
        return kc.ceil_div(self.span.length, self.segment) if self.segment else 1

    @property
    def lanes(self) -> int:
        """The results that an invocation makes side by side."""
        return 1 if self.span.inner == 1 else self.width

    @property
    def blocks(self) -> int:
        """The teams that stand side by side."""
        return kc.ceil_div(self.span.inner // self.lanes, self.columns)

    @property
    def rounds(self) -> int:
        """The most iterations of an invocation."""
        return kc.ceil_div(_steps(self.span, self.width, self.segment), self.slices * self.loads)

    @property
    def invocations(self) -> int:
        """Of the whole stage."""
        return self.span.outer * self.segments * self.blocks * self.slices * self.columns

    def starves(self, words: int) -> bool:
        """Whether so few invocations work so long, on accumulators of `words`, that a split costs less."""
        work = self.rounds * self.loads * self.width * min(words, 2)
        return self.rounds > MOST_ROUNDS or (self.rounds > 1 and work > 64 and self.invocations < BUSY // 2)


def _steps(span: Span, width: int, count: int) -> int:
    """The most loads that `count` steps along the axis take. A row may begin inside a vector."""
    if span.inner > 1:
        return count
    return kc.ceil_div(count + width - math.gcd(span.length, width), width)


def _width(span: Span, widest: int) -> int:
    if span.inner > 1:
        return math.gcd(span.inner, widest)
    return widest if span.length >= 4 * widest else math.gcd(span.length, widest)


def team_for(
    span: Span, widest: int, largest: int, tunables: Mapping[str, Any], longest_segment: int | None = None
) -> Team:
    """The team for loads of up to `widest` elements, in a workgroup of up to `largest` invocations.

    With `longest_segment` the axis is split, until the device is busy.
    """
    width = _width(span, widest)
    steps = max(_steps(span, width, span.length), 1)
    across = span.inner // width if span.inner > 1 else 1
    # Fewer loads put more neighbours on a short row, so that together they fill a cache line.
    vectors = 2 if span.inner == 1 and steps <= 32 else 4
    loads = tunables["LOADS"] or (steps if steps < 8 else vectors if width >= 4 else 8)
    useful = power_of_two_above(kc.ceil_div(steps, loads))
    needed = power_of_two_above(kc.ceil_div(BUSY, span.outer * across))
    if span.inner == 1:
        columns, slices = 1, min(useful, max(needed, power_of_two_above(kc.ceil_div(useful, 2))))
    else:
        slices = min(useful, max(needed, power_of_two_above(kc.ceil_div(useful, MOST_ROUNDS)), 8 // across))
        slices = power_of_two_above(slices)
        columns = min(power_of_two_above(across), tunables["COLUMNS"] or max(32 // width, 256 // slices))
    alone = longest_segment is None and needed * columns > 256
    size = tunables["WORKGROUP_SIZE"] or min(max(slices * columns, 256) if alone else 256, largest)
    columns = min(columns, size) if slices > 1 else 1
    slices = min(slices, size // columns)
    segment = span.length
    if longest_segment:
        depth = slices * loads * (width if span.inner == 1 else 1)
        wanted = max(kc.ceil_div(2 * needed, slices), kc.ceil_div(span.length, depth * MOST_ROUNDS), 2)
        rounds = kc.ceil_div(span.length, depth * min(wanted, tunables["MAX_SPLITS"]))
        segment = min(segment, max(min(rounds, longest_segment // depth), 1) * depth)
    return Team(span, width, loads, slices, columns, size, segment)
