"""Chooses the calls that get inputs with structure."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from kconsole._api.tensor import FLOATS
from kconsole._features.probe.drafts import Draft
from kconsole._features.probe.space import Point, Space
from kconsole._features.probe.structures import OFFSETS, Structures

SIZES = (4099, 1027, 67)
"""Each example takes the first that it can afford: several tiles of any usual kernel, and a ragged end."""
ALIGNED = 5
"""Added to one of those, it gives a multiple of 8."""
MOST_ELEMENTS = 1 << 20


@dataclass(frozen=True)
class StructuredCall:
    """One call with the structures of one port, or without a port, with its integers' whole ranges."""

    point: Point
    port: str | None = None
    labels: Sequence[str] | None = None
    """None stands for all."""

    def drafts(self, space: Space) -> Iterator[tuple[str, Draft]]:
        """By name. Each takes a run of the reference, or several."""
        for _, _, structures in _with_structures(space, [self.point]):
            found = (
                s for p in structures.ports if p.name == self.port for s in structures.of(p, self.labels)
            )
            for label, draft in found if self.port else structures.whole_ranges():
                yield f"{self.point}-{label}", draft


def structured_calls(
    space: Space, layouts: Sequence[tuple[str, ...]], pool: Iterable[Point]
) -> Iterator[StructuredCall]:
    """`pool` has calls in the first mix of dtypes, for the variants that no long example reaches."""
    others = [p for p in pool if p.size >= min(SIZES) and space.affords(p, MOST_ELEMENTS)]
    others.sort(key=space.elements)
    for mix in space.mixes:
        if mix in layouts:
            yield from _all_structures(space, _points(space, mix, others, every=mix == space.mixes[0]))
        elif not set(mix) <= {*FLOATS, "bool"}:
            yield from _integer_ranges(space, _points(space, mix, others, every=False))


def _points(space: Space, mix: tuple[str, ...], pool: Sequence[Point], *, every: bool) -> Iterator[Point]:
    """Each long example if `every`, and then each call that gives a variant a new count of passes."""
    long = []
    for example in space.examples:
        sized = (Point(mix, example, size) for size in SIZES)
        long += [point for point in sized if space.elements(point) and space.affords(point, MOST_ELEMENTS)][
            :1
        ]
    aligned = (Point(mix, point.example, point.size + ALIGNED) for point in long)
    reached: set[tuple[int, int]] = set()
    for point in dict.fromkeys((*long, *aligned, *(Point(mix, p.example, p.size) for p in pool))):
        new = {(answer.variant, len(answer.passes)) for answer in space.answers(point)} - reached
        if new or (every and point in long):
            reached |= new
            yield point


def _with_structures(space: Space, points: Iterable[Point]) -> Iterator[tuple[Point, Draft, Structures]]:
    return ((p, draft, Structures(space.op, draft)) for p in points if (draft := space.draft(p)))


def _all_structures(space: Space, points: Iterable[Point]) -> Iterator[StructuredCall]:
    """On the largest port of each call, and on every other port in the call in which it is largest."""
    calls = list(_with_structures(space, points))
    largest: dict[str, tuple[int, Point]] = {}
    for point, draft, structures in calls:
        for port in structures.ports:
            if (size := draft.call[port.name].size) > largest.get(port.name, (0,))[0]:
                largest[port.name] = size, point
    for point, draft, structures in calls:
        main = max(structures.ports, key=lambda port: draft.call[port.name].size, default=None)
        ports = [port for port in structures.ports if port is main or largest[port.name][1] == point]
        yield from [StructuredCall(point)] if structures.integers else []
        yield from (StructuredCall(point, port.name) for port in ports)


def _integer_ranges(space: Space, points: Iterable[Point]) -> Iterator[StructuredCall]:
    """The whole range, and each end of it for the first port."""
    for point, _, structures in _with_structures(space, points):
        for port in structures.integers[:1]:
            yield from (StructuredCall(point), StructuredCall(point, port.name, OFFSETS))
