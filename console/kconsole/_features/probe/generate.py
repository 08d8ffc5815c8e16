"""The cases of `--preset probe`."""

from __future__ import annotations

import statistics
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from typing import Any, TypeAlias

import numpy as np

from kconsole._api.op import WORKGROUP_SIZE, Op
from kconsole._features.probe import thresholds
from kconsole._features.probe.drafts import Draft, LegalAnswer
from kconsole._features.probe.space import Point, Space
from kconsole._features.probe.specials import combinations, held, with_specials
from kconsole._features.probe.structured_calls import StructuredCall, structured_calls
from kconsole._model.case import Case
from kconsole._plan.selector import Selector

SMALL = (0, 1, 2, 3, 4, 5, 7, 8, 9)
"""Around 0, 1 and the vector widths."""
FOR_EVERY_EXAMPLE = (0, 1, 67, 72)
FOR_EVERY_DTYPE = (1, 67)
FOR_TUNABLES = ((67, 64), (8199, 8200))
"""Short and long, each with an aligned size for the variants that need one."""
MOST_SPELT_OUT = 1 << 15

Deferred: TypeAlias = Point | StructuredCall
"""Cases that it takes runs of the reference to make. Any worker can do that, in any order."""


def probe_cases(op: Op, selector: Selector) -> list[Case]:
    """The same for the same op and device limits. Raises `PluginError` where the op's declaration fails."""
    space = Space(op, selector)
    parts = ([part] if isinstance(part, Case) else deferred_cases(space, part) for part in outline(space))
    return list(chain.from_iterable(parts))


def outline(space: Space) -> list[Case | Deferred]:
    """The probe's cases in their order, with the slow ones yet to be made."""
    layouts = _layouts(space)
    sized = [point for mix in layouts for point in _sizes(space, mix)]
    edges = list(_edges(space, layouts))
    points = [*sized, *edges, *_other_dtypes(space, sized + edges), *_tunables(space, layouts, edges)]
    plain = {str(point): point for point in points}
    return [
        *_plain(space, plain.values()),
        *(draft.case(space.op, name) for name, draft in _specials(space, layouts).items()),
        *structured_calls(space, layouts, [p for p in sized + edges if p.dtypes == space.mixes[0]]),
        *_plain(space, (p for p in dict.fromkeys(thresholds.folds(space)) if str(p) not in plain)),
    ]


def deferred_cases(space: Space, part: Deferred) -> list[Case]:
    drafts = [(str(part), space.draft(part))] if isinstance(part, Point) else part.drafts(space)
    return [draft.case(space.op, name) for name, draft in drafts if draft]


def _plain(space: Space, points: Iterable[Point]) -> Iterator[Case | Point]:
    for point in points:
        if draft := space.draft(point):
            yield point if draft.data_dependent else draft.case(space.op, str(point))


def _layouts(space: Space) -> list[tuple[str, ...]]:
    """The mixes that get every size: the first, and the one with the most float16, which lies otherwise."""
    first = space.mixes[0]
    other = max(
        space.mixes,
        key=lambda mix: sum((a == "float16") != (b == "float16") for a, b in zip(mix, first, strict=True)),
    )
    return list(dict.fromkeys([first, other]))


def _sizes(space: Space, mix: tuple[str, ...]) -> Iterator[Point]:
    """Around the vector widths and the workgroup size. The examples take turns at most of them.

    Each further size can be one more shader to compile for each variant, which is most of a probe's time.
    """
    first = mix == space.mixes[0]
    steps = [
        step for point in space.points(mix, 4096) for answer in space.answers(point) for step in answer.passes
    ]
    sizes = [np.prod(step.workgroup_size) for step in steps if step.workgroup_size]
    workgroup = int(statistics.mode(sizes or [WORKGROUP_SIZE.default]))
    share = workgroup * max((b.width for step in steps for b in step.bindings.values()), default=1)
    around = [size + offset for size in ((workgroup, share) if first else (share,)) for offset in (-1, 0, 1)]
    reached: set[tuple[int, int]] = set()
    for turn, size in enumerate(dict.fromkeys([*SMALL, *around])):
        yield from _covering(space, _affordable(space, space.points(mix, size, turn)), size, reached)
    for size in (*FOR_EVERY_EXAMPLE, 2 * share + 3) if first else (67,):
        yield from _affordable(space, space.points(mix, size))


def _covering(
    space: Space, points: Iterable[Point], key: int, reached: set[tuple[int, int]]
) -> Iterator[Point]:
    """The first point, and each further one at which some variant is legal for the first time under `key`."""
    for number, point in enumerate(points):
        new = {(key, answer.variant) for answer in space.answers(point)} - reached
        if new or number == 0:
            reached |= new
            yield point


def _affordable(space: Space, points: Iterable[Point]) -> Iterator[Point]:
    return (point for point in points if space.affords(point, thresholds.MOST_ELEMENTS))


def _edges(space: Space, layouts: list[tuple[str, ...]]) -> Iterator[Point]:
    """Where several examples change in the same way at the same size, the smallest stands for all."""
    smallest: dict[object, Point] = {}
    for mix in layouts:
        for example in space.examples:
            for point in thresholds.changes(space, Point(mix, example, 0)):
                key = point.size, tuple((o.variant, o.slow, len(o.passes)) for o in space.answers(point))
                smallest[key] = min(smallest.get(key, point), point, key=space.elements)
    yield from smallest.values()


def _other_dtypes(space: Space, pool: list[Point]) -> Iterator[Point]:
    """A few sizes in each mix, and enough more to reach each variant that the pool reaches."""
    pool = sorted((p for p in pool if p.size >= 64 and p.dtypes == space.mixes[0]), key=space.elements)
    for turn, mix in enumerate(space.mixes):
        reached: set[tuple[int, int]] = set()
        for size in FOR_EVERY_DTYPE:
            yield from _covering(space, space.points(mix, size, turn + size), size, reached)
        yield from _covering(space, space.points(mix, 1027, turn), 0, reached)
        yield from _covering(space, (replace(point, dtypes=mix) for point in pool), 0, reached)


def _tunables(space: Space, layouts: list[tuple[str, ...]], edges: list[Point]) -> Iterator[Point]:
    """Each end of each tunable, in calls where it changes what a variant does."""
    settings = [
        (t.name, value) for t in space.op.tunables for value in thresholds.ends(t) if value != t.default
    ]
    beyond = sorted(
        {tuple(o.variant for o in space.answers(p)): p for p in edges}.values(), key=space.elements
    )
    for turn, setting in enumerate(settings):
        unreached = set(range(len(space.op.variants)))
        for number, sizes in enumerate(FOR_TUNABLES):
            mix = layouts[(turn + number) % len(layouts)]
            pool = _affordable(space, (point for size in sizes for point in space.points(mix, size, turn)))
            waiting = set(range(len(space.op.variants)))
            yield from _affected(space, pool, setting, waiting)
            unreached &= waiting
        yield from _affected(space, beyond, setting, unreached)


def _affected(
    space: Space, pool: Iterable[Point], setting: tuple[str, Any], waiting: set[int]
) -> Iterator[Point]:
    """The points at which the setting changes the passes of a waiting variant, which then waits no more."""
    for point in pool:
        tuned = replace(point, tunables=(setting,))
        changed = {
            v
            for v in waiting
            if _passes(space.answer(tuned, v)) not in (None, _passes(space.answer(point, v)))
        }
        if changed:
            waiting -= changed
            yield tuned


def _passes(answer: LegalAnswer | None) -> str | None:
    """As text, since a uniform may be NaN."""
    return repr(answer.passes) if answer else None


def _specials(space: Space, layouts: list[tuple[str, ...]]) -> dict[str, Draft]:
    drafts = {}
    for mix in space.mixes:
        if mix not in layouts and len(set(mix)) > 1 and "float16" in mix:
            continue
        first = space.draft(next(space.points(mix, 67), Point(mix, 0, 67)))
        inputs = first.call.inputs if first else {}
        specials = {
            p.name: held(p, inputs[p.name].dtype) for p in space.op.inputs if p.name in inputs and not p.host
        }
        size = min(max(combinations(specials), 64), 1024) // 8 * 8 + 11
        points = [point for n in (size, size + 5) for point in space.points(mix, n)]
        small = [point for point in points if space.elements(point) <= MOST_SPELT_OUT]
        for point in _covering(space, small, 0, set()):
            if draft := space.draft(point):
                for label, special in with_specials(space.op, draft, singly=mix in layouts):
                    drafts[f"{point}-{label}"] = special
    return drafts
