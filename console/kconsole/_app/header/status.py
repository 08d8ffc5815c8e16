"""The top of the screen: the device, its copy speed, the counts and the progress."""

from __future__ import annotations

from dataclasses import replace

from rich.filesize import decimal
from rich.text import Text

from kconsole._app.paint.charts import bar
from kconsole._app.paint.text import Part, fit, line, link, shorten, spread
from kconsole._app.paint.verdicts import MARKS
from kconsole._app.state.board import Board
from kconsole._report.figures import rate


def status_lines(board: Board, width: int, height: int) -> list[Text]:
    copy, counts = _copy(board), _counts(board)
    name = line((" kconsole ", "key.chip"), " ")
    device = _device(board, width - name.cell_len - copy.cell_len - 2)
    return [
        spread(line(name, device), copy, width),
        spread(counts, _progress(board, width - counts.cell_len - 1), width),
    ]


def _device(board: Board, width: int) -> Text:
    adapter = board.adapter
    if adapter is None:
        waiting = bool(board.progress.activity)
        return link(
            "app.adapter", ("waiting for the device", "muted") if waiting else ("no adapter", "bad.strong")
        )
    rest: list[Part] = [(f" · {adapter.backend}", "muted")]
    if board.target.profile:
        rest.append((f" · {board.target.profile}", "accent"))
    if adapter.software:
        rest += [" ", (" software ", "warn.chip")]
    room = max(width - line(*rest).cell_len, 8)
    name = adapter.name if len(adapter.name) <= room else shorten(adapter.name.partition(" (")[0], room)
    return link("app.adapter", (name, "strong"), *rest)


def _copy(board: Board) -> Text:
    result = board.ceiling
    if not (result and result.bytes):
        return line(("copy not yet measured", "muted"))
    speed = rate(replace(result, timing=result.copy, flops=None))
    return line(("copy ", "muted"), (speed, "info.strong"), (f" at {decimal(int(result.bytes))}", "muted"))


def _counts(board: Board) -> Text:
    parts: list[Part] = [" "]
    for status, (glyph, style) in MARKS.items():
        count = board.counts[status]
        text = (f"{glyph} {count:,} {status}", f"{style}.strong" if count else "muted")
        parts += [link("screen.failures", text) if status in ("fail", "error") else text, "  "]
    return line(*parts)


def _progress(board: Board, width: int) -> Text:
    progress = board.progress
    activity = progress.activity
    if board.adapter is None and not activity:
        return line()
    if board.watching and not activity:
        return link("app.watch", ("◉ watching", "accent.strong"))
    if activity:
        words = line(("◉ " * board.watching, "accent"), (activity, "key"))
    else:
        words = line(
            ("stopped", "warn") if progress.stopped else ("done" if progress.total else "ready", "muted")
        )
    if not progress.total or (activity and activity != "running"):
        return words
    text = line(words, f" {progress.done:,}/{progress.total:,} ")
    style = "key" if activity else "bad" if board.counts["fail"] + board.counts["error"] else "good"
    room = min(width - text.cell_len, 48)
    return line(text, bar(progress.done / progress.total, room, style)) if room > 0 else fit(text, width)
