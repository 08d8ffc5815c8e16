"""Keeps up what follows from the store but is too slow for the UI thread."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable

from kconsole._app.detail.shader import shader_lines
from kconsole._app.state.following import selectors_choice
from kconsole._app.state.store import Preview
from kconsole._app.work.context import Context
from kconsole._app.work.threads import in_thread
from kconsole._base.errors import KconsoleError
from kconsole._features.compare.comparison import compare
from kconsole._features.compare.runs import run_of
from kconsole._model.events import Planned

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
            self._context.frontend.spawn(self._remake())

    @property
    def superseded(self) -> bool:
        """Whether what is being made is no longer wanted."""
        return self._making and self._key(self._context) != self._made

    async def _remake(self) -> None:
        try:
            await asyncio.sleep(_PAUSE)
            self._made = self._key(self._context)
            await self._make(self._context)
        finally:
            self._making = False
            self._context.frontend.changed()


def preview_key(context: Context) -> object:
    store = context.store
    row = store.listing.selected
    ran = row and row.result and (row.attempts[-1].number, row.result.variant, len(row.attempts[-1].results))
    return store.adapter and row and (row, store.epoch, ran, store.following(row).picked)


async def make_preview(context: Context) -> None:
    """Plan the selected case, and highlight its shader."""
    store = context.store
    row = store.listing.selected
    if row is None or (adapter := store.adapter) is None:
        return
    engine, case, options = context.session.engine, row.case, store.options
    try:
        planned = await in_thread(lambda: engine.plan(case, options, adapter))
    except KconsoleError as error:
        planned = Planned(case.id, {}, (), (), str(error))
    row.choice = selectors_choice(planned)
    variant = store.shown(row, planned)
    choice = next((choice for choice in planned.choices if choice.variant == variant), None)
    result, compiled = row.results.get(variant), row.compiled.get(variant)
    shader = await in_thread(lambda: shader_lines(planned, choice, result, compiled))
    digest = await in_thread(choice.plan.digest) if choice and choice.plan else ""
    store.preview = Preview(row, planned, choice, *shader, digest)


def comparison_key(context: Context) -> object:
    store = context.store
    return store.baseline and (id(store.baseline), store.epoch, store.recorded)


async def compare_with_baseline(context: Context) -> None:
    store = context.store
    baseline, adapter, cache, profile = store.baseline, store.adapter, store.given.cache, store.target.profile
    if baseline and adapter:
        results = store.results()
        found = await in_thread(
            lambda: compare(baseline, run_of(adapter, results, cache=cache, profile=profile))
        )
        if store.baseline is baseline and store.adapter is adapter:
            store.comparison = found
