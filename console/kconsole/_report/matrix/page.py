"""The matrix as an HTML page."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path

from kconsole._base.files import write_atomic
from kconsole._base.text import printable
from kconsole._model.case import Case
from kconsole._report.failures import failure_text, failure_title, failures_of
from kconsole._report.matrix.tables import devices_table, matrix_tables
from kconsole._run.outcome import Outcome, joined


def write_matrix(path: Path, outcomes: Mapping[str, Outcome], cases: Sequence[Case]) -> None:
    from kconsole._report.html.rendering import render  # Jinja is slow to import.

    whole = joined(outcomes.values())
    page = render(
        "matrix/page.html.jinja",
        summary=f"{whole.summary()} on {len(outcomes)} devices",
        notices=[printable(str(notice)) for notice in whole.notices],
        devices=devices_table(outcomes),
        tables=list(matrix_tables(cases, outcomes)),
        failures=[
            (failure_title(result, device), failure_text(result, most_nodes=20))
            for device, outcome in outcomes.items()
            for result in failures_of(outcome.results)
        ],
    )
    write_atomic(path, page)
