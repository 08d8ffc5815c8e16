"""A report for a terminal or a log."""

from __future__ import annotations

from collections.abc import Iterator

from rich.text import Text

from kconsole._report.compare.tables import STYLES, ComparisonReport
from kconsole._report.printing import table_lines


def lines(report: ComparisonReport) -> Iterator[Text]:
    """What matters comes last."""
    yield from map(Text, report.runs)
    for table in sorted(report.tables, key=lambda table: not table.routine):
        yield Text()
        yield from table_lines(table, STYLES)
    yield Text()
    yield from map(Text, report.summary)
