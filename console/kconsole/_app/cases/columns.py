"""The columns of the table: what each shows, how it sorts, and how they share the width."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from rich.cells import cell_len
from rich.text import Text

from kconsole._app.cases import changes
from kconsole._app.paint.charts import bar
from kconsole._app.paint.text import fit, line, shorten
from kconsole._app.paint.verdicts import MARKS, gist, share_style, speedup
from kconsole._app.state.rows import SEVERITY, Row
from kconsole._app.state.store import Store
from kconsole._base.text import duration
from kconsole._features.model.profile import total_us
from kconsole._model.results import Result
from kconsole._report.figures import rate

FIGURES = ("time", "rate", "of ceiling", "speedup", "sum")
_WHOLE_OR_NOT = ("status", "rate", "speedup", "change")
"""These have a short form and a long one, and no use for a width between the two."""


@dataclass(frozen=True)
class Column:
    title: str
    draw: Callable[[Store, Row, Result | None, int], Text]
    """From the row, its present figures and the width."""
    key: Callable[[Store, Row], Any]
    right: bool = False
    of_results: bool = True


def status_cell(store: Store, row: Row, now: Result | None, width: int) -> Text:
    if row.phase == "running":
        glyph, word, style = "▶", "run", "key.strong"
    elif row.phase == "queued":
        glyph, word, style = "◌", "wait", "muted"
    elif row.status:
        (glyph, style), word = MARKS[row.status], row.status
    else:
        glyph, word, style = "·", "", "muted"
    return line((f"{glyph} {word}" if width > 1 else glyph, style))


def _op(store: Store, row: Row, now: Result | None, width: int) -> Text:
    domain, dot, name = row.case.op.rpartition(".")
    return line((domain + dot, "muted"), name) if width >= store.listing.widest_op else line(name)


def _name(store: Store, row: Row, now: Result | None, width: int) -> Text:
    marks = "*" * store.overridden(row) + "◆" * bool(row.result and row.result.tuned)
    return line(
        (shorten(row.case.name, width - len(marks)), "strong" if row.failing else ""),
        (marks, "accent.strong"),
    )


def _shape(store: Store, row: Row, now: Result | None, width: int) -> Text:
    """Where room is short, 4096 is 4K and 1048576 is 1M."""

    def brief(extent: re.Match[str]) -> str:
        count = int(extent[0])
        units = ((1 << 20, "M"), (1 << 10, "K"))
        return next(
            (f"{count // size}{unit}" for size, unit in units if count and not count % size), extent[0]
        )

    return line(
        (row.signature if len(row.signature) <= width else re.sub(r"\d{4,}", brief, row.signature), "muted")
    )


def _time(store: Store, row: Row, now: Result | None, width: int) -> Text:
    if not (now and now.timing):
        return line()
    noise = now.timing.noise
    forms = (f"±{noise:.1%}", f"±{noise:.0%}", ">99%")
    room = 6 if width >= 14 else 4
    spread = next(form for form in forms if len(form) <= room).rjust(room)
    gap = " " * (width >= 12)
    return line(duration(now.timing.median_us), gap, (spread, "warn" if noise > 0.05 else "muted"))


def _rate(store: Store, row: Row, now: Result | None, width: int) -> Text:
    number, _, unit = (rate(now) if now else "").partition(" ")
    if width < 14:
        number, unit = number.replace(",", ""), unit.replace("FLOP", "F")
    else:
        unit = unit.ljust(7)
    return line(number, (f" {unit}" if len(number) + len(unit) < width else unit, "muted"))


def _of_ceiling(store: Store, row: Row, now: Result | None, width: int) -> Text:
    if not (now and now.of_ceiling):
        return line()
    return line(
        bar(now.of_ceiling, width - 4 - (width > 9), share_style(now.of_ceiling)),
        f"{now.of_ceiling:.0%}".rjust(4 + (width > 9)),
    )


def _speedup(store: Store, row: Row, now: Result | None, width: int) -> Text:
    """Where there is room, behind the time of the selector's choice."""
    factor = now and row.speedup(now)
    if not (now and now.time_us and factor):
        return line()
    chosen = duration(now.time_us * factor) if width > 7 else ""
    return line((chosen, "muted"), fit(speedup(factor), 7, right=True))


def _sum(store: Store, row: Row, now: Result | None, width: int) -> Text:
    """The nodes that a model's case stands for, and their time."""
    count = len(row.case.nodes)
    total = duration(now.time_us * count) if count and now and now.time_us else ""
    return line((f"{count}x" * bool(count), "muted"), total.rjust(9))


COLUMNS: Mapping[str, Column] = {
    column.title: column
    for column in (
        Column("status", status_cell, lambda _, row: row.result and SEVERITY[row.result.status]),
        Column("op", _op, lambda _, row: row.case.op, of_results=False),
        Column("case", _name, lambda _, row: row.case.name, of_results=False),
        Column("shape", _shape, lambda _, row: row.size, of_results=False),
        Column(
            "variant",
            lambda _, row, now, width: line(((now and now.variant) or "", "info")),
            lambda _, row: row.result and row.result.variant,
        ),
        Column("time", _time, lambda _, row: row.result and row.result.time_us, right=True),
        Column(
            "rate", _rate, lambda _, row: row.result and (row.result.gflops or row.result.gbps), right=True
        ),
        Column("of ceiling", _of_ceiling, lambda _, row: row.result and row.result.of_ceiling, right=True),
        Column("speedup", _speedup, lambda _, row: row.result and row.speedup(row.result), right=True),
        Column("sum", _sum, lambda _, row: (row.result and total_us(row.result)) or None, right=True),
        Column("change", changes.since, changes.since_key, right=True),
    )
}


@dataclass(frozen=True)
class TextWidths:
    """The widest text in each column of a tab."""

    op: int = 2
    short_op: int = 2
    case: int = 4
    shape: int = 5
    variant: int = 7
    rivals: bool = False
    """Whether some variant is set against the selector's choice."""
    one_op: bool = False
    nodes: int = 0
    """The most that a case stands for."""


def text_widths(store: Store, rows: Sequence[Row]) -> TextWidths:
    ops = {row.case.op for row in rows}
    variants = [variant for op in ops for variant in store.ops[op].variants]
    longest = max((row.case.name for row in rows), key=len, default="")
    return TextWidths(
        op=max(map(cell_len, ["op", *ops])),
        short_op=max(cell_len(op.rpartition(".")[2]) for op in ["op", *ops]),
        case=max(cell_len(longest) + 1, 5),
        shape=max(map(len, ["shape", *(row.signature for row in rows)])),
        variant=max(map(cell_len, ["variant", *variants])),
        rivals=any(store.has_rivals(op) for op in ops),
        one_op=len(ops) == 1,
        nodes=max((len(row.case.nodes) for row in rows), default=0),
    )


def column_widths(
    widest: TextWidths, width: int, *, change: bool, verdicts: bool
) -> tuple[dict[str, int], int]:
    """The width of each column, and the gap between them. Each step is taken as far as there is room."""
    widths = {
        "status": 1,
        "op": 6,
        "case": min(widest.case, 12),
        "shape": 8,
        "variant": 7,
        "time": 11,
        "rate": 9,
        "of ceiling": 8,
    }
    widths |= {"speedup": 7} if widest.rivals else {}
    widths |= {"sum": 10 + len(str(widest.nodes))} if widest.nodes else {}
    widths |= {"change": changes.WIDTH} if change else {}
    gap = 2 if width >= 130 else 1

    def spare() -> int:
        return width - sum(widths.values()) - gap * (len(widths) - 1)

    if widest.rivals and widest.one_op and width < 100:
        del widths["op"]
    for name in ("shape", "rate", "op", "variant", "of ceiling"):
        if spare() < 0:
            widths.pop(name, None)
    for step in (
        {"op": min(widest.short_op, 8), "case": min(widest.case, 14), "shape": min(widest.shape, 14)},
        {"op": min(widest.short_op, 12), "case": min(widest.case, 22), "variant": min(widest.variant, 12)},
        {"time": 14, "of ceiling": 13, "shape": min(widest.shape, 18)},
        {"op": min(widest.short_op, 16), "case": min(widest.case, 30), "variant": min(widest.variant, 18)},
        {"status": 7, "rate": 14, "speedup": 14},
        {
            "op": widest.short_op,
            "case": min(widest.case, 44),
            "shape": min(widest.shape, 26),
            "of ceiling": 20,
        },
        {"change": changes.WIDTH_WITH_VERDICT * verdicts},
        {"op": widest.op},
        {"case": widest.case, "shape": widest.shape, "variant": widest.variant, "of ceiling": 40},
        dict.fromkeys(("op", "case", "shape", "variant"), width),
    ):
        for name in _WHOLE_OR_NOT:
            if 0 < step.get(name, 0) - widths.get(name, width) <= spare():
                widths[name] = step[name]
        growing = [name for name in widths if name not in _WHOLE_OR_NOT]
        while short := [name for name in growing if widths[name] < step.get(name, 0)][: max(spare(), 0)]:
            for name in short:
                widths[name] += 1
    return widths, gap


def row_text(store: Store, row: Row, widths: Mapping[str, int], gap: int) -> Text:
    """A row without figures gives their room to its reason."""
    result = row.result
    now = row.reading(result.variant if result else None)
    cells = {
        name: fit(COLUMNS[name].draw(store, row, now, width), width, right=COLUMNS[name].right)
        for name, width in widths.items()
    }
    if result and result.reason and now is result:
        room = sum(cells.pop(name).cell_len + gap for name in FIGURES[1:] if name in cells) + widths["time"]
        cells["time"] = fit(gist(result), room)
    return Text(" " * gap).join(cells.values())
