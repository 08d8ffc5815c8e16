"""Finds results that depend on the subgroup size."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping

from kconsole._model.plan import Plan, Step
from kconsole._model.results import Finding
from kconsole._worker.sanitizer.places import lane_counts, place_of
from kconsole._worker.simulator.events import Dispatch, Mask, Site
from kconsole._worker.simulator.observer import Observer

_BUILTIN = re.compile(r"@builtin\s*\(\s*(subgroup_\w+|num_subgroups)")


def has_subgroups(plan: Plan) -> bool:
    return any("subgroups" in step.features for step in plan.steps)


class SubgroupUse(Observer):
    """Notes at which subgroup sizes each operation ran, and at which it read a lane that was not there."""

    def __init__(self) -> None:
        self.ran: dict[tuple[str, int | None], set[int]] = {}
        self.undefined: dict[tuple[str, int | None], set[int]] = {}

    def begin_dispatch(self, dispatch: Dispatch) -> None:
        self._dispatch = dispatch

    def subgroup(self, site: Site, name: str, mask: Mask, undefined: Mask | None) -> None:
        place, lanes = place_of(self._dispatch.step, site), self._dispatch.lanes
        self.ran.setdefault(place, set()).add(lanes)
        if undefined is not None:
            self.undefined.setdefault(place, set()).add(lanes)


def lanes_finding(plan: Plan, use: SubgroupUse, wrong: Mapping[int, str], right: Collection[int]) -> Finding:
    """`wrong` has what is amiss at each size. Where no size is `right`, the device's own was."""
    first = min(wrong)
    message = (
        f"the result is right {f'with {lane_counts(right)}' if right else 'on the device'}, "
        f"and wrong with {lane_counts(wrong)}. At {first}, {wrong[first]}"
    )
    for place, sizes in use.undefined.items():
        if sizes.isdisjoint(right):
            reads = f"With {lane_counts(sizes)}, this line reads a lane that is inactive or absent."
            return Finding("lanes", *place, f"{message} {reads}")
    step = next(step for step in plan.steps if "subgroups" in step.features)
    return Finding("lanes", *next(iter(use.ran), _first_builtin(step)), message)


def _first_builtin(step: Step) -> tuple[str, int | None]:
    found = _BUILTIN.search(step.wgsl)
    if not found:
        return step.template, None
    return place_of(step, Site(step.wgsl.count("\n", 0, found.start()) + 1, ()))
