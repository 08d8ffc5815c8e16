"""Counts each line's memory traffic, bank conflicts and active lanes."""

from __future__ import annotations

import collections
import math
from collections.abc import Iterator

import numpy as np

from kconsole._model.plan import Plan
from kconsole._model.trace import SECTOR_BYTES, Cost, Costs, Hotspot, PassCosts, SourceLine
from kconsole._wgsl import tree
from kconsole._wgsl.source import split
from kconsole._worker.sanitizer.sampling import sample
from kconsole._worker.simulator.dispatch import Buffers, grid_of, simulate
from kconsole._worker.simulator.events import Access, Batch, Dispatch, Mask, Site
from kconsole._worker.simulator.observer import Observer
from kconsole._worker.simulator.subgroups import by_subgroup
from kconsole._worker.trace.traffic import BANK_BYTES, BANKS, bank_cycles, sectors

WORST = 3
_NEGLIGIBLE = 0.01
"""A waste below this share of the kernel's total is not worth words."""


class Counter(Observer):
    def __init__(self) -> None:
        self.lines: dict[int, collections.defaultdict[str, float]] = collections.defaultdict(
            lambda: collections.defaultdict(float)
        )
        """By line, the fields of its `Cost`."""
        self._last: tuple[Mask | None, int, float] = None, 0, 0.0

    def begin_dispatch(self, dispatch: Dispatch) -> None:
        self._step, self._lanes = dispatch.step, dispatch.lanes

    def begin_batch(self, batch: Batch) -> None:
        self._batch = batch

    def _add(self, site: Site, **counts: float) -> None:
        totals = self.lines[site.author_line(self._step)]
        for name, count in counts.items():
            totals[name] += count

    def statement(self, site: Site, node: tree.Node, mask: Mask) -> None:
        if mask is not self._last[0]:
            issued = np.count_nonzero(by_subgroup(self._batch, self._lanes, mask, mask, False).any(axis=-1))
            self._last = mask, int(issued), int(np.count_nonzero(mask)) / self._lanes
        self._add(site, issued=self._last[1], busy=self._last[2])

    def branch(self, site: Site, node: tree.Node, mask: Mask, taken: Mask) -> None:
        if isinstance(node, tree.For | tree.While | tree.Loop):
            self.statement(site, node, mask)

    def access(self, access: Access) -> None:
        if access.variable.space == "storage":
            used, fetched = sectors(self._batch, self._lanes, access)
            self._add(access.site, used_bytes=used, fetched_bytes=fetched)
        elif access.variable.space == "workgroup":
            requests, cycles = bank_cycles(self._batch, self._lanes, access)
            self._add(access.site, bank_requests=requests, bank_cycles=cycles)


def _pass_costs(plan: Plan, number: int, counter: Counter, scale: float) -> PassCosts:
    step, lines = plan.steps[number], []
    texts, total = step.wgsl.splitlines(), collections.defaultdict[str, float](float)
    costs = {line: {name: n * scale for name, n in counts.items()} for line, counts in counter.lines.items()}
    for counts in costs.values():
        for name, count in counts.items():
            total[name] += count
    spans = (range(span.line, span.line + span.text.count("\n") + 1) for span in split(step.wgsl))
    for line in sorted({line for span in spans if any(n in costs for n in span) for line in span}):
        cost = Cost(**costs[line]) if line in costs else None
        lines.append(SourceLine(line, step.origins[line - 1], texts[line - 1].rstrip(), cost))
    return PassCosts(number, step.label, tuple(lines), Cost(**total))


def _wastes(cost: Cost, lanes: int) -> Iterator[tuple[float, str]]:
    """Each in the unit of `Cost.total`."""
    if cost.used:
        yield (
            (cost.fetched_bytes - cost.used_bytes) / SECTOR_BYTES,
            f"uses {cost.used:.0%} of the {cost.fetched_bytes:,.0f} bytes that it moves in storage. "
            "Have neighbouring lanes touch neighbouring elements.",
        )
    if cost.conflicts:
        yield (
            cost.bank_cycles - cost.bank_requests,
            f"takes {cost.conflicts:.1f} cycles for an access to workgroup memory, from bank conflicts. "
            "Pad the rows of the array, or have neighbouring lanes touch neighbouring words.",
        )
    if cost.active:
        yield (
            cost.issued - cost.busy,
            f"runs with {cost.active * lanes:.3g} of {lanes} lanes active on average. "
            "Have whole subgroups take the same path.",
        )


def _worst(passes: list[PassCosts], lanes: int) -> tuple[Hotspot, ...]:
    """Each of the author's lines is named once for a pass, where it wastes most."""
    least = _NEGLIGIBLE * sum(each.cost.total for each in passes)
    ranked = [
        (waste, Hotspot(each.step, line.number, line.origin, message))
        for each in passes
        for line in each.lines
        if line.cost
        for waste, message in _wastes(line.cost, lanes)
        if waste > least
    ]
    distinct: dict[object, Hotspot] = {}
    for _, spot in sorted(ranked, key=lambda pair: -pair[0]):
        distinct.setdefault((spot.step, spot.origin or spot.number), spot)
    return tuple(distinct.values())[:WORST]


def model_costs(plan: Plan, buffers: Buffers, lanes: int, share: float) -> Costs:
    """Of the passes that are timed, each from that share of its workgroups. Raises `SimulationError`."""
    passes, ran, workgroups = [], 0, 0
    for number, step in enumerate(plan.steps):
        counter, grid = Counter(), grid_of(step, buffers)
        chosen, total = sample(grid, share), math.prod(grid)
        simulate(step, buffers, lanes=lanes, observers=[] if step.prepare else [counter], workgroups=chosen)
        ran, workgroups = ran + (len(chosen) if chosen else total), workgroups + total
        if not step.prepare:
            passes.append(_pass_costs(plan, number, counter, total / len(chosen) if chosen else 1))
    notes = [
        f"This is a model, not a measurement: subgroups of {lanes} lanes, {SECTOR_BYTES}-byte sectors with "
        f"no cache, and {BANKS} banks of {BANK_BYTES} bytes."
    ]
    if ran < workgroups:
        later = " Later passes read what the others left unwritten." * (len(plan.steps) > 1)
        notes.append(f"The counts are scaled up from {ran:,} of {workgroups:,} workgroups.{later}")
    return Costs(passes=tuple(passes), worst=_worst(passes, lanes), lanes=lanes, notes=tuple(notes))
