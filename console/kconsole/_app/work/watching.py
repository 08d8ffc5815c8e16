"""Watch mode: reruns what a saved file affects."""

from __future__ import annotations

import threading
from collections.abc import Iterator, Sequence
from pathlib import Path

from kconsole._app.work import loading
from kconsole._app.work.context import Context
from kconsole._app.work.jobs import JobRunner
from kconsole._app.work.threads import in_thread, streamed
from kconsole._base.errors import KconsoleError, Notice
from kconsole._model.case import Case


class Watch:
    def __init__(self, context: Context, jobs: JobRunner) -> None:
        self._context, self._jobs = context, jobs
        self._stop = threading.Event()
        self._ended = threading.Event()
        self._ended.set()

    def toggle(self) -> None:
        store = self._context.store
        store.watching = not store.watching
        self._stop.set()
        if store.watching:
            self._stop = threading.Event()
            self._context.frontend.spawn(self._follow(self._stop))
        self._context.frontend.changed()

    def close(self) -> None:
        """Waits a moment for the thread, which is in native code that must not outlive the interpreter."""
        self._stop.set()
        self._ended.wait(0.5)

    async def _follow(self, stop: threading.Event) -> None:
        from kconsole._features.watch import Watcher

        context, store = self._context, self._context.store
        self._ended = ended = threading.Event()

        def saves() -> Iterator[tuple[Sequence[Case], Sequence[Path], Sequence[Notice]]]:
            try:
                for cases in watcher.changes(stop):
                    yield cases, watcher.saved, watcher.notices
                    watcher.overrides = store.options.overrides
            finally:
                ended.set()

        try:
            watcher = await in_thread(lambda: Watcher(context.session))
            watcher.overrides = store.options.overrides
            watcher.more_cases = lambda: [row.case for row in list(store.edited.values())]
            context.frontend.say("Watching shaders, plugins, case files and kconsole.toml.")
            async for cases, files, notices in streamed(saves):
                store.renew_notices(notices)
                await self._rerun(cases, files)
        finally:
            store.watching &= stop is not self._stop
            context.frontend.changed()

    async def _rerun(self, cases: Sequence[Case], files: Sequence[Path]) -> None:
        """The affected cases that are listed, the selected one first, and those with a verdict to renew."""
        context, store = self._context, self._context.store
        store.saved_files = frozenset(files)
        judged = [row for row in store.rows.values() if row.result]
        try:
            await loading.take(context, await in_thread(context.session.cases))
        except KconsoleError as error:
            store.note(error.notice)
            context.frontend.changed()
            return
        affected, listing = {case.id for case in cases}, store.listing
        order = (listing.selected, *listing.rows, *judged)
        rows = [row for row in dict.fromkeys(order) if row and row.case.id in affected]
        names = files[0].name + (f" and {len(files) - 1} more" if len(files) > 1 else "")
        context.frontend.say(f"Saved {names}: {len(rows):,} case{'s' * (len(rows) != 1)} to rerun.")
        if rows:
            self._jobs.add(rows, first=True)
