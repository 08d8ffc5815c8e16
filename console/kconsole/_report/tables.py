"""A table of plain text, which the terminal, Markdown and HTML can each show."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Literal

from kconsole._base.text import printable


@dataclass(frozen=True)
class ReportColumn:
    header: str
    kind: Literal["name", "figure", "verdict", "text"]


@dataclass(frozen=True)
class ReportTable:
    title: str
    columns: tuple[ReportColumn, ...]
    rows: tuple[tuple[str, ...], ...]
    routine: bool = False
    """Nothing in it calls for action, so a reader may be spared it."""


def verdict_of(cell: str) -> str:
    """A cell's verdict, without the figure that may follow it."""
    return re.sub(r" \d.*", "", cell)


def plain(text: str) -> str:
    """One printable line, whatever a file held."""
    return printable(" ".join(text.split()))
