"""Asks for the name of a file."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from rich.text import Text
from textual.widget import Widget
from textual.widgets import Input

from kconsole._app.dialogs.dialog import Dialog
from kconsole._app.paint.text import paragraph
from kconsole._app.paint.text_view import TextView
from kconsole._report.files import file_of

if TYPE_CHECKING:
    from kconsole._app.work.controller import Controller


def path_of(text: str) -> Path:
    return Path(os.path.expanduser(text))  # noqa: PTH111 - it leaves an unknown ~name alone


class PathDialog(Dialog):
    """With `writes`, it asks again before a file is replaced, and with `new` it replaces none.

    The name stands for a file on each of `devices`.
    """

    def __init__(
        self,
        heading: str,
        about: str,
        default: str,
        use: Callable[[str], None],
        *,
        writes: bool,
        new: bool = False,
        devices: Collection[str] = (),
    ) -> None:
        super().__init__(heading, [("enter", "save" if writes else "load", "submit")])
        self._about, self._use, self._writes = about, use, writes
        self._new, self._devices = new, devices or [""]
        self._input = Input(default, compact=True)
        self._warned: str | None = None
        self._existing: list[str] = []

    def body(self) -> Iterable[Widget]:
        yield from (TextView(self._draw), self._input)

    def _draw(self, width: int, height: int) -> list[Text]:
        if self._warned == self._input.value.strip():
            exist, them = ("exist", "them") if len(self._existing) > 1 else ("exists", "it")
            remedy = "Choose another name." if self._new else f"Press enter again to replace {them}."
            return paragraph(f"{', '.join(self._existing)} {exist}. {remedy}", width, "warn")
        return paragraph(self._about, width, "muted")

    def on_input_changed(self) -> None:
        self.redraw()

    async def on_input_submitted(self) -> None:
        await self.action_submit()

    async def action_submit(self) -> None:
        text = self._input.value.strip()
        asks = self._new or (self._writes and self._warned != text)
        names = dict.fromkeys(str(file_of(Path(text), device)) for device in self._devices)
        existing = [name for name in names if os.path.isfile(path_of(name))]  # noqa: PTH113 - never raises
        if asks and existing:
            self._warned, self._existing = text, existing
            self.redraw()
        elif text or not self._writes:
            await self.close()
            self._use(text)


def results_dialog(controller: Controller) -> PathDialog:
    def save(text: str) -> None:
        controller.save_results(path_of(text))

    about = "Each case's latest result, as JSON. A name in .xml gives JUnit, and .html a page."
    name = "results.json"
    if len(controller.store.devices) > 1:
        name, about = "results-{device}.json", f"{about} {{device}} stands for each device's name."
    name = next((str(path) for path, form in controller.context.launch.reports if form == ".json"), name)
    return PathDialog("Save the results", about, name, save, writes=True, devices=controller.store.devices)


def baseline_dialog(controller: Controller) -> PathDialog:
    def load(text: str) -> None:
        controller.load_baseline(path_of(text) if text else None)

    about = "A result file to compare each case with. An empty name drops the baseline."
    baseline = controller.store.baseline
    return PathDialog(
        "Load a baseline", about, baseline.label if baseline else "results.json", load, writes=False
    )
