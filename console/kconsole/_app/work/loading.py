"""Loads plugins and cases, and opens the device."""

from __future__ import annotations

import asyncio
import gc
from collections.abc import Iterable
from dataclasses import replace

from kconsole._app.state.listing import ALL
from kconsole._app.state.rows import row_of
from kconsole._app.work.context import Context
from kconsole._app.work.threads import in_thread
from kconsole._base.errors import NoAdapter
from kconsole._features.session import Session
from kconsole._model.case import Case
from kconsole._model.options import Target
from kconsole._report.files import require_name_for_each


async def start(context: Context) -> None:
    """Raises `InputError` at a bad command line.

    Without `--preset`, every preset is loaded for its tab. A kernel file gets the cases of a headless run.
    """
    launch, store = context.launch, context.store
    selection = launch.selection
    store.listing.tab = selection.presets[0] if len(selection.presets) == 1 else ALL
    if not (selection.presets or selection.paths):
        store.listing.tab = "smoke"
    loop = asyncio.get_running_loop()

    def progress(text: str) -> None:
        store.activity = text
        loop.call_soon_threadsafe(context.frontend.changed)

    async with context.turn("loading the cases"):
        gc.disable()  # A collection stops every thread, and none of what is loaded now is garbage.
        try:
            everything = replace(
                selection, presets=selection.presets or (() if selection.kernels else (ALL,))
            )
            context.opened = session = await in_thread(
                lambda: Session(
                    everything,
                    launch.target,
                    launch.placement,
                    timeout=launch.timeout,
                    yielding=True,
                    progress=progress,
                )
            )
            if not session.catalog.probe_ops:
                await take(context, session.catalog.cases)
        finally:
            gc.freeze()
            gc.enable()
        store.note(*session.notices)
        try:
            await _open(context, launch.target)
        except NoAdapter as error:
            store.note(error.notice)
            await take(context, session.catalog.cases)


async def take(context: Context, cases: Iterable[Case]) -> None:
    """Put the session's cases on the store."""
    session, store = context.session, context.store
    rows = await in_thread(lambda: [row_of(case) for case in cases])
    store.given = await in_thread(lambda: context.launch.configure(session, [row.case for row in rows]))
    store.fill(session.manifest.ops, rows)
    context.frontend.changed()


async def _open(context: Context, target: Target) -> None:
    session, store = context.session, context.store
    store.activity = "starting the device"
    context.frontend.changed()
    pools = await in_thread(session.devices.pools)
    adapters = await in_thread(lambda: {name: pool.adapter() for name, pool in pools.items()})
    for path, form in context.launch.reports:
        require_name_for_each(path, form, len(adapters))
    store.use(adapters, target)
    store.targets = {name: pool.target for name, pool in pools.items()}
    store.note(*session.devices.notices)
    if session.catalog.probe_ops:
        store.activity = "making the probe's cases"
        context.frontend.changed()
        await take(context, await in_thread(session.cases))
        store.note(*session.notices)


async def retarget(context: Context, target: Target) -> None:
    """Move to another device. If it does not open, the present one and its results stay."""
    session, store = context.session, context.store
    async with context.turn("starting the device"):
        await in_thread(lambda: session.retarget(target))
        try:
            await _open(context, target)
        except NoAdapter as error:
            notice = replace(error.notice, kind="warning") if store.adapter else error.notice
            store.notices[notice] = False
            await in_thread(lambda: session.retarget(store.target))


async def reload(context: Context) -> None:
    """Read the plugins, the shaders, the cases and `kconsole.toml` again."""
    session, store = context.session, context.store
    async with context.turn("loading the cases"):
        await in_thread(session.reload)
        await take(context, await in_thread(session.cases) if store.adapter else session.catalog.cases)
        store.renew_notices(session.notices)
    context.frontend.say(f"Loaded {len(store.ops):,} ops and {len(store.rows):,} cases.")
