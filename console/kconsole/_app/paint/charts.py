"""Bars, the plot of samples and the map of errors, in characters."""

from __future__ import annotations

import statistics
from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import pairwise

from rich.text import Text

from kconsole._app.paint.text import line

_DOTS = ((0x01, 0x02, 0x04, 0x40), (0x08, 0x10, 0x20, 0x80))
"""The bit of each dot in a braille cell, by column and row."""
_LEAST_SPAN = 0.04
"""A plot spans this much of its median at least, so that a steady kernel looks steady."""
_REACH = 12
"""A plot ends this many median deviations above its median, so that one outlier does not flatten it."""


def bar(share: float, width: int, style: str) -> Text:
    """`share` of `width` cells, to the half cell, on a track that differs in shape as well as colour."""
    halves = round(min(max(share, 0.0), 1.0) * width * 2)
    filled = "━" * (halves // 2) + "╸" * (halves % 2)
    return line((filled, style), ("┈" * (width - len(filled)), "faint"))


def stroke(points: Sequence[tuple[int, int]]) -> dict[tuple[int, int], int]:
    """The line through some braille dots, as the dots of each cell that it crosses."""
    cells: defaultdict[tuple[int, int], int] = defaultdict(int)
    for (x0, y0), (x1, y1) in pairwise([*points[:1], *points]):
        length = max(x1 - x0, abs(y1 - y0), 1)
        for n in range(length + 1):
            x, y = round(x0 + (x1 - x0) * n / length), round(y0 + (y1 - y0) * n / length)
            cells[x // 2, y // 4] |= _DOTS[x % 2][y % 4]
    return cells


def braille(dots: int) -> str:
    return chr(0x2800 + dots)


def plot(samples: Sequence[float], width: int, height: int, label: Callable[[float], str]) -> list[Text]:
    """The latest samples as a line, over a dashed median."""
    samples = samples[-2 * max(width - 12, 1) :]
    median = statistics.median(samples)
    reach = _REACH * statistics.median(abs(sample - median) for sample in samples)
    low, high = min(samples), min(max(samples), median + max(reach, median * _LEAST_SPAN))
    margin = max(median * _LEAST_SPAN - (high - low), 0.0) / 2
    low, high = low - margin, high + margin

    def level(value: float) -> int:
        return round(max(high - value, 0.0) / (high - low or 1.0) * (4 * height - 1))

    middle = level(median) // 4
    labels = {0: "≥" * (max(samples) > high) + label(high), height - 1: label(low), middle: label(median)}
    gutter = max(map(len, labels.values()))
    columns = max(width - gutter - 2, 1)
    step = (2 * columns - 1) / max(len(samples) - 1, 1)
    cells = stroke([(round(n * step), level(value)) for n, value in enumerate(samples)])

    lines = []
    for y in range(height):
        blank = "┄" if y == middle else " "
        row = (braille(cells[x, y]) if (x, y) in cells else blank for x in range(columns))
        trace = line(("".join(row), "faint"))
        trace.highlight_regex("[\u2801-\u28ff]+", "not dim")
        trace.highlight_regex("[\u2801-\u28ff]+", "info")
        tick = (labels.get(y, "").rjust(gutter), "" if y == middle else "muted")
        lines.append(line(tick, (" ┤" if y in labels else " │", "faint"), trace))
    return lines


def heat_map(bins: Sequence[Sequence[float]], width: int, height: int) -> list[Text]:
    """Wrong fractions as shades, in a frame. Bins merge to fit, and no wrong one is lost."""
    columns = len(bins[0])
    across = width - 2 if columns > width - 2 else columns * min((width - 2) // columns, 4)
    lines = [line(("╭" + "─" * across + "╮", "faint"))]
    for rows in _groups(len(bins), min(len(bins), max(height - 2, 1))):
        shades = "".join(
            _shade(statistics.fmean(bins[y][x] for y in rows for x in group))
            for group in _groups(columns, across)
        )
        cells = line((shades, "faint"))
        cells.highlight_regex("[^·]+", "not dim")
        cells.highlight_regex("[^·]+", "bad")
        lines.append(line(("│", "faint"), cells, ("│", "faint")))
    return [*lines, line(("╰" + "─" * across + "╯", "faint"))]


def _groups(count: int, parts: int) -> list[range]:
    edges = [n * count // parts for n in range(parts + 1)]
    return [range(start, max(stop, start + 1)) for start, stop in pairwise(edges)]


def _shade(fraction: float) -> str:
    return "·" if fraction == 0 else "█" if fraction == 1 else "░▒▓"[int(fraction * 3)]
