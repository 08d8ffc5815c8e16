"""The frame that all dialogs share, and the one that only shows text."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import ClassVar, TypeVar

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.content import Content
from textual.screen import ModalScreen
from textual.widget import Widget

from kconsole._app.header.footer import key_hint, key_row
from kconsole._app.paint.sheet import Draw, Page, Sheet
from kconsole._app.paint.text import printable

T = TypeVar("T")


class Dialog(ModalScreen[T | None]):
    """Escape, or a click outside it, dismisses it with None."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,q", "close")]

    def __init__(self, heading: str, keys: Sequence[tuple[str, str, str]] = ()) -> None:
        """`keys` are the key, the label and the action of each hint along the bottom."""
        super().__init__()
        self._heading = heading
        self._hints = [
            key_hint(key, label, f"screen.{act}") for key, label, act in (*keys, ("esc", "close", "close"))
        ]

    def body(self) -> Iterable[Widget]:
        raise NotImplementedError

    def compose(self) -> ComposeResult:
        with Vertical(classes="frame") as frame:
            frame.border_title = Content(printable(self._heading))
            yield from self.body()
            yield Sheet(lambda width, _: [key_row(self._hints, width)], classes="hints")

    def redraw(self) -> None:
        for sheet in self.query(Sheet):
            sheet.redraw()

    def on_click(self, event: events.Click) -> None:
        if event.widget is self:
            self.action_close()

    def action_close(self) -> None:
        if self.is_active:
            self.dismiss(None)


class Reader(Dialog[None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("question_mark,n,enter", "close")]

    def __init__(self, heading: str, draw: Draw) -> None:
        super().__init__(heading)
        self._draw = draw

    def body(self) -> Iterable[Widget]:
        yield Page(self._draw)
