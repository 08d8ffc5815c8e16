"""The upper pane: a tab for each preset, the filter, and the table."""

from __future__ import annotations

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.widgets import Input

from kconsole._app.cases.table import CaseTable
from kconsole._app.paint.tabs import tab, tab_rule
from kconsole._app.paint.text import Part, line, link, shorten
from kconsole._app.paint.text_view import TextView
from kconsole._app.state.store import Store
from kconsole._app.work.context import Frontend


class CasesPane(Vertical):
    def __init__(self, store: Store, frontend: Frontend) -> None:
        super().__init__(id="cases")
        self._listing, self._frontend = store.listing, frontend
        self.table = CaseTable(store, frontend)
        self._tabs = TextView(self._draw_tabs, classes="rule")
        self._filter = Input(
            placeholder="words of an op, name, dtype, shape, variant or status", compact=True
        )
        self._filter.cursor_blink = False

    def compose(self) -> ComposeResult:
        yield from (self._tabs, self.table, self._filter)

    def redraw(self) -> None:
        if not (self._listing.text or self.filtering):
            self._filter.value = ""
        self._tabs.redraw()
        self.table.redraw()

    def _draw_tabs(self, width: int, height: int) -> list[Text]:
        listing, focused = self._listing, self.has_focus_within
        tabs = [
            tab(
                f"screen.preset({n})",
                shorten(name, 20),
                after=f"{len(rows):,}",
                active=name == listing.tab,
                focused=focused,
            )
            for n, (name, rows) in enumerate(listing.tabs.items())
        ]
        narrowed: list[Part] = []
        if listing.failures_only:
            narrowed.append(("failures ", "bad"))
        if listing.text:
            narrowed.append((f"/{shorten(listing.text, 16)} ", "accent"))
        place = (
            f"{listing.cursor + 1:,} of {len(listing.rows):,}" if listing.rows else "none" * bool(narrowed)
        )
        aside = line(link("screen.back", *narrowed), (place, "muted"))
        return [tab_rule(tabs, list(listing.tabs).index(listing.tab) if tabs else 0, aside, width)]

    def show_preset(self, place: int) -> None:
        if names := list(self._listing.tabs):
            self._listing.tab = names[place % len(names)]
            self.relist()

    def step_preset(self, step: int) -> None:
        if self._listing.tabs:
            self.show_preset(list(self._listing.tabs).index(self._listing.tab) + step)

    def relist(self) -> None:
        self._listing.update()
        self._frontend.changed(now=True)

    @property
    def filtering(self) -> bool:
        return self.screen.focused is self._filter

    def open_filter(self) -> None:
        self._filter.display = True
        self.screen.set_focus(self._filter, scroll_visible=False)

    def clear_filters(self) -> None:
        self._filter.value = self._listing.text = ""
        self._listing.failures_only = False
        self.relist()

    def on_input_changed(self, event: Input.Changed) -> None:
        self._listing.text = event.value.strip()
        self.relist()

    def on_input_submitted(self) -> None:
        self.screen.set_focus(self.table, scroll_visible=False)

    def on_input_blurred(self) -> None:
        self._filter.display = self.filtering
