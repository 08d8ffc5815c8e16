"""The geometry of a sweep's chart on a page, in pixels."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from kconsole._base.text import digits, printable
from kconsole._features.sweep.charts import Chart
from kconsole._features.sweep.curves import Point
from kconsole._report.html.axes import PlotAxis, linear
from kconsole._report.sweep import words

WIDTH, HEIGHT = 720, 320
LABEL_PIXELS = 46
"""The least distance between two labels of the variable's axis."""
COLOURS = 6


@dataclass(frozen=True)
class Shape:
    kind: str
    """`line`, `point`, `ceiling`, `overtaking`, `cliff` or `failure`."""
    places: Sequence[tuple[float, float]]
    """From the top left."""
    style: str
    """A class of the page's style sheet."""
    tip: str


@dataclass(frozen=True)
class SweepPlot:
    title: str
    x: PlotAxis
    y: PlotAxis
    shapes: Sequence[Shape]
    """In the order of drawing."""
    legend: Mapping[str, str]
    """The style of each variant."""
    remarks: Sequence[str]


def variant_styles(charts: Iterable[Chart]) -> dict[str, str]:
    """A variant looks the same in every chart. Past the last colour, lines are dashed."""
    variants = dict.fromkeys(curve.variant for chart in charts for curve in chart.curves)
    return {
        variant: f"run{(index + 1) % COLOURS}" + " dashed" * (index // COLOURS % 2)
        for index, variant in enumerate(variants)
    }


def sweep_plot(chart: Chart, styles: Mapping[str, str]) -> SweepPlot:
    """The chart must have a speed."""
    x = PlotAxis(chart.variable, chart.xs[0], chart.xs[-1], WIDTH, _ticks(chart), chart.logarithmic)
    y = linear(chart.unit, [chart.top], HEIGHT)

    def at(value: float, speed: float) -> tuple[float, float]:
        return x.at(value), round(HEIGHT - y.at(speed), 1)

    def along(*points: Point) -> list[tuple[float, float]]:
        return [at(point.x, point.speed) for point in points]

    def tip(variant: str, point: Point) -> str:
        return printable(f"{variant}: {digits(point.speed)} {chart.unit} ±{point.noise:.1%}, {point.id}")

    shapes = [Shape("ceiling", [at(*place) for place in chart.ceiling], "", "the ceiling")]
    shapes += (Shape("cliff", along(c.top, c.foot), "", words.cliff_words(chart, c)) for c in chart.cliffs)
    for curve in chart.curves:
        name, style = printable(curve.variant), styles[curve.variant]
        shapes += (Shape("line", along(*points), style, name) for points in curve.stretches(chart.xs))
        shapes += (Shape("point", along(point), style, tip(name, point)) for point in curve.points)
    for found in chart.overtakings:
        shapes.append(
            Shape("overtaking", [at(found.x, found.speed)], "", words.overtaking_words(chart, found))
        )
    for value, variant in chart.failures:
        fault = printable(f"{variant} fails {chart.cases[value]}".strip())
        shapes.append(Shape("failure", [at(value, 0)], "", fault))
    legend = {printable(curve.variant): styles[curve.variant] for curve in chart.curves}
    return SweepPlot(words.heading(chart), x, y, shapes, legend, list(words.summary(chart)))


def _ticks(chart: Chart) -> dict[float, str]:
    """The values of the sweep, as many as have room."""
    ticks, last = dict[float, str](), 0.0
    for value in chart.xs:
        label, place = words.value_label(value), chart.share(value) * WIDTH
        if place - last >= max(LABEL_PIXELS, 8 * len(label)) or not ticks:
            ticks[value], last = label, place
    return ticks
