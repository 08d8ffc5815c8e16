"""Sweep: speed against size, with a line for each variant. It grows as the results arrive."""

from __future__ import annotations

from collections.abc import Iterator

from rich.text import Text

from kconsole._app.paint.curves import CEILING, CLIFF, FAILURE, OVERTAKING, chart_lines, curve_mark
from kconsole._app.paint.text import fit, flow, hint, line, paragraph
from kconsole._app.state.rows import Row
from kconsole._app.state.store import Store
from kconsole._base.text import digits
from kconsole._features.sweep.charts import Chart
from kconsole._report.sweep import words

_ABOUT = "Put a name such as N in the place of an extent, and give its values, as in N=2^8..2^20."
_LEAST_HEIGHT, _TALLEST = 8, 30


def sweep_lines(store: Store, row: Row, width: int, height: int) -> list[Text]:
    chart = store.chart(row)
    if chart is None:
        return [hint("E", "edit this case, and sweep one of its extents"), *paragraph(_ABOUT, width, "muted")]
    at = next(x for x, id in chart.cases.items() if id == row.case.id)
    legend, remarks = flow(_legend(chart, at), width), list(_remarks(store, row, chart, width))
    room = height - len(legend) - min(len(remarks), height // 5)
    picture = chart_lines(chart, width, min(max(room, _LEAST_HEIGHT), _TALLEST), at, store.shown(row))
    return [fit(text, width) for text in (*legend, *picture, *remarks)]


def _legend(chart: Chart, at: float) -> Iterator[Text]:
    """With each line's speed at the selected case."""
    yield line((f"{chart.unit} at ", "muted"), (f"{chart.variable}={words.value_label(at)}", "key.strong"))
    for place, curve in enumerate(chart.curves):
        shape, style = curve_mark(place)
        speed = next((f" {digits(point.speed)}" for point in curve.points if point.x == at), "")
        yield line((f"{shape} {curve.variant}", style), (speed, "strong"))
    if ceiling := dict(chart.ceiling):
        yield line(CEILING, (" ceiling", "muted"), f" {digits(ceiling[at])}" if at in ceiling else "")


def _remarks(store: Store, row: Row, chart: Chart, width: int) -> Iterator[Text]:
    cliffs = sorted(chart.cliffs, key=lambda cliff: -cliff.drop)
    for (shape, style), remark in (
        *((FAILURE, text) for text in words.failure_words(chart)),
        *((OVERTAKING, words.overtaking_words(chart, found)) for found in chart.overtakings),
        *((CLIFF, words.cliff_words(chart, cliff)) for cliff in cliffs),
        *((curve_mark(n), words.peak_words(chart, curve)) for n, curve in enumerate(chart.curves)),
    ):
        yield from paragraph(remark, width, lead=(f"{shape} ", style))
    if row.phase == "idle" and not row.result:
        yield hint("r", "run the listed cases")
    if not (row.every_variant or store.given.variant == "all"):
        yield hint("v", "run the sweep with every legal variant")
