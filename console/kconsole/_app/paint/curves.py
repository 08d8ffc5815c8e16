"""A sweep's chart in characters. Each variant has a shape as well as a colour."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import groupby
from typing import TypeAlias

from rich.text import Text

from kconsole._app.paint.charts import braille, stroke
from kconsole._app.paint.text import line
from kconsole._base.text import digits
from kconsole._features.sweep.charts import Chart
from kconsole._report.sweep.words import value_label

Mark: TypeAlias = tuple[str, str]
"""A character and its style."""

CEILING, OVERTAKING, CLIFF, FAILURE = (
    ("┄", "muted"),
    ("✕", "strong"),
    ("▼", "bad.strong"),
    ("✗", "bad.strong"),
)
_SHAPES, _HUES = "●■◆○□◇▣◎", ("info", "accent", "good", "warn", "key")


def curve_mark(place: int) -> Mark:
    return _SHAPES[place % len(_SHAPES)], _HUES[place % len(_HUES)]


def chart_lines(chart: Chart, width: int, height: int, at: float, front: str | None) -> list[Text]:
    """`height` includes the axis and its labels. `at` is the selected value, and `front` is drawn last."""
    rows, top = max(height - 2, 2), chart.top or 1.0
    ticks = {round((rows - 1) * n / parts) for parts in [max((rows - 1) // 4, 1)] for n in range(parts + 1)}
    labels = {y: digits(top * (1 - y / (rows - 1))) if y < rows - 1 else "0" for y in ticks if chart.top}
    gutter = max(map(len, ["0000", *labels.values()]))
    columns = max(width - gutter - 3, 2)

    def dot(x: float, speed: float) -> tuple[int, int]:
        """The ends of the speed axis are in the middle of their rows, as their labels are."""
        return round(chart.share(x) * (2 * columns - 1)), 1 + round((1 - speed / top) * (4 * rows - 4))

    cells: dict[tuple[int, int], Mark] = {}

    def put(x: float, speed: float, mark: Mark) -> None:
        across, down = dot(x, speed)
        cells[across // 2, down // 4] = mark

    cells |= {(dot(at, 0)[0] // 2, y): ("┊", "faint") for y in range(rows)}
    dashes = dict(stroke([dot(*point) for point in chart.ceiling]).keys())  # One in each column.
    cells |= dict.fromkeys(dashes.items(), CEILING)
    curves = sorted(enumerate(chart.curves), key=lambda each: each[1].variant == front)
    for place, curve in curves:
        for stretch in curve.stretches(chart.xs):
            drawn = stroke([dot(point.x, point.speed) for point in stretch])
            cells |= {cell: (braille(dots), curve_mark(place)[1]) for cell, dots in drawn.items()}
    for place, curve in curves:
        for point in curve.points[:: 1 + 3 * len(curve.points) // columns]:
            put(point.x, point.speed, curve_mark(place))
    for overtaking in chart.overtakings:
        put(overtaking.x, overtaking.speed, OVERTAKING)
    for cliff in chart.cliffs:
        put(cliff.foot.x, cliff.foot.speed, CLIFF)

    lines = [
        line(
            (labels.get(y, "").rjust(gutter), "muted"),
            (" ┤" if y in labels else " │", "faint"),
            _joined(cells.get((x, y), (" ", "")) for x in range(columns)),
        )
        for y in range(rows)
    ]
    places = {x: dot(x, 0)[0] // 2 for x in chart.xs}
    axis = dict.fromkeys(places.values(), ("┬", "faint")) | {places[at]: ("┴", "key.strong")}
    axis |= {places[x]: FAILURE for x, _ in chart.failures}
    rule = _joined(axis.get(x, ("─", "faint")) for x in range(columns))
    return [*lines, line(" " * gutter, (" └", "faint"), rule), _values(places, at, gutter + 2, width)]


def _joined(marks: Iterable[Mark]) -> Text:
    return line(*(("".join(m[0] for m in run), style) for style, run in groupby(marks, lambda m: m[1])))


def _values(places: dict[float, int], at: float, left: int, width: int) -> Text:
    """The labels that fit: the selected value's first, then those of the ends."""
    cells: dict[int, Mark] = {}
    for x in (at, min(places), max(places), *places):
        label = value_label(x)
        start = max(min(left + places[x] - len(label) // 2, width - len(label)), 0)
        if not any(n in cells for n in range(start - 1, start + len(label) + 1)):
            cells |= {n: (c, "key.strong" if x == at else "muted") for n, c in enumerate(label, start)}
    return _joined(cells.get(n, (" ", "")) for n in range(max(cells) + 1))
