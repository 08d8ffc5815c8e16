"""Asks which device to run on."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

from textual.content import Content
from textual.widget import Widget
from textual.widgets import OptionList

from kconsole._app.dialogs.dialog import Dialog
from kconsole._app.paint.text import printable
from kconsole._app.state.board import Board
from kconsole._model.adapter import Adapter
from kconsole._model.options import Target


class AdapterDialog(Dialog[Target]):
    """It opens at once. The native adapters join it when the search for them has ended."""

    def __init__(self, board: Board) -> None:
        super().__init__("Adapter", [("enter", "use", "choose")])
        self._board = board
        self._list = OptionList(Content("Looking for adapters…"), compact=True)
        self.targets: list[Target] = []

    def body(self) -> Iterable[Widget]:
        yield self._list

    def offer(self, adapters: Sequence[Adapter]) -> None:
        present, target = self._board.adapter, self._board.target
        choices = [
            (
                adapter.label,
                replace(target, adapter=adapter.label),
                bool(present and present.label == adapter.label),
            )
            for adapter in adapters
        ]
        browser = replace(target, adapter="chromium")
        choices.append(("Chromium, through Playwright", browser, bool(present) and browser == target))
        if target.profile:
            choices.append(
                ("This adapter, with all its features and limits", replace(target, profile=None), False)
            )
        else:
            limited = replace(target, profile="baseline")
            choices.append(("This adapter, held to WebGPU's default limits", limited, False))
        self.targets = [choice for _, choice, _ in choices]
        self._list.set_options(
            Content(f"{'●' if used else ' '} {printable(label)}") for label, _, used in choices
        )
        self._list.highlighted = next((n for n, (_, _, used) in enumerate(choices) if used), 0)

    def on_option_list_option_selected(self) -> None:
        self.action_choose()

    def action_choose(self) -> None:
        if self.targets and self._list.highlighted is not None and self.is_active:
            self.dismiss(self.targets[self._list.highlighted])
