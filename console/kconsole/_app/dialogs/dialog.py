"""The frame that all dialogs share, and the one that only shows text."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.content import Content
from textual.widget import Widget

from kconsole._app.header.footer import key_hint, key_row
from kconsole._app.paint.text import printable
from kconsole._app.paint.text_view import Draw, ScrollingTextView, TextView


def own(action: str) -> str:
    """The action of a link that leads to one of the open dialog's actions."""
    return f"screen.in_dialog({action!r})"


class Dialog(Vertical):
    """Escape, or a click outside it, closes it."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,q", "screen.close_dialog", priority=True)]

    def __init__(self, heading: str, keys: Sequence[tuple[str, str, str]] = ()) -> None:
        """`keys` are the key, the label and the action of each hint along the bottom."""
        super().__init__()
        self.border_title = Content(printable(heading))
        self._hints = [key_hint(key, label, own(action)) for key, label, action in keys]
        self._hints.append(key_hint("esc", "close", "screen.close_dialog"))

    def body(self) -> Iterable[Widget]:
        """One of these takes the focus."""
        raise NotImplementedError

    def compose(self) -> ComposeResult:
        yield from self.body()
        yield TextView(lambda width, _: [key_row(self._hints, width)], classes="hints")

    def redraw(self) -> None:
        for view in self.query(TextView):
            view.redraw()

    async def close(self) -> None:
        await self.app.run_action("screen.close_dialog")


class TextDialog(Dialog):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("?,n,enter", "screen.close_dialog", priority=True)]

    def __init__(self, heading: str, draw: Draw) -> None:
        super().__init__(heading)
        self._draw = draw

    def body(self) -> Iterable[Widget]:
        yield ScrollingTextView(self._draw)
