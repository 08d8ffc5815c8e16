"""Does the jobs of the queue."""

from __future__ import annotations

import asyncio
import dataclasses
import threading
from collections.abc import Awaitable, Callable, Sequence
from functools import partial

from kconsole._app.state.rows import Row
from kconsole._app.state.store import JobKind
from kconsole._app.work import simulating
from kconsole._app.work.context import Context
from kconsole._app.work.runs import Runs
from kconsole._base.errors import KconsoleError


class JobRunner:
    def __init__(self, context: Context) -> None:
        self._context, self._store = context, context.store
        self._queue = context.store.queue
        self._draining = False
        runs = Runs(context, self.stop)
        self._jobs: dict[JobKind, Callable[[Row], Awaitable[object]]] = {
            "running": runs.run,
            "measuring": runs.measure,
            "racing": runs.race,
            "tuning": runs.tune,
            "sanitising": runs.sanitise,
            "tracing": partial(simulating.trace, runs),
            "modelling": partial(simulating.model, runs),
        }

    @property
    def active(self) -> bool:
        return self._draining

    def add(self, rows: Sequence[Row], kind: JobKind = "running", *, first: bool = False) -> None:
        """A run is on every device. Any other job is on that of its row."""
        rows = [peer for row in rows for peer in row.everywhere] if kind == "running" else rows
        self._queue.add([(kind, row) for row in rows], first=first)
        if not self._draining:
            self._draining = True
            self._context.frontend.spawn(self._drain())
        for row in rows:
            row.phase = "queued" if row.phase == "idle" else row.phase
        self._context.frontend.changed()

    def stop(self) -> None:
        """Drop the queue, and end the jobs in progress even in a hung kernel. Results so far stay."""
        for kind, row in self._queue.stop():
            simulating.abandon(kind, row)
            row.phase = "idle" if row.phase == "queued" else row.phase
        if self._queue.cancelled:
            self._context.session.stop()
        self._context.frontend.changed()

    async def _drain(self) -> None:
        try:
            # A shader that was edited since the last run counts, in watch mode or not.
            self._context.session.engine.reload_templates()
            while self._queue.waiting:
                async with self._context.turn(self._queue.waiting[0][0]):
                    await self._take_turn()
        finally:
            self._draining = False

    async def _take_turn(self) -> None:
        """The next job. Runs go on side by side, as many as the devices have room for."""
        under_way = {asyncio.create_task(self._do_next())}
        while under_way:
            await asyncio.sleep(0)  # The newest takes its job.
            if self._may_join(len(under_way)):
                under_way.add(asyncio.create_task(self._do_next()))
                continue
            done, under_way = await asyncio.wait(under_way, return_when=asyncio.FIRST_COMPLETED)
            for task in done:
                task.result()

    def _may_join(self, under_way: int) -> bool:
        """Whether the next job can begin beside so many."""
        queue, store = self._queue, self._store
        stopping = queue.cancelled and queue.cancelled.is_set()
        if stopping or self._context.wanted or not (queue.waiting and store.devices):
            return False
        (kind, row), width = queue.waiting[0], self._context.session.devices.width
        return kind == store.activity == "running" and row.phase != "running" and under_way < width

    async def _do_next(self) -> None:
        if self._queue.waiting:
            with self._queue.take() as ((kind, row), cancelled):
                await self._do(kind, row, cancelled)

    async def _do(self, kind: JobKind, row: Row, cancelled: threading.Event) -> None:
        store = self._store
        store.activity, row.phase = kind, "running"
        try:
            if store.adapter is None:
                self.stop()
                self._context.frontend.say("There is no adapter to run on. Press a to look again.", bad=True)
            elif row.case.id in store.rows and row.case.op in self._context.session.manifest.ops:
                await self._jobs[kind](row)
        except KconsoleError as error:
            if not cancelled.is_set():
                store.note(dataclasses.replace(error.notice, kind="warning"))
        finally:
            if (kind, row) not in self._queue.waiting:
                simulating.abandon(kind, row)
            row.phase = "queued" if any(other is row for _, other in self._queue.waiting) else "idle"
