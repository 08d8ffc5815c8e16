"""The standard streams, as Rich consoles that take text as text."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from kconsole._base.errors import Notice
from kconsole._base.text import printable
from kconsole._report.tables import ReportTable, verdict_of

if TYPE_CHECKING:
    from rich.progress import Progress

_LABELS = {"info": ("note", "cyan"), "warning": ("warning", "yellow")}


def console(stderr: bool = False) -> Console:
    """It styles only a terminal, and never wraps."""
    terminal = (sys.stderr if stderr else sys.stdout).isatty()
    return Console(
        stderr=stderr, force_terminal=terminal, markup=False, emoji=False, highlight=False, soft_wrap=True
    )


def notice_text(notice: Notice) -> Text:
    label, colour = _LABELS.get(notice.kind, ("error", "red"))
    return Text.assemble((f"{label}: ", f"bold {colour}"), printable(str(notice)))


def notice_console(out: Console) -> Console:
    """The standard error, or `out` where both are a terminal, so that notices go above its live display."""
    err = console(stderr=True)
    return out if out.is_terminal and err.is_terminal else err


def print_notice(notice: Notice) -> None:
    console(stderr=True).print(notice_text(notice))


def progress_bars(out: Console) -> Progress:
    """Only a terminal shows them, and only until the end."""
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

    columns = BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
    about = TextColumn("{task.description}", style="dim", markup=False)
    return Progress(
        *columns, about, console=out, transient=True, redirect_stderr=False, disable=not out.is_terminal
    )


@contextlib.contextmanager
def status_line() -> Iterator[Callable[[str], None]]:
    """Its function shows progress on the standard error. A pipe gets only the words before a colon."""
    err, stages = console(stderr=True), set()
    with contextlib.ExitStack() as stack:
        status = None

        def show(text: str) -> None:
            nonlocal status
            if err.is_terminal:
                status = status or stack.enter_context(err.status(""))
                status.update(Text(printable(text)))
            elif (stage := text.rpartition(": ")[0] or text) not in stages:
                stages.add(stage)
                err.print(printable(stage))

        yield show


def table_lines(table: ReportTable, styles: Mapping[str, str] = {}) -> Iterator[Text]:
    """Its title, then one whole line for each row, so that a log can be searched. `styles` are by verdict."""
    yield Text(table.title, "bold")
    headers = tuple(column.header for column in table.columns)
    widths = [max(map(cell_len, cells)) for cells in zip(headers, *table.rows, strict=True)]
    for cells in (headers, *table.rows):
        line = Text(style="dim" if cells is headers else "")
        for cell, column, width in zip(cells, table.columns, widths, strict=True):
            gap = " " * (width - cell_len(cell))
            line.append("  " + gap if column.kind == "figure" else "  ")
            line.append(cell, styles.get(verdict_of(cell)) if column.kind == "verdict" else None)
            line.append("" if column.kind == "figure" else gap)
        line.rstrip()
        yield line
