"""The table. It draws only the rows in view, so their number costs nothing."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from functools import partial
from typing import ClassVar

from rich.style import Style
from rich.text import Text
from textual import events
from textual.binding import Binding, BindingType
from textual.cache import LRUCache
from textual.strip import Strip

from kconsole._app.cases.columns import COLUMNS, Column, TextWidths, column_widths, row_text, text_widths
from kconsole._app.cases.matrix import matrix_columns, matrix_row, matrix_title, matrix_widths
from kconsole._app.paint.text import fit, line, link
from kconsole._app.paint.text_view import ThemedLines
from kconsole._app.state.listing import Sort
from kconsole._app.state.rows import Row
from kconsole._app.state.store import Store
from kconsole._app.work.context import Frontend

_ROOM_FOR_CHANGE = 115
"""From this width, the change since a case's last run gets a column without being asked for."""


class CaseTable(ThemedLines, can_focus=True):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up,k", "move(-1)", priority=True),
        Binding("down,j", "move(1)", priority=True),
        Binding("pageup", "page(-1)", priority=True),
        Binding("pagedown", "page(1)", priority=True),
        Binding("home,g", "jump(0)", priority=True),
        Binding("end,G", "jump(1)", priority=True),
        Binding("left,h", "screen.preset_step(-1)", priority=True),
        Binding("right,l", "screen.preset_step(1)", priority=True),
    ]

    def __init__(self, store: Store, frontend: Frontend) -> None:
        super().__init__()
        self._store, self._listing, self._frontend = store, store.listing, frontend
        self._widest: LRUCache[Hashable, TextWidths] = LRUCache(16)
        self._strips: LRUCache[Hashable, Strip] = LRUCache(512)
        self._widths: dict[str, int] = {}
        self._gap = 1
        self._look: Hashable = None
        """All that a drawn row depends on, apart from the row."""
        self._shown: list[Hashable] = []
        self._followed: object = None

    @property
    def _is_matrix(self) -> bool:
        return len(self._store.devices) > 1

    @property
    def _columns(self) -> Mapping[str, Column]:
        return matrix_columns(self._store) if self._is_matrix else COLUMNS

    def on_resize(self) -> None:
        self._followed = None
        self.redraw()

    def redraw(self) -> None:
        store, listing = self._store, self._listing
        if not self.size.width:
            return
        width = self.size.width - 2
        tab = (listing.tab, id(listing.tabs), store.epoch, store.picks)
        if tab not in self._widest:
            self._widest[tab] = text_widths(store, listing.tabs.get(listing.tab, []))
        change = bool(store.baseline) or (store.reran and (store.watching or width >= _ROOM_FOR_CHANGE))
        if self._is_matrix:
            self._widths, self._gap = matrix_widths(store, self._widest[tab], width)
        else:
            self._widths, self._gap = column_widths(
                self._widest[tab], width, change=change, verdicts=bool(store.baseline)
            )
        compared = (id(store.baseline), id(store.comparison), store.recorded) if store.baseline else None
        self._look = (tab, *self._widths.items(), compared, self.app.theme)
        self.extend_to(0, len(listing.rows) + 1)
        if self._followed != (place := (listing.cursor, listing.selected, len(listing.rows))):
            self._followed = place
            top = min(max(self.scroll_offset.y, listing.cursor + 2 - self.size.height), listing.cursor)
            self.scroll_to(y=top, animate=False, force=True)
        shown = [self._key(y) for y in range(self.size.height)]
        for y, key in enumerate(shown):
            if self._shown[y : y + 1] != [key]:
                self.refresh_line(y + self.scroll_offset.y)
        self._shown = shown

    def _row_at(self, y: int) -> Row | None:
        place = self.scroll_offset.y + y - 1
        return self._listing.rows[place] if y > 0 and place < len(self._listing.rows) else None

    def _key(self, y: int) -> Hashable:
        if row := self._row_at(y):
            return (
                self._look,
                row,
                *((peer.version, peer.phase) for peer in row.everywhere),
                row is self._listing.selected and 1 + self.has_focus,
            )
        return self._look, self._listing.sort if y == 0 else y == 2 and self._why_empty()

    def render_line(self, y: int) -> Strip:
        key = self._key(y), self.base
        if key not in self._strips:
            row, text, base = self._row_at(y), line(), self.base
            if row:
                chosen = row is self._listing.selected
                draw = matrix_row if self._is_matrix else row_text
                text = line(("▌" if chosen else " ", "key"), draw(self._store, row, self._widths, self._gap))
                if chosen:
                    base += self.theme_console.get_style("cursor" if self.has_focus else "cursor.idle")
            elif y == 0:
                text = self._titles()
            elif y == 2:
                text = line("   ", (self._why_empty(), "muted"))
            strip = self.strip(text, base)
            if base.reverse:  # Reversed, each colour and each dimmed word would become a patch.
                strip = self.strip(line(strip.text), base + Style(bold=True))
            self._strips[key] = strip.adjust_cell_length(self.size.width, base)
        return self._strips[key]

    def _titles(self) -> Text:
        sort, columns, cells = self._listing.sort, self._columns, []
        for name, width in self._widths.items():
            title = {"change": "vs base" if self._store.baseline else "vs last run"}.get(name, name)
            arrow = "↑↓"[sort.descending] if sort and sort.column == name else ""
            if name in self._store.devices:
                title = matrix_title(columns[name], width - len(arrow))
            elif len(title + arrow) > width:
                title = title.removeprefix("of ")
            style = "key.strong" if arrow else "strong" if name == self._store.device else "muted"
            text = line((title + arrow if width > 1 else arrow, style))
            cells.append(link(f"sort('{name}')", fit(text, width, right=columns[name].right)))
        return line(" ", Text(" " * self._gap).join(cells))

    def _why_empty(self) -> str:
        listing = self._listing
        if listing.rows:
            return ""
        if not self._store.loaded:
            return "Loading…"
        if listing.text:
            return "No case matches. Press esc to clear the filter."
        return "No failures. Press f to list every case." if listing.failures_only else "There are no cases."

    def on_click(self, event: events.Click) -> None:
        if self._row_at(event.y):
            self._select(self.scroll_offset.y + event.y - 1)
            if event.chain == 2:
                self.call_next(self.run_action, "app.run_selected")

    def action_move(self, rows: int) -> None:
        self._select(self._listing.cursor + rows)

    def action_page(self, pages: int) -> None:
        self.action_move(pages * max(self.size.height - 2, 1))

    def action_jump(self, end: int) -> None:
        self._select(end * len(self._listing.rows))

    def _select(self, place: int) -> None:
        self._listing.move_to(place)
        self._frontend.changed(now=True)

    def action_sort(self, name: str | None) -> None:
        """By a column, the other way round if it is the present one. None restores the files' order."""
        old = self._listing.sort
        descending = bool(old and old.column == name and not old.descending)
        self._listing.sort = None
        if name:
            column = self._columns[name]
            self._listing.sort = Sort(name, partial(column.key, self._store), column.of_results, descending)
        self._listing.update()
        self._select(0)

    def sort_by_next(self) -> None:
        names, sort = [*self._widths, None], self._listing.sort
        self.action_sort(names[names.index(sort.column) + 1 if sort and sort.column in names else 0])
