"""Asks before quitting loses something."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import ClassVar

from rich.text import Text
from textual.binding import Binding, BindingType
from textual.widget import Widget

from kconsole._app.dialogs.dialog import Dialog
from kconsole._app.paint.text import paragraph
from kconsole._app.paint.text_view import ScrollingTextView

_SAVE = ("S", "save to kconsole.toml and quit", "save")
_LEAVE = ("q", "quit without saving", "leave")


class QuitDialog(Dialog):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding(key, action, priority=True) for key, _, action in (_SAVE, _LEAVE)
    ]

    def __init__(self, unsaved: Sequence[str], save: Callable[[], None], leave: Callable[[], None]) -> None:
        super().__init__("Not saved", [_SAVE, _LEAVE])
        self._unsaved, self._save, self._leave = unsaved, save, leave

    def body(self) -> Iterable[Widget]:
        yield ScrollingTextView(self._draw)

    def _draw(self, width: int, height: int) -> list[Text]:
        return [text for words in self._unsaved for text in paragraph(words, width, lead=("* ", "accent"))]

    def action_save(self) -> None:
        self._save()

    def action_leave(self) -> None:
        self._leave()
