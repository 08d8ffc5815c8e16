"""A report for a pull request."""

from __future__ import annotations

import re

from kconsole._report.compare.tables import ComparisonReport
from kconsole._report.tables import ReportColumn, ReportTable

COMMENT_CHARACTERS = 60_000
"""GitHub refuses a comment past 65,536 characters, so the last tables are cut short to fit."""


def markdown(report: ComparisonReport) -> str:
    """The verdict first, then what calls for action. Routine tables are folded."""
    blocks = [
        "### kconsole compare",
        *map(_escape, report.summary),
        *(f"> **Warning:** {_escape(warning)}" for warning in report.warnings),
        "\n".join(f"- {_escape(run)}" for run in report.runs),
    ]
    for table in sorted(report.tables, key=lambda table: table.routine):
        body = _table(table, room=COMMENT_CHARACTERS - sum(map(len, blocks)))
        if table.routine:
            blocks += [f"<details><summary>{table.title} ({len(table.rows)})</summary>", body, "</details>"]
        else:
            blocks += [f"#### {table.title}", body]
    return "\n\n".join(blocks) + "\n"


def _table(table: ReportTable, room: int) -> str:
    lines = [
        _line([_escape(column.header) for column in table.columns]),
        _line(["--:" if column.kind == "figure" else ":--" for column in table.columns]),
    ]
    for shown, row in enumerate(table.rows):
        line = _line([_cell(cell, column) for cell, column in zip(row, table.columns, strict=True)])
        room -= len(line) + 1
        if room < 0:
            lines.append(f"\n{len(table.rows) - shown} more do not fit in a comment. `--html` shows all.")
            break
        lines.append(line)
    return "\n".join(lines)


def _line(cells: list[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _cell(text: str, column: ReportColumn) -> str:
    if column.kind == "verdict" and text in ("slower", "newly failing"):
        return f"**{text}**"
    return _code(text) if text and column.kind in ("name", "text") else text


def _code(text: str) -> str:
    """A code span, in which a forge also leaves `@name` and `#1` alone."""
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    pad = " " if "`" in text else ""
    return f"{fence}{pad}{text}{pad}{fence}".replace("|", r"\|")


def _escape(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|~&#$@]", r"\\\g<0>", text)
