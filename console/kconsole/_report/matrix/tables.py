"""The matrix in words, for the terminal and the page."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from kconsole._base.text import duration
from kconsole._features.matrix import MatrixRow, matrix_of
from kconsole._model.case import Case
from kconsole._model.results import Result
from kconsole._report.tables import ReportColumn, ReportTable, plain
from kconsole._run.outcome import Outcome


def matrix_tables(cases: Sequence[Case], outcomes: Mapping[str, Outcome]) -> Iterator[ReportTable]:
    """The cases on which the devices disagree, and then the others."""
    rows = matrix_of((case.id for case in cases), [outcome.results for outcome in outcomes.values()])
    variants = any(row.variant for row in rows)
    columns = (
        *(ReportColumn(header, "name") for header in ("case", "variant")[: 1 + variants]),
        *(ReportColumn(device, "verdict") for device in outcomes),
    )

    def cells(row: MatrixRow) -> tuple[str, ...]:
        return plain(row.id), *[plain(row.variant or "")] * variants, *map(_cell, row.cells)

    for title, disagrees in (("The devices disagree", True), ("The devices agree", False)):
        if chosen := tuple(cells(row) for row in rows if row.disagrees == disagrees):
            yield ReportTable(f"{title} ({len(chosen):,})", columns, chosen)


def _cell(result: Result | None) -> str:
    if result is None:
        return "-"
    return f"{result.status} {duration(result.time_us)}" if result.time_us else result.status


def devices_table(outcomes: Mapping[str, Outcome]) -> ReportTable:
    columns = ReportColumn("device", "name"), ReportColumn("adapter", "text"), ReportColumn("results", "text")
    rows = (
        (device, plain(outcome.adapter.title) if outcome.adapter else "", outcome.summary())
        for device, outcome in outcomes.items()
    )
    return ReportTable("Devices", columns, tuple(rows))
