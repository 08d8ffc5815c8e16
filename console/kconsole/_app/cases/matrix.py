"""The table's columns on several devices: one for each, with its verdict and its time."""

from __future__ import annotations

import math
from collections.abc import Mapping
from functools import partial

from rich.text import Text

from kconsole._app.cases.columns import COLUMNS, Column, TextWidths, status_cell
from kconsole._app.paint.text import fit, line, shorten
from kconsole._app.state.rows import SEVERITY, Row
from kconsole._app.state.store import Store
from kconsole._base.text import duration
from kconsole._model.results import Result

_WHOLE_CELL = 15
"""The verdict's word and a time."""
_SHORT_CELL = 10


def _disagreement(store: Store, row: Row, now: Result | None, width: int) -> Text:
    return line(("≠" * row.disagrees, "bad.strong"))


def _cell(place: int, store: Store, row: Row, now: Result | None, width: int) -> Text:
    peer = row.peers[place]
    time_us = peer.result.time_us if peer.result and peer.phase == "idle" else None
    if not time_us or width < _SHORT_CELL:
        return status_cell(store, peer, None, width if width >= 7 else 1)
    verdict = status_cell(store, peer, None, width if width >= _WHOLE_CELL else 1)
    return line(verdict, fit(line(duration(time_us)), 9, right=True))


def _key(place: int, store: Store, row: Row) -> tuple[int, float]:
    peer = row.peers[place]
    return SEVERITY[peer.status], (peer.result and peer.result.time_us) or math.inf


def matrix_columns(store: Store) -> Mapping[str, Column]:
    devices = {
        name: Column(f"{place + 1} {name}", partial(_cell, place), partial(_key, place), of_results=False)
        for place, name in enumerate(store.devices)
    }
    first = Column("status", _disagreement, lambda _, row: not row.disagrees, of_results=False)
    return {"status": first, **{name: COLUMNS[name] for name in ("op", "case", "shape")}, **devices}


def matrix_title(column: Column, width: int) -> str:
    """A device keeps its number."""
    number, _, name = column.title.partition(" ")
    return f"{number} {shorten(name, width - len(number) - 1)}" if width > len(number) + 3 else number


def matrix_widths(store: Store, widest: TextWidths, width: int) -> tuple[dict[str, int], int]:
    """The width of each column, and the gap between them. Each step is taken as far as there is room."""
    gap = 2 if width >= 130 else 1
    widths = {
        "status": 1,
        "op": 6,
        "case": min(widest.case, 10),
        "shape": 0,
        **dict.fromkeys(store.devices, 2),
    }
    for step in (
        {"op": min(widest.short_op, 8), "case": min(widest.case, 14)},
        dict.fromkeys(store.devices, _SHORT_CELL),
        {"op": min(widest.short_op, 14), "case": min(widest.case, 24)},
        dict.fromkeys(store.devices, _WHOLE_CELL),
        {"shape": min(widest.shape, 18), "case": min(widest.case, 32)},
        {name: len(name) + 4 for name in store.devices},
        {"op": widest.op, "case": widest.case, "shape": widest.shape},
    ):
        while short := [name for name in step if widths[name] < step[name]]:
            if sum(widths.values()) + gap * (len(widths) - 1) + len(short) > width:
                break
            widths |= {name: widths[name] + 1 for name in short}
    return {name: room for name, room in widths.items() if name != "shape" or room >= 5}, gap


def matrix_row(store: Store, row: Row, widths: Mapping[str, int], gap: int) -> Text:
    columns = matrix_columns(store)
    return Text(" " * gap).join(
        fit(columns[name].draw(store, row, None, room), room) for name, room in widths.items()
    )
