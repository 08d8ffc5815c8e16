"""Keeps up what follows from the board but is too slow for the UI thread."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable

from kconsole._app.detail.shader import shader_lines
from kconsole._app.state.board import Inspection
from kconsole._app.work.context import Context
from kconsole._app.work.threads import in_thread
from kconsole._compare.comparison import compare
from kconsole._compare.runs import run_of
from kconsole._model.events import Planned
from kconsole._model.notices import KconsoleError

_PAUSE = 0.05
"""Seconds. A held arrow key passes cases faster than they can be planned."""


class Derived:
    """Redoes `make` whenever `key` has changed, one at a time."""

    def __init__(
        self, context: Context, key: Callable[[Context], object], make: Callable[[Context], Awaitable[None]]
    ) -> None:
        self._context, self._key, self._make = context, key, make
        self._made: object = None
        self._making = False

    @property
    def current(self) -> bool:
        return not self._making and self._key(self._context) == self._made

    def keep_up(self) -> None:
        if not self._making and not self.current:
            self._making = True
            self._context.front.spawn(self._remake())

    async def _remake(self) -> None:
        try:
            await asyncio.sleep(_PAUSE)
            self._made = self._key(self._context)
            await self._make(self._context)
        finally:
            self._making = False
            self._context.front.changed()


def inspection_key(context: Context) -> object:
    board = context.board
    row = board.listing.selected
    ran = row and row.result and (row.attempts[-1].number, row.result.variant)
    return board.adapter and row and (row, board.epoch, ran)


async def inspect(context: Context) -> None:
    """Plan the selected case, and highlight its shader."""
    board = context.board
    row = board.listing.selected
    if row is None or board.adapter is None:
        return
    engine, case, options = context.session.engine, row.case, board.options
    attempt = row.attempts[-1] if row.result else None

    def look() -> Inspection:
        try:
            planned = engine.plan(case, options)
        except KconsoleError as error:
            planned = Planned(case.id, {}, (), (), str(error))
        return Inspection(row, planned, shader_lines(planned, attempt))

    board.inspection = await in_thread(look)


def comparison_key(context: Context) -> object:
    board = context.board
    return board.baseline and (id(board.baseline), board.epoch, board.recorded)


async def compare_with_baseline(context: Context) -> None:
    board = context.board
    baseline, adapter, cache, profile = board.baseline, board.adapter, board.given.cache, board.target.profile
    if baseline and adapter:
        results = board.results()
        found = await in_thread(
            lambda: compare(baseline, run_of(adapter, results, cache=cache, profile=profile))
        )
        if board.baseline is baseline and board.adapter is adapter:
            board.comparison = found
