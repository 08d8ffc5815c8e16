"""The geometry of a report's plots, in pixels. The page's template draws it as SVG."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from kconsole._base.text import duration
from kconsole._features.compare.comparison import Comparison
from kconsole._features.compare.runs import RecordedRun
from kconsole._report.compare.tables import by_case, percent
from kconsole._report.html.axes import PlotAxis, linear, logarithmic
from kconsole._report.tables import plain


@dataclass(frozen=True)
class Marker:
    x: float
    y: float
    style: str
    """A class of the page's style sheet."""
    tip: str


@dataclass(frozen=True)
class Scatter:
    title: str
    x: PlotAxis
    y: PlotAxis
    points: Sequence[Marker]
    diagonal: bool = False


@dataclass(frozen=True)
class Bars:
    axis: PlotAxis
    rows: Mapping[str, Sequence[float | None]]
    """For each case, a value for each run."""


def share_of_ceiling(runs: Mapping[str, RecordedRun]) -> Bars | None:
    rows = {
        title: [entry.of_ceiling if entry else None for entry in entries]
        for title, entries in by_case(list(runs.values())).items()
        if any(entry and entry.of_ceiling for entry in entries)
    }
    shares = [share for row in rows.values() for share in row if share]
    return Bars(linear("share of ceiling", [1.0, *shares], 420), rows) if rows else None


def speed_against_size(runs: Mapping[str, RecordedRun]) -> list[Scatter]:
    by_op = defaultdict(list)
    for index, (name, run) in enumerate(runs.items()):
        for entry in run.results:
            if entry.bytes and entry.gbps:
                tip = plain(f"{entry.id}, {name}: {_size(entry.bytes)} at {entry.gbps:,.1f} GB/s")
                op = plain(entry.op or entry.id.partition("/")[0])
                by_op[op].append(Marker(entry.bytes, entry.gbps, f"run{index % 6}", tip))
    return [
        Scatter(
            op,
            logarithmic("bytes a run", [point.x for point in points], 260, _size, base=4),
            linear("GB/s", [point.y for point in points], 160),
            points,
        )
        for op, points in sorted(by_op.items())
    ]


def old_against_new(comparison: Comparison, name: str) -> Scatter | None:
    points = [
        Marker(
            row.old.time,
            row.old.time * row.change.ratio,
            row.verdict.replace(" ", "-"),
            plain(f"{row.title}: {percent(row.change.ratio)}, {row.verdict}"),
        )
        for row in comparison.rows
        if row.change and row.old and row.old.time
    ]
    if not points:
        return None
    times = [value for point in points for value in (point.x, point.y)]
    x, y = (logarithmic(f"{side} time", times, 380, duration, base=10) for side in ("old", name))
    points.sort(key=lambda point: point.style in ("slower", "faster"))
    return Scatter(f"old against {name}", x, y, points, diagonal=True)


def _size(nbytes: float) -> str:
    power = min(max(int(math.log2(nbytes)) // 10, 0), 3)
    return f"{nbytes / 1024**power:.4g} {('B', 'KiB', 'MiB', 'GiB')[power]}"
