"""The main screen: its regions, and the keys that only change the view."""

from __future__ import annotations

from functools import partial
from typing import ClassVar, cast

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.screen import Screen
from textual.widget import Widget

from kconsole._app.cases.pane import CasesPane
from kconsole._app.detail.pane import DetailPane
from kconsole._app.dialogs.dialog import Dialog
from kconsole._app.header.banner import banner_lines
from kconsole._app.header.footer import footer_lines
from kconsole._app.header.status import status_lines
from kconsole._app.keys import COMMANDS, TABS
from kconsole._app.paint.text_view import TextView
from kconsole._app.state.store import Store
from kconsole._app.work.context import Frontend

WIDE = 150
"""From this width, Live has a pane of its own beside the other tabs."""
_TALL = ("Shader", "Sweep", "Trace", "Costs", "Model")
"""The tabs that take more than half of the height."""


class MainScreen(Screen[None]):
    AUTO_FOCUS = "CaseTable"
    BINDINGS: ClassVar[list[BindingType]] = [
        # With priority, keys take effect in the order typed, however quickly they come.
        *(Binding(command.key, f"command({n})", priority=True) for n, command in enumerate(COMMANDS)),
        Binding("shift+tab", "switch_pane(-1)", priority=True),
    ]

    def __init__(self, store: Store, frontend: Frontend) -> None:
        super().__init__()
        self._store, self._frontend = store, frontend
        self._status = TextView(partial(status_lines, store), id="status")
        self._banner = TextView(partial(banner_lines, store), id="banner")
        self._footer = TextView(partial(footer_lines, store), id="footer")
        self._wide = False
        self.cases = CasesPane(store, frontend)
        self.live = DetailPane(store, ("Live",), id="live")
        self.detail = DetailPane(store, self._tabs(), id="detail")
        self.dialog: Dialog | None = None
        self._focus_before: Widget = self.cases.table

    def compose(self) -> ComposeResult:
        yield from (self._status, self._banner, self.cases)
        yield Horizontal(self.live, self.detail, id="below")
        yield self._footer

    def redraw(self) -> None:
        if self._tabs() != (before := self.detail.tabs):
            self._choose_tabs()
            self.detail.tab = next((tab for tab in self.detail.tabs if tab not in before), self.detail.tab)
        self.set_class(self.detail.tab in _TALL, "-tall-detail")
        for region in (self._status, self._banner, self.cases, self.live, self.detail, self._footer):
            region.redraw()
        if self.dialog:
            self.dialog.redraw()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """A dialog has the keys to itself, and the filter has enter."""
        if action == "command" and self.cases.filtering:
            return COMMANDS[cast(int, parameters[0])].key != "enter"
        return self.dialog is None or action not in ("command", "switch_pane")

    async def action_command(self, place: int) -> None:
        await self.run_action(COMMANDS[place].action)

    async def open(self, dialog: Dialog) -> None:
        self.action_close_dialog()
        self.dialog = dialog
        self._focus_before = self.detail.page if self.detail.page.has_focus else self.cases.table
        await self.mount(dialog)
        self.set_focus(
            next(w for w in dialog.walk_children(Widget, with_self=True) if w.can_focus), scroll_visible=False
        )

    def action_close_dialog(self) -> None:
        if dialog := self.dialog:
            self.dialog, dialog.display = None, False
            self.set_focus(self._focus_before, scroll_visible=False)
            self.call_later(dialog.remove)

    async def action_in_dialog(self, action: str) -> None:
        if self.dialog:
            await self.dialog.run_action(action)

    def on_mouse_down(self, event: events.MouseDown) -> None:
        if self.dialog and not self.dialog.region.contains_point(event.screen_offset):
            self.action_close_dialog()

    def on_resize(self, event: events.Resize) -> None:
        self.live.display = self._wide = event.size.width >= WIDE
        self._choose_tabs()
        self._frontend.changed()

    def _tabs(self) -> tuple[str, ...]:
        there = {
            "Live": not self._wide,
            "Model": self._store.has_model,
            "Devices": len(self._store.devices) > 1,
        }
        return tuple(tab for tab in TABS if there.get(tab, True))

    def _choose_tabs(self) -> None:
        self.detail.tabs = self._tabs()
        if self.detail.tab not in self.detail.tabs:
            self.detail.tab = "Variants"

    def on_descendant_focus(self) -> None:
        self._frontend.changed(now=True)

    def action_filter(self) -> None:
        self.remove_class("-zoom-detail")
        self.cases.open_filter()

    def action_failures(self) -> None:
        self._store.listing.failures_only ^= True
        self.cases.relist()

    def action_sort_next(self) -> None:
        self.cases.table.sort_by_next()

    def action_sort_reverse(self) -> None:
        sort = self._store.listing.sort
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
        self._frontend.changed(now=True)

    def action_detail_step(self, step: int) -> None:
        tabs = self.detail.tabs
        self.action_detail(tabs[(tabs.index(self.detail.tab) + step) % len(tabs)])

    def action_switch_pane(self, step: int = 1) -> None:
        """A zoom moves with the focus."""
        panes: list[Widget] = [
            self.cases.table,
            *(pane.page for pane in (self.live, self.detail) if pane.display),
        ]
        pane = panes[
            (panes.index(self.focused) + step) % len(panes) if self.focused and self.focused in panes else 0
        ]
        below = pane is not self.cases.table
        if self._zoomed:
            self.update_classes({"-zoom-detail": below, "-zoom-cases": not below})
        self.set_focus(pane, scroll_visible=False)

    def action_zoom(self) -> None:
        if self._zoomed:
            self.remove_class("-zoom-cases", "-zoom-detail")
        else:
            self.add_class("-zoom-cases" if self.cases.has_focus_within else "-zoom-detail")

    def action_back(self) -> None:
        if self._zoomed and not self.cases.filtering:
            self.action_zoom()
        elif self.cases.has_focus_within:
            listing = self._store.listing
            if listing.selected and not (listing.text or listing.failures_only or self.cases.filtering):
                self._store.pick(listing.selected, None)
            self.cases.clear_filters()
        self.set_focus(self.cases.table, scroll_visible=False)

    @property
    def _zoomed(self) -> bool:
        return self.has_class("-zoom-cases") or self.has_class("-zoom-detail")
