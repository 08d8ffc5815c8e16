"""A report for a terminal or a log."""

from __future__ import annotations

from collections.abc import Iterator

from rich.cells import cell_len
from rich.text import Text

from kconsole._report.compare.tables import STYLES, ComparisonReport
from kconsole._report.tables import ReportTable


def lines(report: ComparisonReport) -> Iterator[Text]:
    """One whole line for each case, so that a log can be searched. What matters comes last."""
    yield from map(Text, report.runs)
    for table in sorted(report.tables, key=lambda table: not table.routine):
        yield Text()
        yield Text(table.title, "bold")
        yield from _aligned(table)
    yield Text()
    yield from map(Text, report.summary)


def _aligned(table: ReportTable) -> Iterator[Text]:
    headers = tuple(column.header for column in table.columns)
    widths = [max(map(cell_len, cells)) for cells in zip(headers, *table.rows, strict=True)]
    for cells in (headers, *table.rows):
        line = Text(style="dim" if cells is headers else "")
        for cell, column, width in zip(cells, table.columns, widths, strict=True):
            gap = " " * (width - cell_len(cell))
            line.append("  " + gap if column.kind == "figure" else "  ")
            line.append(cell, STYLES.get(cell) if column.kind == "verdict" else None)
            line.append("" if column.kind == "figure" else gap)
        line.rstrip()
        yield line
