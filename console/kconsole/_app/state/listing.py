"""Which rows the table lists, in what order, and which is selected."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from typing import Any

from kconsole._app.state.rows import Row

ALL, EDITED = "all", "edited"
_FIRST_PRESETS = ("smoke", "edge", "model", "stress")


@dataclass(frozen=True)
class Sort:
    column: str
    key: Callable[[Row], Any]
    of_results: bool
    """Then `key` is None for a row with no such figure. Those stay last in both directions."""
    descending: bool = False


@dataclass
class Listing:
    tabs: dict[str, list[Row]] = field(default_factory=dict)
    """By preset."""
    tab: str = ALL
    text: str = ""
    failures_only: bool = False
    sort: Sort | None = None
    rows: list[Row] = field(default_factory=list)
    cursor: int = 0
    stale: bool = False
    """Results have arrived since `rows` was made."""
    _widest_ops: dict[str, int] = field(default_factory=dict)

    @property
    def selected(self) -> Row | None:
        return self.rows[self.cursor] if self.rows else None

    @property
    def _is_matrix(self) -> bool:
        return any(rows[0].peers for rows in self.tabs.values() if rows)

    @property
    def widest_op(self) -> int:
        return self._widest_ops.get(self.tab, 0)

    def fill(self, rows: Iterable[Row], edited: Collection[Row] = ()) -> None:
        """Those of `rows` that are `edited` have a tab of their own."""
        everything = list(rows)
        found: dict[str, list[Row]] = {preset: [] for preset in _FIRST_PRESETS}
        for row in everything:
            found.setdefault(EDITED if row in edited else row.case.preset, []).append(row)
        self.tabs = {preset: members for preset, members in found.items() if members and preset != ALL}
        if list(self.tabs.values()) != [everything]:
            self.tabs[ALL] = everything
        self._widest_ops = {
            tab: max(map(len, {row.case.op for row in members}), default=0)
            for tab, members in self.tabs.items()
        }
        if self.tab not in self.tabs:
            self.tab = next(reversed(self.tabs))
        self.update()

    def update(self) -> None:
        """List the rows again. The selected one stays selected if it is still there."""
        selected, rows = self.selected, self.tabs.get(self.tab, [])
        if self.failures_only:
            rows = [row for row in rows if (row.result or row.peers) and row.fails_anywhere]
        for word in self.text.casefold().split():
            rows = [row for row in rows if word in row.words or (row.result and _says(row, word))]
        if self.sort:
            key, backwards = self.sort.key, self.sort.descending
            if self.sort.of_results:
                known = [row for row in rows if row.result and key(row) is not None]
                rest = [row for row in rows if not row.result or key(row) is None]
                rows = sorted(known, key=key, reverse=backwards) + rest
            else:
                rows = sorted(rows, key=key, reverse=backwards)
        elif self._is_matrix:
            rows = sorted(rows, key=lambda row: not row.disagrees)
        self.rows, self.stale = rows, False
        self.cursor = rows.index(selected) if selected and selected in rows else 0

    def settle(self) -> None:
        """Take in the results that have arrived, where they can change the list."""
        by_results = self._is_matrix or (self.sort and self.sort.of_results)
        if self.stale and (self.failures_only or self.text or by_results):
            self.update()
        self.stale = False

    def show(self, tab: str, row: Row) -> None:
        """Select a row of that tab, whatever the filters were."""
        self.tab, self.text, self.failures_only = tab, "", False
        self.update()
        self.cursor = self.rows.index(row)

    def move_to(self, place: int) -> None:
        self.cursor = max(min(place, len(self.rows) - 1), 0)


def _says(row: Row, word: str) -> bool:
    return bool(row.result and (word == row.status or word in (row.result.variant or "").casefold()))
