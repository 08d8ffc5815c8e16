"""A lower pane: tabs about the selected case."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical

from kconsole._app.detail.case import case_lines
from kconsole._app.detail.check import check_lines
from kconsole._app.detail.costs import costs_view
from kconsole._app.detail.devices import device_lines
from kconsole._app.detail.live import live_lines
from kconsole._app.detail.model import model_lines
from kconsole._app.detail.shader import shader_view
from kconsole._app.detail.strip import strip_lines
from kconsole._app.detail.sweep import sweep_lines
from kconsole._app.detail.trace import trace_view
from kconsole._app.detail.tuning import tuning_lines
from kconsole._app.detail.variants import variant_lines
from kconsole._app.keys import TABS
from kconsole._app.paint.tabs import tab, tab_rule
from kconsole._app.paint.text import line, shorten
from kconsole._app.paint.text_view import ScrollingTextView, TextView
from kconsole._app.state.rows import Row
from kconsole._app.state.store import Store

_VIEWS: Mapping[str, Callable[[Store, Row, int, int], Sequence[Text]]] = {
    "Live": live_lines,
    "Check": check_lines,
    "Variants": variant_lines,
    "Shader": shader_view,
    "Case": case_lines,
    "Tune": tuning_lines,
    "Sweep": sweep_lines,
    "Trace": trace_view,
    "Costs": costs_view,
    "Model": model_lines,
    "Devices": device_lines,
}
_OF_A_VARIANT = ("Live", "Check", "Shader", "Trace", "Costs")


class DetailPage(ScrollingTextView):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("left", "screen.detail_step(-1)", priority=True),
        Binding("right", "screen.detail_step(1)", priority=True),
        Binding("h,shift+left", "page_left", priority=True),
        Binding("l,shift+right", "page_right", priority=True),
    ]


class DetailPane(Vertical):
    def __init__(self, store: Store, tabs: Sequence[str], *, id: str) -> None:
        super().__init__(id=id)
        self.tabs, self.tab = tabs, tabs[0]
        self.page = DetailPage(self._draw)
        self._store = store
        self._rule = TextView(self._draw_tabs, classes="rule")
        self._strip = TextView(self._draw_strip)
        self._subject: object = None

    def compose(self) -> ComposeResult:
        yield from (self._rule, self._strip, self.page)

    def redraw(self) -> None:
        """A new subject is shown from its top, and a shader from its first fault or its author's code."""
        for view in (self._rule, self._strip, self.page):
            view.redraw()
        row, preview = self._store.listing.selected, self._store.preview
        top = preview.opens_at if self.tab == "Shader" and preview and preview.row is row else 0
        about = () if self.tab == "Model" else (row, row and self._store.shown(row))
        if self._subject != (subject := (self.tab, *about, top)):
            self._subject = subject
            self.page.scroll_home(animate=False, immediate=True)
            if top:
                self.call_after_refresh(self.page.scroll_to, y=top, animate=False)

    def _draw(self, width: int, height: int) -> Sequence[Text]:
        row = self._store.listing.selected
        return _VIEWS[self.tab](self._store, row, width, height) if row else ()

    def _draw_strip(self, width: int, height: int) -> list[Text]:
        return strip_lines(self._store, width) if len(self.tabs) > 1 and self.tab in _OF_A_VARIANT else []

    def _draw_tabs(self, width: int, height: int) -> list[Text]:
        row, focused = self._store.listing.selected, self.page.has_focus
        tight = sum(len(name) + 4 for name in self.tabs) > width - 2
        tabs = [
            tab(
                f"screen.detail('{name}')",
                name,
                before=TABS[name],
                active=name == self.tab,
                focused=focused,
                tight=tight and name != self.tabs[-1],
            )
            for name in self.tabs
        ]
        room = width - sum(text.cell_len for text in tabs) - 6
        title = "" if row is None or room < 8 else row.case.id if len(row.case.id) <= room else row.case.name
        return [
            tab_rule(
                tabs,
                self.tabs.index(self.tab),
                line((shorten(title, room), "muted")) if title else line(),
                width,
            )
        ]
