"""The Textual app: it draws the board, and hands each key to the controller."""

from __future__ import annotations

import asyncio
import os
import time
from collections.abc import Coroutine
from functools import partial
from typing import Any, ClassVar

from textual.app import App
from textual.binding import Binding, BindingType
from textual.command import CommandPalette

from kconsole._app.dialogs.adapters import AdapterDialog
from kconsole._app.dialogs.dialog import Dialog, Reader
from kconsole._app.dialogs.palette import Commands
from kconsole._app.dialogs.paths import PathDialog, path_of
from kconsole._app.dialogs.tunables import TunablesDialog
from kconsole._app.header.banner import notice_lines
from kconsole._app.keys import help_lines
from kconsole._app.paint import themes
from kconsole._app.paint.text import printable
from kconsole._app.screen import MainScreen
from kconsole._app.work.context import Launch
from kconsole._app.work.controller import Controller
from kconsole._model.notices import KconsoleError, Notice

_FRAME = 0.1
"""Seconds between frames while events stream in. Drawing competes with a software adapter for the CPU."""


class ConsoleApp(App[BaseException | None]):
    """Its return value is why it could not start, or the interrupt that ended it."""

    TITLE = "kconsole"
    CSS_PATH = "console.tcss"
    NOTIFICATION_TIMEOUT = 3
    ENABLE_COMMAND_PALETTE = False  # The main screen binds its own.
    BINDINGS: ClassVar[list[BindingType]] = [Binding("ctrl+c", "interrupt", priority=True)]

    def __init__(self, launch: Launch) -> None:
        colourless = "NO_COLOR" in os.environ
        super().__init__(ansi_color=colourless or None)
        self.register_theme(themes.DARK)
        self.register_theme(themes.LIGHT)
        wanted = themes.PLAIN if colourless else os.environ.get("TEXTUAL_THEME", "")
        self.theme = wanted if wanted in self.available_themes else themes.DARK.name
        self.animation_level = "none"
        self.controller = Controller(launch, self)
        self.board = self.controller.board
        self.main = MainScreen(self.board, self)
        self._frame: asyncio.TimerHandle | None = None
        self._drawn = 0.0

    def get_default_screen(self) -> MainScreen:
        return self.main

    def on_mount(self) -> None:
        self.theme_changed_signal.subscribe(self, lambda _: self.changed())

    def on_ready(self) -> None:
        self.run_worker(self._start())

    def on_unmount(self) -> None:
        self.controller.close()

    async def _start(self) -> None:
        try:
            await self.controller.start()
        except KconsoleError as error:
            self.exit(error)

    def changed(self, *, now: bool = False) -> None:
        if now:
            self._draw()
        elif self._frame is None:
            wait = max(self._drawn + _FRAME - time.monotonic(), 0)
            self._frame = asyncio.get_running_loop().call_later(wait, self.call_next, self._draw)

    def _draw(self) -> None:
        if self._frame:
            self._frame.cancel()
        self._frame, self._drawn = None, time.monotonic()
        if self.is_running and self.main.is_attached:
            self.controller.keep_up()
            self.main.redraw()
            if isinstance(self.screen, Dialog):
                self.screen.redraw()

    def say(self, message: str, *, bad: bool = False) -> None:
        self.clear_notifications()
        severity = "error" if bad else "information"
        self.notify(printable(message), severity=severity, timeout=8 if bad else None, markup=False)  # type: ignore[arg-type]

    def spawn(self, work: Coroutine[Any, Any, None]) -> None:
        async def guarded() -> None:
            try:
                await work
            except KconsoleError as error:
                self.say(str(error), bad=True)
            except Exception as error:  # A day's results are worth more than a traceback.
                self.board.note(Notice("warning", f"internal error: {error!r}", "Please report it."))
            self.changed()

        self.run_worker(guarded())

    def action_run_listed(self) -> None:
        self.controller.run(self.board.listing.rows)

    def action_run_failures(self) -> None:
        self.controller.run(self.board.failures, "No case has failed.")

    def action_run_selected(self) -> None:
        self.controller.run_selected()

    def action_measure(self) -> None:
        self.controller.run_selected("measuring")
        self.main.action_detail("Live")

    def action_race(self) -> None:
        self.controller.run_selected("racing")
        self.main.action_detail("Variants")

    def action_tune(self) -> None:
        self.controller.run_selected("tuning")
        self.main.action_detail("Tune")

    def action_stop(self) -> None:
        self.controller.runs.stop()

    def action_interrupt(self) -> None:
        """Ctrl-C ends the run if there is one, else the console."""
        if self.controller.runs.active:
            self.action_stop()
        else:
            self.exit(KeyboardInterrupt())

    def action_watch(self) -> None:
        self.controller.toggle_watch()

    def action_reload(self) -> None:
        self.controller.reload()

    def action_tunables(self) -> None:
        if (row := self.board.listing.selected) and self.board.ops[row.case.op].tunables:
            self.push_screen(TunablesDialog(self.controller, row))
        elif row:
            self.say(f"{row.case.op} has no tunables.")

    def action_reset_all(self) -> None:
        self.controller.reset_all()

    def action_save_overrides(self) -> None:
        self.controller.save_edits()

    def action_copy_command(self) -> None:
        if row := self.board.listing.selected:
            self.copy_to_clipboard(self.controller.command_line(row))
            self.say(f"Copied: {self.clipboard}")

    def action_save_results(self) -> None:
        about = "The latest result of each case, as JSON. A name that ends in .xml gets JUnit XML."
        dialog = PathDialog(
            "Save the results",
            about,
            str(self.controller.context.launch.json_path or "results.json"),
            writes=True,
        )
        if self.board.counts.total() - self.board.counts[None]:
            self.push_screen(
                dialog, lambda text: self.controller.save_results(path_of(text)) if text else None
            )
        else:
            self.say("There are no results yet. Press r to run the cases.")

    def action_baseline(self) -> None:
        def load(text: str | None) -> None:
            if text is not None:
                self.controller.load_baseline(path_of(text) if text else None)

        about = "A result file to compare each case with. An empty name drops the baseline."
        present = self.board.baseline.label if self.board.baseline else "results.json"
        self.push_screen(PathDialog("Load a baseline", about, present, writes=False), load)

    def action_adapter(self) -> None:
        self.push_screen(dialog := AdapterDialog(self.board), self.controller.retarget)
        self.controller.find_adapters(dialog.offer)

    def action_notices(self) -> None:
        self.board.notices = dict.fromkeys(self.board.notices, True)
        self.push_screen(Reader("Notices", partial(notice_lines, self.board)))
        self.changed()

    def action_palette(self) -> None:
        self.push_screen(CommandPalette([Commands], placeholder="Search the commands"))

    def action_help(self) -> None:
        self.push_screen(Reader("Keys", help_lines))

    def action_light_or_dark(self) -> None:
        if not self.no_color:
            self.theme = (themes.LIGHT if self.current_theme.dark else themes.DARK).name
