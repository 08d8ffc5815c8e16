"""Building lines. Nothing here reads markup, so users' text stays text."""

from __future__ import annotations

import os
import re
import textwrap
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TypeAlias

from rich.cells import cell_len, set_cell_size
from rich.style import Style
from rich.text import Text

Part: TypeAlias = str | Text | tuple[str, str]

_CONTROL = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """`text` without the characters that would drive the terminal. Newlines stay."""
    return _CONTROL.sub("\ufffd", text.replace("\r\n", "\n").expandtabs(4))


def from_here(message: str) -> str:
    """With its paths from the working folder on. A long one would crowd out the cause."""
    return re.sub(rf"(?<!\S){re.escape(f'{Path.cwd()}{os.sep}')}", "", message)


def line(*parts: Part) -> Text:
    """One line, from plain strings and `(string, style name)` pairs."""
    whole = Text(end="")
    for part in parts:
        if isinstance(part, Text):
            whole.append_text(part)
        else:
            text, style = (part, "") if isinstance(part, str) else part
            whole.append(printable(text).replace("\n", " "), style or None)
    return whole


def link(action: str, *parts: Part) -> Text:
    """A line that runs a Textual action when clicked. The action must hold none of the user's text."""
    text = line(*parts)
    text.stylize(Style.from_meta({"@click": action}))
    return text


def shorten(text: str, width: int) -> str:
    """`text` in at most `width` cells. It loses its middle, because names tend to differ at the end."""
    if cell_len(text) <= width:
        return text
    tail = max(width - 1, 0) // 2
    return set_cell_size(text, max(width - 1 - tail, 0)) + "…" + set_cell_size(text[::-1], tail)[::-1]


def fit(text: Text, width: int, *, right: bool = False) -> Text:
    """`text` in exactly `width` cells."""
    room = width - text.cell_len
    if room >= 0:
        return line(" " * room, text) if right else line(text, " " * room)
    cut = text.copy()
    cut.truncate(max(width, 0), overflow="ellipsis" if width > 0 else "crop")
    return cut


def spread(left: Text, right: Text, width: int) -> Text:
    """`left` and `right` at the two ends of a line. `left` gives way."""
    return line(fit(left, width - right.cell_len - 1), " ", right)


def paragraph(text: str, width: int, style: str = "", *, lead: Part = "") -> list[Text]:
    """`text` wrapped, hanging from `lead`."""
    first = line(lead)
    room = max(width - first.cell_len, 10)
    pieces = [
        piece
        for source in printable(text).split("\n")
        for piece in textwrap.wrap(source, room, break_on_hyphens=False) or [""]
    ]
    return [line(" " * first.cell_len if n else first, (piece, style)) for n, piece in enumerate(pieces)]


def flow(items: Iterable[Text], width: int) -> list[Text]:
    """The items side by side, on as many lines as they need."""
    lines: list[Text] = []
    for item in items:
        if lines and lines[-1].cell_len + 2 + item.cell_len <= width:
            lines[-1] = line(lines[-1], "  ", item)
        else:
            lines.append(item)
    return lines


def facts(pairs: Iterable[tuple[str, str]], width: int) -> list[Text]:
    """Labelled paragraphs. Those with nothing to say are left out."""
    said = [(label, text) for label, text in pairs if text]
    room = max((len(label) for label, _ in said), default=0) + 2
    return [row for label, text in said for row in paragraph(text, width, lead=(label.ljust(room), "muted"))]


def grid(rows: Sequence[Sequence[Part]], align: str) -> list[Text]:
    """Rows in columns as wide as their contents. `align` has a `<` or a `>` for each column."""
    cells = [[line(cell) for cell in row] for row in rows]
    widths = [max(cell.cell_len for cell in column) for column in zip(*cells, strict=True)]
    lines = [
        Text("  ", end="").join(
            fit(cell, width, right=side == ">")
            for cell, width, side in zip(row, widths, align, strict=True)
            if width
        )
        for row in cells
    ]
    for text in lines:
        text.rstrip()
    return lines


def titles(*names: str) -> list[Part]:
    """The first row of a grid."""
    return [(name, "muted") for name in names]


def heading(title: str, width: int) -> Text:
    """A title on a rule."""
    text = line((title, "key.strong"), " ")
    return line(text, ("─" * (width - text.cell_len), "faint"))


def hint(key: str, text: str) -> Text:
    """An invitation to press a key."""
    return line(("Press ", "muted"), (key, "key.strong"), (f" to {text}.", "muted"))
