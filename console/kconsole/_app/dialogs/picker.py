"""A list to search and pick from: commands, adapters or themes."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import ClassVar

from rich.text import Text
from textual.binding import Binding, BindingType
from textual.fuzzy import Matcher
from textual.widget import Widget
from textual.widgets import Input

from kconsole._app.dialogs.dialog import Dialog, own
from kconsole._app.paint.text import fit, line, link
from kconsole._app.paint.text_view import TextView


@dataclass(frozen=True)
class Pick:
    title: str
    act: Callable[[], object]
    mark: str = ""
    """A command's key, or a dot for what is in use."""


class Picker(Dialog):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up,shift+tab", "move(-1)"),
        Binding("down,tab", "move(1)"),
        Binding("pageup", "move(-10)"),
        Binding("pagedown", "move(10)"),
    ]

    def __init__(self, heading: str, picks: Sequence[Pick] = ()) -> None:
        """Without `picks`, it waits for `offer`."""
        super().__init__(heading, [("enter", "choose", "choose")])
        self.picks = self.found = picks
        self._place = 0
        self._search = Input(placeholder="type to search", compact=True)
        self._search.cursor_blink = False
        self._list = TextView(self._draw, classes="picks")

    def body(self) -> Iterable[Widget]:
        yield from (self._search, self._list)

    def offer(self, picks: Sequence[Pick]) -> None:
        self.picks = picks
        self.on_input_changed()

    def _draw(self, width: int, height: int) -> list[Text]:
        room = max((len(pick.mark) for pick in self.picks), default=0)
        lines = []
        for place, pick in enumerate(self.found):
            here = place == self._place
            text = line(
                ("▌" if here else " ", "key"), (pick.mark.ljust(room), "key.strong"), "  ", pick.title
            )
            lines.append(link(own(f"choose({place})"), fit(text, width)))
            if here:
                lines[-1].stylize_before("cursor")
        return lines or [line(("Nothing matches." if self.picks else "Looking…", "muted"))]

    def on_input_changed(self) -> None:
        query = self._search.value.strip().casefold()
        matcher = Matcher(query)
        scores = {
            pick: (query in pick.title.casefold(), matcher.match(pick.title)) for pick in self.picks if query
        }
        ranked = sorted((pick for pick in scores if any(scores[pick])), key=scores.__getitem__, reverse=True)
        self.found = ranked if query else self.picks
        self.action_move(-len(self.picks))

    async def on_input_submitted(self) -> None:
        await self.action_choose()

    def action_move(self, step: int) -> None:
        self._place = max(min(self._place + step, len(self.found) - 1), 0)
        top = max(self._list.scroll_offset.y, self._place + 1 - self._list.size.height)
        self._list.scroll_to(y=min(top, self._place), animate=False)
        self._list.redraw()

    async def action_choose(self, place: int | None = None) -> None:
        if self.found:
            await self.close()
            self.app.call_later(self.found[self._place if place is None else place].act)
