"""Drives the console as a user does, and reads its screen."""

import asyncio
import contextlib
import time

from kconsole._app.app import ConsoleApp
from kconsole._cli import run

PATIENCE = 90


class User:
    def __init__(self, pilot):
        self.pilot, self.app, self.store = pilot, pilot.app, pilot.app.store

    @property
    def lines(self):
        return [strip.text.rstrip() for strip in self.app.screen._compositor.render_strips()]

    @property
    def screen(self):
        return "\n".join(self.lines)

    @property
    def listed(self):
        return [row.case.name for row in self.store.listing.rows]

    @property
    def selected(self):
        return self.store.listing.selected.case.name

    def row(self, name):
        return next(row for row in self.store.rows.values() if row.case.name == name)

    def line_of(self, text):
        return next(line for line in self.lines if text in line)

    async def until(self, condition):
        """`condition` is a function, or text to appear on the screen."""
        deadline = time.monotonic() + PATIENCE
        while not (condition in self.screen if isinstance(condition, str) else condition()):
            assert self.app.is_running, "the console has ended"
            assert time.monotonic() < deadline, f"never came true: {condition}\n{self.screen}"
            await asyncio.sleep(0.03)

    async def settle(self):
        await self.until(lambda: self.store.loaded and self.app.controller.idle)
        self.app.changed(now=True)
        await self.pilot.pause()

    async def press(self, *keys):
        """Press the keys, and wait for all that they start."""
        self.app.clear_notifications()
        await self.pilot.press(*keys)
        await self.settle()

    async def click(self, text, times=1):
        """Click the first place on the screen that shows `text`."""
        self.app.clear_notifications()
        await self.pilot.pause()
        line = self.line_of(text)
        await self.pilot.click(offset=(line.index(text), self.lines.index(line)), times=times)
        await self.settle()


def console_app(*args):
    """A toast stays until the next key or click, so that a slow machine does not make a test miss it."""
    app = ConsoleApp(run.launch_of(run.command.make_context("kconsole", [str(arg) for arg in args]).params))
    notify = app.notify
    app.notify = lambda message, **keywords: notify(message, **keywords | {"timeout": 3600})
    return app


@contextlib.asynccontextmanager
async def opened(*args, size=(120, 36)):
    async with console_app(*args).run_test(size=size, notifications=True) as pilot:
        user = User(pilot)
        await user.settle()
        yield user
        assert not [notice for notice in user.store.notices if "internal error" in notice.message]
