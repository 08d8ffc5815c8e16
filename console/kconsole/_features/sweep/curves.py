"""A variant's speed along a sweep, and the places on such curves that a reader should see."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

LEAST_LEAD = 1.05
"""However steady two times are, a smaller ratio is a tie."""
CLIFF = 1.5
"""The factor by which speed falls at a cliff, at least."""


@dataclass(frozen=True)
class Point:
    x: float
    speed: float
    ceiling: float | None
    """The speed of the ceiling that was timed beside it."""
    noise: float
    id: str
    """Of its case."""


@dataclass(frozen=True)
class Curve:
    variant: str
    points: tuple[Point, ...]
    """By rising `x`."""

    def stretches(self, xs: Sequence[float]) -> list[list[Point]]:
        """The points to join by lines, which break at each of the sweep's `xs` that has none."""
        places = {x: place for place, x in enumerate(xs)}
        found: list[list[Point]] = []
        for point in self.points:
            if not found or places[found[-1][-1].x] + 1 != places[point.x]:
                found.append([])
            found[-1].append(point)
        return found


@dataclass(frozen=True)
class Overtaking:
    """`winner` takes the lead from `loser` where their lines cross, between two values of the sweep."""

    winner: str
    loser: str
    before: float
    after: float
    x: float
    speed: float


@dataclass(frozen=True)
class Cliff:
    """Speed falls from one value of the sweep to the next, and the ceiling's does not fall with it."""

    variant: str
    top: Point
    foot: Point
    replaces: str | None = None
    """The variant at the top, where that is another, which does not run at the foot."""

    @property
    def drop(self) -> float:
        """The fraction of the speed that is lost."""
        return 1 - self.foot.speed / self.top.speed


def overtakings(curves: Sequence[Curve], logarithmic: bool) -> Iterator[Overtaking]:
    """Each change of the fastest variant, from one that was clearly ahead to one that is."""
    columns = _columns(curves)
    leader, since = "", 0
    for place, column in enumerate(columns):
        fastest = _fastest(column)
        if leader in column and not _clearly_faster(column[fastest], column[leader], LEAST_LEAD):
            continue
        pairs = [(c[leader], c[fastest]) for c in columns[since : place + 1] if leader in c and fastest in c]
        if leader in column and any(_clearly_faster(old, new, LEAST_LEAD) for old, new in pairs):
            last = max(index for index, (old, new) in enumerate(pairs) if old.speed >= new.speed)
            yield _crossing(fastest, leader, pairs[last], pairs[last + 1], logarithmic)
            since = place
        leader = fastest


def cliffs(curves: Sequence[Curve], xs: Sequence[float]) -> Iterator[Cliff]:
    """Those along each curve, and those where the fastest variant ends and a far slower one begins."""
    columns = {next(iter(column.values())).x: column for column in _columns(curves)}
    for before, after in pairwise(columns.get(x) for x in xs):
        if not (before and after):
            continue
        found = [Cliff(variant, before[variant], after[variant]) for variant in after if variant in before]
        old, new = _fastest(before), _fastest(after)
        if old not in after and new not in before:
            found.append(Cliff(new, before[old], after[new], old))
        yield from filter(_is_steep, found)


def _columns(curves: Sequence[Curve]) -> list[dict[str, Point]]:
    """For each `x` that has a point, in rising order, the points by variant."""
    columns: dict[float, dict[str, Point]] = {}
    for curve in curves:
        for point in curve.points:
            columns.setdefault(point.x, {})[curve.variant] = point
    return [columns[x] for x in sorted(columns)]


def _fastest(column: dict[str, Point]) -> str:
    return max(column, key=lambda variant: column[variant].speed)


def _clearly_faster(fast: Point, slow: Point, factor: float) -> bool:
    """Whether the ratio passes the factor by more than the spread of the samples."""
    return math.log(fast.speed / slow.speed) > math.log(factor) + math.hypot(fast.noise, slow.noise)


def _is_steep(cliff: Cliff) -> bool:
    top, foot = cliff.top, cliff.foot
    shared = top.ceiling / foot.ceiling if top.ceiling and foot.ceiling else 1.0
    return _clearly_faster(top, foot, CLIFF * max(shared, 1.0))


def _crossing(
    winner: str, loser: str, before: tuple[Point, Point], after: tuple[Point, Point], logarithmic: bool
) -> Overtaking:
    """Where the lines cross as a chart draws them. Each pair has the loser's point, then the winner's."""
    (start, chaser), (end, leader) = before, after
    gap = start.speed - chaser.speed
    share = gap / (gap + leader.speed - end.speed)
    x = start.x * (end.x / start.x) ** share if logarithmic else start.x + (end.x - start.x) * share
    return Overtaking(winner, loser, start.x, end.x, x, start.speed + (end.speed - start.speed) * share)
