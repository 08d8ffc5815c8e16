"""The Textual app: it draws the store, and hands each key to the controller."""

from __future__ import annotations

import asyncio
import importlib
import os
import time
from collections.abc import Coroutine
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, ClassVar

from textual.app import App
from textual.binding import Binding, BindingType
from textual.notifications import SeverityLevel

from kconsole._app.dialogs.dialog import TextDialog
from kconsole._app.dialogs.paths import baseline_dialog, results_dialog
from kconsole._app.dialogs.picker import Picker
from kconsole._app.dialogs.picks import adapter_picks, command_picks, device_picks, theme_picks
from kconsole._app.dialogs.quitting import QuitDialog
from kconsole._app.dialogs.tunables import TunablesDialog
from kconsole._app.header.banner import notice_lines
from kconsole._app.keys import help_lines
from kconsole._app.paint import themes
from kconsole._app.paint.text import printable
from kconsole._app.screen import MainScreen
from kconsole._app.state.store import Store
from kconsole._app.work.context import LaunchOptions
from kconsole._app.work.threads import in_thread
from kconsole._base.errors import KconsoleError, Notice

if TYPE_CHECKING:
    from kconsole._app.work.controller import Controller

_FRAME = 0.1
"""Seconds between frames while events stream in. Drawing competes with a software adapter for the CPU."""


class ConsoleApp(App[BaseException | None]):
    """Its return value is why it could not start, or the interrupt that ended it."""

    TITLE = "kconsole"
    CSS_PATH = "console.tcss"
    NOTIFICATION_TIMEOUT = 3
    ENABLE_COMMAND_PALETTE = False  # Ours opens in a fraction of the time.
    BINDINGS: ClassVar[list[BindingType]] = [Binding("ctrl+c", "interrupt", priority=True)]

    def __init__(self, launch: LaunchOptions) -> None:
        colourless = "NO_COLOR" in os.environ
        super().__init__(ansi_color=colourless or None)
        self.register_theme(themes.DARK)
        self.register_theme(themes.LIGHT)
        wanted = themes.PLAIN if colourless else os.environ.get("TEXTUAL_THEME", "")
        self.theme = wanted if wanted in self.available_themes else themes.DARK.name
        self.animation_level = "none"
        self.launch = launch
        self.store = Store(launch.target)
        self.main = MainScreen(self.store, self)
        if launch.selection.given and launch.selection.given.sweeps:
            self.main.detail.tab = "Sweep"
        self._frame: asyncio.TimerHandle | None = None
        self._drawn = 0.0

    @cached_property
    def controller(self) -> Controller:
        """Its module brings in the whole engine, so it waits for the first paint."""
        from kconsole._app.work.controller import Controller

        return Controller(self.launch, self.store, self)

    def get_default_screen(self) -> MainScreen:
        return self.main

    def on_mount(self) -> None:
        self.theme_changed_signal.subscribe(self, lambda _: self.changed())

    def on_ready(self) -> None:
        self.run_worker(self._start())

    def on_unmount(self) -> None:
        self.controller.close()

    async def _start(self) -> None:
        await in_thread(partial(importlib.import_module, "kconsole._app.work.controller"))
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
            editing = isinstance(self.main.dialog, TunablesDialog)
            self.store.tab = self.main.detail.tab
            self.store.showing_tunables = editing or self.store.tab in ("Variants", "Case")
            if self.store.loaded:
                self.controller.keep_up()
            self.main.redraw()

    def say(self, message: str, *, bad: bool = False) -> None:
        self.clear_notifications()
        severity: SeverityLevel = "error" if bad else "information"
        self.notify(printable(message), severity=severity, timeout=8 if bad else None, markup=False)

    def spawn(self, work: Coroutine[Any, Any, None]) -> None:
        async def guarded() -> None:
            try:
                await work
            except KconsoleError as error:
                self.say(str(error), bad=True)
            except Exception as error:  # A day's results are worth more than a traceback.
                self.store.note(Notice("warning", f"internal error: {error!r}", "Please report it."))
            self.changed()

        self.run_worker(guarded())

    def action_run_listed(self) -> None:
        self.controller.run(self.store.listing.rows)

    def action_run_failures(self) -> None:
        self.controller.run(self.store.failures, "No case has failed.")

    def action_run_selected(self) -> None:
        self.controller.run_selected()

    def action_measure(self) -> None:
        self.controller.run_selected("measuring")
        self.main.action_detail("Live")

    def action_race(self) -> None:
        if not (self.main.detail.tab == "Sweep" and self.controller.race_sweep()):
            self.controller.run_selected("racing")
            self.main.action_detail("Variants")

    def action_edit_case(self) -> None:
        if row := self.store.listing.selected:
            from kconsole._app.dialogs.editing import edit_case

            self.spawn(edit_case(self.main, self.controller, row))

    def action_tune(self) -> None:
        self.controller.run_selected("tuning")
        self.main.action_detail("Tune")

    def action_next_variant(self) -> None:
        self.controller.next_variant()

    def action_pick_variant(self, place: int) -> None:
        if row := self.store.listing.selected:
            self.controller.pick_variant(list(self.store.ops[row.case.op].variants)[place])

    def action_sanitise(self) -> None:
        self.controller.run_selected("sanitising")
        self.main.action_detail("Check")

    def action_trace(self, place: int = 0) -> None:
        self.controller.trace(place)
        self.main.action_detail("Trace")

    def action_costs(self) -> None:
        self.controller.model_costs()
        self.main.action_detail("Costs")

    def action_stop(self) -> None:
        self.controller.jobs.stop()

    async def action_interrupt(self) -> None:
        """Ctrl-C ends the run if there is one, else the console."""
        if self.controller.jobs.active:
            self.action_stop()
        else:
            await self._quit(KeyboardInterrupt())

    async def action_quit(self) -> None:
        await self._quit(None)

    async def _quit(self, why: BaseException | None) -> None:
        """It asks once where something would be lost."""
        leave = partial(self.exit, why)
        if self.store.unsaved and not isinstance(self.main.dialog, QuitDialog):
            save = partial(self.controller.save_edits, leave)
            await self.main.open(QuitDialog(self.store.unsaved, save, leave))
        else:
            leave()

    def action_watch(self) -> None:
        self.controller.toggle_watch()

    def action_reload(self) -> None:
        self.controller.reload()

    async def action_tunables(self) -> None:
        if (row := self.store.listing.selected) and self.store.ops[row.case.op].tunables:
            await self.main.open(TunablesDialog(self.controller, row))
            self.changed(now=True)
        elif row:
            self.say(f"{row.case.op} has no tunables.")

    def action_reset_all(self) -> None:
        self.controller.reset_all()

    def action_save_overrides(self) -> None:
        self.controller.save_edits()

    def action_copy_command(self) -> None:
        if row := self.store.listing.selected:
            self.copy_to_clipboard(self.controller.command_line(row))
            self.say(f"Copied: {self.clipboard}")

    async def action_save_results(self) -> None:
        if self.store.counts.total():
            await self.main.open(results_dialog(self.controller))
        else:
            self.say("There are no results yet. Press r to run the cases.")

    async def action_baseline(self) -> None:
        await self.main.open(baseline_dialog(self.controller))

    async def action_adapter(self) -> None:
        use = self.controller.retarget
        if self.launch.placement.names_devices(self.launch.target):
            await self.main.open(Picker("Device", device_picks(self.store, self.controller.show_device, use)))
            return
        await self.main.open(picker := Picker("Adapter"))
        self.controller.find_adapters(lambda found: picker.offer(adapter_picks(self.store, found, use)))

    def action_show_device(self, place: int | None = None) -> None:
        self.controller.show_device(place)

    async def action_notices(self) -> None:
        self.store.notices = dict.fromkeys(self.store.notices, True)
        await self.main.open(TextDialog("Notices", partial(notice_lines, self.store)))

    async def action_palette(self) -> None:
        await self.main.open(Picker("Commands", command_picks(self)))

    async def action_help(self) -> None:
        await self.main.open(TextDialog("Keys", help_lines))

    async def action_themes(self) -> None:
        if not self.no_color:
            await self.main.open(Picker("Theme", theme_picks(self)))

    def action_light_or_dark(self) -> None:
        if not self.no_color:
            self.theme = (themes.LIGHT if self.current_theme.dark else themes.DARK).name
