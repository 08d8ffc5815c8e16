"""Finds the sizes at which an op's variants change their decisions, and at which their grids fold."""

from __future__ import annotations

import bisect
from collections.abc import Hashable, Iterator
from dataclasses import replace
from itertools import pairwise
from numbers import Integral

from kconsole._api.op import Tunable
from kconsole._features.probe.space import Point, Space

STEP = 8
"""Sizes are compared at the same remainder of this, since alignment changes a selector's decision too."""
MOST_ELEMENTS = 1 << 22
MOST_FOLDED_ELEMENTS = (1 << 24) + (1 << 16)
"""Enough to fold workgroups of 32 invocations with 8 elements each."""


def ends(tunable: Tunable) -> list[int | bool | str]:
    """Of a range of numbers, with the least above 0, since 0 often means that the selector chooses."""
    legal = tunable.legal
    if type(tunable.default) is not int:
        return list(legal)
    numbers = sorted(
        int(value) for value in ([*legal[:2], *legal[-2:]] if isinstance(legal, range) else legal)
    )
    return list(dict.fromkeys([numbers[0], *[n for n in numbers if n > 0][:1], numbers[-1]]))


def changes(space: Space, start: Point) -> Iterator[Point]:
    """Both sides of each size at which the winner, the legal variants or their passes change."""

    def decision(size: int) -> Hashable:
        found = space.answers(replace(start, size=size))
        winner = min(found, key=lambda answer: answer.slow, default=None)
        return winner and winner.variant, tuple((answer.variant, len(answer.passes)) for answer in found)

    ladder = [1 << n for n in range(3, MOST_ELEMENTS.bit_length())]
    ladder = [size for size in ladder if space.affords(replace(start, size=size), MOST_ELEMENTS)]
    edges = [size for size in range(STEP + 1, 2 * STEP) if decision(size) != decision(size - STEP)]
    pending = list(pairwise(ladder))
    while pending:
        low, high = pending.pop()
        if decision(low) == decision(high):
            continue
        if high - low > STEP:
            middle = (low + high) // 2
            pending += [(low, middle), (middle, high)]
        else:
            edge = next(size for size in range(low + 1, high + 1) if decision(size) != decision(size - STEP))
            edges.append(edge)
            # A variant for aligned sizes takes over at the first of them, not at the edge.
            if decision(high) not in (decision(edge - 1), decision(edge)) or decision(low) not in (
                decision(edge - 1),
                decision(edge),
            ):
                yield from (replace(start, size=size) for size in (low, high))
        if len(edges) > 32:
            break  # The selector follows something other than the magnitude of this extent.
    for edge in sorted(edges):
        yield from (replace(start, size=size) for size in (edge - 1, edge))


def folds(space: Space) -> Iterator[Point]:
    """Small calls that together fold the grid of each variant that can fold, and one just short of it."""
    limit = space.device.limits["maxComputeWorkgroupsPerDimension"]
    cheapest = {}
    for variant in range(len(space.op.variants)):
        starts = [
            _with_most_workgroups(space, point, variant) for point in space.points(space.mixes[0], 1 << 14)
        ]
        # An odd count leaves the folded grid a spare workgroup, which must do nothing.
        found = [point for start in starts if (point := _first_past(space, start, variant, limit + 1))]
        if found:
            cheapest[variant] = min(found, key=space.elements)
    taken: list[Point] = []
    for variant, point in sorted(cheapest.items(), key=lambda item: -space.elements(item[1])):
        if not any(_workgroups(space, other, variant) > limit + 1 for other in taken):
            taken.append(point)
    yield from taken
    if cheapest:
        variant, point = min(cheapest.items(), key=lambda item: space.elements(item[1]))
        if edge := _first_past(space, point, variant, limit):
            yield replace(edge, size=max(edge.size - STEP, 1) // STEP * STEP + STEP * (edge.size % STEP > 0))


def _workgroups(space: Space, point: Point, variant: int) -> int:
    """The most of any pass whose grid the engine folds."""
    answer = space.answer(point, variant)
    counts = (step.workgroups for step in answer.passes if not step.plain) if answer else ()
    return max((int(count) for count in counts if isinstance(count, Integral)), default=0)


def _with_most_workgroups(space: Space, point: Point, variant: int) -> Point:
    """With the tunables that give the variant the most workgroups."""
    for tunable in space.op.tunables:
        others = [replace(point, tunables=(*point.tunables, (tunable.name, v))) for v in ends(tunable)]
        point = max([point, *others], key=lambda other: _workgroups(space, other, variant))
    return point


def _first_past(space: Space, start: Point, variant: int, count: int) -> Point | None:
    """The least size with more workgroups than `count`, if it is affordable."""

    def past(size: int) -> bool:
        return _workgroups(space, replace(start, size=size), variant) > count

    low = 0
    for high in (((1 << n) + (1 << n - 9)) // STEP * STEP for n in range(9, 25)):
        if not space.affords(replace(start, size=high), MOST_FOLDED_ELEMENTS):
            break
        if past(high):
            aligned = range(low, high + 1, STEP)
            top = aligned[bisect.bisect_left(aligned, True, key=past)]
            return replace(
                start, size=next(size for size in range(max(top - STEP, 0) + 1, top + 1) if past(size))
            )
        low = high
    return None
