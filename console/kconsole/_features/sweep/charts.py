"""The chart of a sweep, as data that every front end draws: speed against one variable."""

from __future__ import annotations

import math
import statistics
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from kconsole._base.text import masked
from kconsole._features.sweep.curves import Cliff, Curve, Overtaking, Point, cliffs, overtakings
from kconsole._load.cases.slots import spelt
from kconsole._model.case import Case, SweepPoint
from kconsole._model.results import Result

LOGARITHMIC_SPAN = 4
"""Positive values that span more than this factor get a logarithmic axis."""


@dataclass(frozen=True, kw_only=True)
class Chart:
    """The speed axis is linear, from 0."""

    title: str
    variable: str
    cases: Mapping[float, str]
    """The id of the case at each value of the variable, in rising order, also where nothing has run yet."""
    logarithmic: bool
    """Whether the variable's axis is."""
    unit: str
    """`GB/s` or `GFLOP/s`."""
    curves: tuple[Curve, ...]
    """In the order in which the variants first ran. A wrong result has no point."""
    ceiling: tuple[tuple[float, float], ...]
    """Each `x` at which one was timed, with its speed."""
    overtakings: tuple[Overtaking, ...]
    cliffs: tuple[Cliff, ...]
    failures: tuple[tuple[float, str], ...]
    """The `x` and the variant of each result that failed or erred."""

    @cached_property
    def xs(self) -> tuple[float, ...]:
        return tuple(self.cases)

    @property
    def top(self) -> float:
        """The highest speed in it, or 0 while nothing is timed."""
        speeds = [point.speed for curve in self.curves for point in curve.points]
        return max([0.0, *speeds, *(speed for _, speed in self.ceiling)])

    def share(self, x: float) -> float:
        """How far along its axis a value lies, from 0 to 1."""
        ends = self.xs[0], self.xs[-1], x
        low, high, at = map(math.log, ends) if self.logarithmic else ends
        return (at - low) / (high - low)


def charts(cases: Iterable[Case], results: Iterable[Result]) -> list[Chart]:
    """One for each run of two or more cases of a sweep that differ in a number alone.

    Any of the results may be missing, as they are during a run.
    """
    by_id: dict[str, list[Result]] = {}
    for result in results:
        by_id.setdefault(result.id, []).append(result)
    sweeps: dict[str, list[tuple[Case, SweepPoint]]] = {}
    for case in cases:
        if case.sweep:
            sweeps.setdefault(case.sweep.sweep, []).append((case, case.sweep))
    return [_chart(*series, by_id) for members in sweeps.values() for series in _series(members)]


def chart_of(case: Case, cases: Iterable[Case], results: Iterable[Result]) -> Chart | None:
    """The chart that has the case, if one does."""
    sweep = case.sweep and case.sweep.sweep
    kin = [other for other in cases if other.sweep and other.sweep.sweep == sweep] if sweep else []
    found = charts(kin, results) if kin else []
    return next((chart for chart in found if case.id in chart.cases.values()), None)


def _series(members: Sequence[tuple[Case, SweepPoint]]) -> Iterator[tuple[str, str, dict[float, str]]]:
    """The title, the variable and the cases of each chart of a sweep.

    The variable is the number with the most values. Numbers that change along with it, as in a list of
    points where M = N, stay in the chart. Each combination of the other variables has a chart of its own.
    """
    points = [point.values for _, point in members]
    numeric = [name for name in points[0] if all(_is_number(point.get(name)) for point in points)]
    if not numeric:
        return
    variable = max(reversed(numeric), key=lambda name: len({point[name] for point in points}))
    count = len({point[variable] for point in points})
    tied = [name for name in numeric if len({(point[variable], point[name]) for point in points}) == count]
    tied = [name for name in tied if len({point[name] for point in points}) > 1]
    groups: dict[str, tuple[str, dict[float, str]]] = {}
    for case, point in members:
        fixed = {name: value for name, value in point.values.items() if name not in tied}
        if (key := repr(sorted(fixed.items()))) not in groups:
            groups[key] = masked(f"{case.op.rpartition('.')[2]} {spelt(point.name, fixed)}"), {}
        groups[key][1][point.values[variable]] = case.id
    yield from (
        (title, variable, dict(sorted(ids.items()))) for title, ids in groups.values() if len(ids) > 1
    )


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) < 1e30


def _chart(
    title: str, variable: str, cases: Mapping[float, str], by_id: Mapping[str, Sequence[Result]]
) -> Chart:
    results = [(x, result) for x, id in cases.items() for result in by_id.get(id, ())]
    timed = [(x, result) for x, result in results if result.status == "pass" and result.timing]
    in_flops = bool(timed and timed[-1][1].gflops and timed[-1][1].bound != "memory")
    points: dict[str, dict[float, Point]] = {}
    ceilings: dict[float, list[float]] = {}
    for x, result in timed:
        if result.timing and (speed := result.gflops if in_flops else result.gbps):
            ceiling = speed / result.of_ceiling if result.of_ceiling else None
            point = Point(x, speed, ceiling, result.timing.noise, result.id)
            points.setdefault(result.variant or "", {})[x] = point
            ceilings.setdefault(x, []).extend([ceiling] if ceiling else [])
    curves = tuple(Curve(variant, tuple(line.values())) for variant, line in points.items())
    xs = list(cases)
    logarithmic = 0 < xs[0] * LOGARITHMIC_SPAN < xs[-1]
    return Chart(
        title=title,
        variable=variable,
        cases=cases,
        logarithmic=logarithmic,
        unit="GFLOP/s" if in_flops else "GB/s",
        curves=curves,
        ceiling=tuple((x, statistics.median(speeds)) for x, speeds in ceilings.items() if speeds),
        overtakings=tuple(overtakings(curves, logarithmic)),
        cliffs=tuple(cliffs(curves, xs)),
        failures=tuple((x, r.variant or "") for x, r in results if r.status in ("fail", "error")),
    )
