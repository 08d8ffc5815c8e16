"""Prints what `list`, `ops` and `adapters` found."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import click

from kconsole._base.errors import Notice
from kconsole._base.text import printable
from kconsole._report.printing import print_notice


def print_rows(rows: Sequence[Sequence[str]]) -> None:
    """In aligned columns."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        click.echo(printable("  ".join(map(str.ljust, row, widths)).rstrip()))


def conclude(notices: Iterable[Notice]) -> int:
    """Print the notices, and return the exit status that they call for."""
    kinds = set()
    for notice in notices:
        print_notice(notice)
        kinds.add(notice.kind)
    return 2 if "input" in kinds else 1 if "plugin" in kinds else 0
