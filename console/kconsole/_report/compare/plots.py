"""The geometry of a report's plots, in pixels. The page's template draws it as SVG."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from kconsole._base.text import duration
from kconsole._features.compare.comparison import Comparison
from kconsole._features.compare.runs import RecordedRun
from kconsole._report.compare.tables import by_case, percent, plain


@dataclass(frozen=True)
class PlotAxis:
    title: str
    low: float
    high: float
    pixels: int
    ticks: Mapping[float, str]
    log: bool = False

    def at(self, value: float) -> float:
        scale: Callable[[float], float] = math.log if self.log else float
        share = (scale(value) - scale(self.low)) / (scale(self.high) - scale(self.low))
        return round(share * self.pixels, 1)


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
    return Bars(_linear("share of ceiling", [1.0, *shares], 420), rows) if rows else None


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
            _logarithmic("bytes a run", [point.x for point in points], 260, _size, base=4),
            _linear("GB/s", [point.y for point in points], 160),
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
    x, y = (_logarithmic(f"{side} time", times, 380, duration, base=10) for side in ("old", name))
    points.sort(key=lambda point: point.style in ("slower", "faster"))
    return Scatter(f"old against {name}", x, y, points, diagonal=True)


def _size(nbytes: float) -> str:
    power = min(max(int(math.log2(nbytes)) // 10, 0), 3)
    return f"{nbytes / 1024**power:.4g} {('B', 'KiB', 'MiB', 'GiB')[power]}"


def _linear(title: str, values: Sequence[float], pixels: int) -> PlotAxis:
    """From zero, in at most six round steps."""
    top = max(values)
    unit = 10.0 ** math.floor(math.log10(top / 6))
    step = next(unit * factor for factor in (1, 2, 2.5, 5, 10, 20) if unit * factor * 6 >= top)
    count = math.ceil(top / step)
    return PlotAxis(title, 0, step * count, pixels, {step * i: f"{step * i:g}" for i in range(count + 1)})


def _logarithmic(
    title: str, values: Sequence[float], pixels: int, label: Callable[[float], str], base: float
) -> PlotAxis:
    """Between whole powers of `base`, with at most five labels."""
    low = math.floor(math.log(min(values), base))
    high = max(math.ceil(math.log(max(values), base)), low + 1)
    powers = range(low, high + 1, math.ceil((high - low) / 4))
    return PlotAxis(title, base**low, base**high, pixels, {base**p: label(base**p) for p in powers}, log=True)
