"""The main screen: its regions, and the keys that only change the view."""

from __future__ import annotations

from functools import partial
from typing import ClassVar

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.screen import Screen

from kconsole._app.cases.pane import CasesPane
from kconsole._app.detail.pane import DetailPane
from kconsole._app.header.banner import banner_lines
from kconsole._app.header.footer import footer_lines
from kconsole._app.header.status import status_lines
from kconsole._app.keys import COMMANDS, TABS
from kconsole._app.paint.sheet import Sheet
from kconsole._app.state.board import Board
from kconsole._app.work.context import Front

WIDE = 150
"""From this width, Live has a pane of its own beside the other tabs."""


class MainScreen(Screen[None]):
    AUTO_FOCUS = "CaseTable"
    BINDINGS: ClassVar[list[BindingType]] = [
        *(Binding(command.key, command.action, command.title) for command in COMMANDS),
        Binding("shift+tab", "switch_pane"),
    ]

    def __init__(self, board: Board, front: Front) -> None:
        super().__init__()
        self._board, self._front = board, front
        self._status = Sheet(partial(status_lines, board), id="status")
        self._banner = Sheet(partial(banner_lines, board), id="banner")
        self._footer = Sheet(partial(footer_lines, board), id="footer")
        self.cases = CasesPane(board, front)
        self.live = DetailPane(board, TABS[:1], id="live")
        self.detail = DetailPane(board, TABS, id="detail")

    def compose(self) -> ComposeResult:
        yield from (self._status, self._banner, self.cases)
        yield Horizontal(self.live, self.detail, id="below")
        yield self._footer

    def redraw(self) -> None:
        for region in (self._status, self._banner, self.cases, self.live, self.detail, self._footer):
            region.redraw()

    def on_resize(self, event: events.Resize) -> None:
        wide = event.size.width >= WIDE
        self.live.display = wide
        self.detail.tabs = TABS[1:] if wide else TABS
        if self.detail.tab not in self.detail.tabs:
            self.detail.tab = "Variants"
        self._front.changed()

    def on_descendant_focus(self) -> None:
        self._front.changed(now=True)

    def action_filter(self) -> None:
        self.remove_class("-zoom-detail")
        self.cases.open_filter()

    def action_failures(self) -> None:
        self._board.listing.failures_only ^= True
        self.cases.relist()

    def action_sort_next(self) -> None:
        self.cases.table.sort_by_next()

    def action_sort_reverse(self) -> None:
        sort = self._board.listing.sort
        self.cases.table.action_sort(sort.column if sort else "status")

    def action_preset(self, place: int) -> None:
        self.cases.show_preset(place)

    def action_preset_step(self, step: int) -> None:
        self.cases.step_preset(step)

    def action_detail(self, tab: str) -> None:
        if self.has_class("-zoom-cases"):
            self.remove_class("-zoom-cases")
        if tab in self.detail.tabs:
            self.detail.tab = tab
        self._front.changed(now=True)

    def action_detail_step(self, step: int) -> None:
        tabs = self.detail.tabs
        self.action_detail(tabs[(tabs.index(self.detail.tab) + step) % len(tabs)])

    def action_switch_pane(self) -> None:
        """A zoom moves with the focus."""
        below = self.cases.has_focus_within
        if self._zoomed:
            self.update_classes({"-zoom-detail": below, "-zoom-cases": not below})
        self.set_focus(self.detail.page if below else self.cases.table, scroll_visible=False)

    def action_zoom(self) -> None:
        if self._zoomed:
            self.remove_class("-zoom-cases", "-zoom-detail")
        else:
            self.add_class("-zoom-cases" if self.cases.has_focus_within else "-zoom-detail")

    def action_back(self) -> None:
        if self._zoomed and not self.cases.filtering:
            self.action_zoom()
        elif self.cases.has_focus_within:
            self.cases.clear_filters()
        self.set_focus(self.cases.table, scroll_visible=False)

    @property
    def _zoomed(self) -> bool:
        return self.has_class("-zoom-cases") or self.has_class("-zoom-detail")
