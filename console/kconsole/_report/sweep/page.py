"""One run as an HTML page: a model's profile, the chart of each sweep, its failures, and every result."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from kconsole._base.files import write_atomic
from kconsole._base.text import printable
from kconsole._features.model.profile import profile_of
from kconsole._features.sweep.charts import charts
from kconsole._model.case import Case
from kconsole._model.results import Result
from kconsole._report import model
from kconsole._report.failures import failure_text, failure_title, failures_of
from kconsole._report.figures import ceiling_name, pass_times, rate, timed
from kconsole._report.sweep.plot import sweep_plot, variant_styles
from kconsole._report.tables import ReportColumn, ReportTable, plain
from kconsole._run.outcome import Outcome

_COLUMNS = (
    ReportColumn("status", "verdict"),
    ReportColumn("case", "name"),
    ReportColumn("variant", "name"),
    *(ReportColumn(header, "figure") for header in ("time", "rate", "of ceiling")),
    ReportColumn("note", "text"),
)


def write_page(path: Path, outcome: Outcome, cases: Sequence[Case]) -> None:
    """`cases` tell which results make up a sweep or a model."""
    from kconsole._report.html.rendering import render  # Jinja is slow to import.

    drawn = [chart for chart in charts(cases, outcome.results) if chart.top]
    styles, adapter = variant_styles(drawn), outcome.adapter
    profile = profile_of(cases, outcome.results)
    page = render(
        "sweep/page.html.jinja",
        summary=outcome.summary(),
        adapter=plain(adapter.title) if adapter else "",
        notices=[printable(str(notice)) for notice in outcome.notices],
        profile=profile,
        profile_summary=list(model.summary(profile)) if profile else [],
        rankings=model.rankings(profile, most_nodes=1) if profile else [],
        findings=model.findings(profile.models, most_nodes=8) if profile else [],
        plots=[sweep_plot(chart, styles) for chart in drawn],
        failures=[(failure_title(r), failure_text(r, most_nodes=20)) for r in failures_of(outcome.results)],
        results=ReportTable("Results", _COLUMNS, tuple(map(_cells, outcome.results))),
    )
    write_atomic(path, page)


def _cells(result: Result) -> tuple[str, ...]:
    variant = (result.variant or "") + " (tuned)" * result.tuned
    share = f"{result.of_ceiling:.0%} {ceiling_name(result)}" if result.of_ceiling else ""
    notes = (result.reason or "").partition("\n")[0], pass_times(result), *result.warnings
    cells = result.id, variant, timed(result), rate(result), share, "; ".join(filter(None, notes))
    return result.status, *map(plain, cells)
