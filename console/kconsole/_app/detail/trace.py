"""Trace: each line that the writer of one element ran, with the values that it computed."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import PurePath

from rich.text import Text

from kconsole._app.detail.simulated import simulated_lines
from kconsole._app.paint.text import hint, line, paragraph
from kconsole._app.paint.wgsl import highlighted
from kconsole._app.state.rows import Row
from kconsole._app.state.simulations import Suspect, suspects
from kconsole._app.state.store import Store
from kconsole._model.trace import Entry, Trace
from kconsole._report.trace import flattened, trace_heading

_ABOUT = "The simulator runs the invocation that wrote it. A click on an element in Check traces that one."


def trace_view(store: Store, row: Row, width: int, height: int) -> Sequence[Text]:
    if row.trace is None:
        return [hint("T", "trace the worst element"), *paragraph(_ABOUT, width, "muted")]
    lines = simulated_lines(store, row, row.trace, width, _lines)
    traced = row.trace.reply if lines is row.trace.drawn.get(width) else None
    return [*_on_device(store, row, row.trace.suspect, traced, width), *lines] if traced else lines


def _on_device(store: Store, row: Row, suspect: Suspect | None, trace: Trace, width: int) -> list[Text]:
    """Where the element is wrong on the device. The simulator need not agree."""
    result = row.results.get(store.shown(row))
    miss = suspects(result).get(suspect) if suspect else None
    if miss is None or miss.right:
        return []
    words = f"The device gave {miss.got:.8g}."
    with contextlib.suppress(ValueError):  # A bool is traced as a word.
        if replace(miss, got=float(trace.got)).right:
            remedy = "see the findings in Check" if result and result.findings else "press x"
            words += f" The simulator gets it right, which suggests a race or a stray access: {remedy}."
    return paragraph(words, width, "bad")


def _lines(trace: Trace, width: int) -> list[Text]:
    lines = paragraph(trace_heading(trace), width, "strong")
    for note in trace.notes:
        lines += paragraph(note, width, "warn")
    return [*lines, *_entries(trace.entries, width)]


def _entries(entries: Iterable[Entry], width: int) -> Iterator[Text]:
    """Values stand beside their line where they fit, and else under it. `▶` leads to the write."""
    rows = list(flattened(entries))
    digits = len(str(max((entry.origin.line for _, entry in rows if entry.origin), default=0)))
    code = highlighted("".join(" ".join(entry.text.splitlines()) + "\n" for _, entry in rows))
    file = None
    for (depth, entry), source in zip(rows, code, strict=False):
        indent, origin = "  " * min(depth, width // 8), entry.origin
        if origin and origin.file != file:
            file = origin.file
            yield line(" " * digits, (" │ ", "faint"), indent, (PurePath(file).name, "muted"))
        caption = (f"in {entry.text}" if entry.kind == "call" else entry.text, "muted")
        text = line(
            (str(origin.line if origin else "").rjust(digits), "muted"),
            (" ▶ ", "key.strong") if entry.writes else (" │ ", "faint"),
            indent,
            source if entry.kind == "line" else caption,
        )
        values, under = "; ".join(entry.values), line(" " * digits, (" │ ", "faint"), indent)
        if text.cell_len + 3 + len(values) <= width or not values:
            yield line(text, (f" → {values}" if values else "", "info.strong"))
        else:
            yield text
            yield from paragraph(values, width, "info.strong", lead=line(under, ("  → ", "info.strong")))
        for fault in entry.faults:
            yield from paragraph(fault, width, "bad.strong", lead=line(under, ("  ✗ ", "bad.strong")))
