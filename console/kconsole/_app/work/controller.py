"""All that a user can ask the console to do. It knows no widget."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from kconsole._app.state import edits
from kconsole._app.state.following import selectable
from kconsole._app.state.rows import Row
from kconsole._app.state.simulations import Simulation, suspects
from kconsole._app.state.store import JobKind, Store
from kconsole._app.work import automatic, derived, files, loading, simulating
from kconsole._app.work.context import Context, Frontend, LaunchOptions
from kconsole._app.work.jobs import JobRunner
from kconsole._app.work.threads import in_thread
from kconsole._app.work.watching import Watch
from kconsole._base.errors import NoAdapter
from kconsole._model.adapter import Adapter
from kconsole._model.options import Target
from kconsole._run.adapters import list_adapters


class Controller:
    def __init__(self, launch: LaunchOptions, store: Store, frontend: Frontend) -> None:
        self.store = store
        self.context = Context(launch, self.store, frontend)
        self.jobs = JobRunner(self.context)
        self._frontend = frontend
        self._settle_at = 0.0
        self._watch = Watch(self.context, self.jobs)
        self._derived = (
            derived.Derived(self.context, derived.preview_key, derived.make_preview),
            derived.Derived(self.context, automatic.key, automatic.find),
            derived.Derived(self.context, derived.comparison_key, derived.compare_with_baseline),
        )

    @property
    def idle(self) -> bool:
        """Whether all that was asked for has been done."""
        working = self.context.busy or self.jobs.active or self.store.listing.stale
        working = working or simulating.due(self.store) is not None
        return self.store.loaded and not working and all(value.current for value in self._derived)

    async def start(self) -> None:
        await loading.start(self.context)
        if self.context.launch.watch and self.store.adapter:
            self.toggle_watch()
            self.run(self.store.listing.rows)

    def keep_up(self) -> None:
        """Before each frame."""
        if (start := time.monotonic()) > self._settle_at or not self.jobs.active:
            self.store.listing.settle()
            self._settle_at = start + 20 * (time.monotonic() - start)  # A long list is sorted less often.
        for value in self._derived:
            value.keep_up()
        if self._derived[0].current and (due := simulating.next_job(self.store)):
            kind, row = due
            self.jobs.add([row], kind, first=True)
        if self._derived[0].superseded:  # A selector that hangs must not keep the next case from being shown.
            self.context.session.engine.abandon_plan()
            self._frontend.changed()

    def close(self) -> None:
        self.jobs.stop()
        if self.context.opened:
            self.context.opened.close()
        self._watch.close()

    def run(self, rows: Sequence[Row], otherwise: str = "No case is listed.") -> None:
        if rows:
            self.jobs.add(rows)
        else:
            self._frontend.say(otherwise if self.store.loaded else "The cases are still loading.")

    def run_selected(self, kind: JobKind = "running") -> None:
        """Ahead of any that wait."""
        if row := self.store.listing.selected:
            self.jobs.add([row], kind, first=True)

    def trace(self, place: int) -> None:
        """Of the elements that Check lists. Without any, the simulator finds its own worst."""
        if row := self.store.listing.selected:
            listed = [*suspects(row.results.get(self.store.shown(row)))]
            row.trace = Simulation(listed[place] if place < len(listed) else None)

    def model_costs(self) -> None:
        if row := self.store.listing.selected:
            row.costs = Simulation()

    def race_sweep(self) -> bool:
        """Run the selected case's sweep with every legal variant, from now on. False if it has none."""
        chart = self.store.chart(row) if (row := self.store.listing.selected) else None
        rows = [self.store.rows[id] for id in chart.cases.values()] if chart else []
        for peer in (peer for row in rows for peer in row.everywhere):
            peer.every_variant = True
        if rows:
            self.jobs.add(rows, first=True)
        return bool(rows)

    def pick_variant(self, variant: str | None) -> None:
        if row := self.store.listing.selected:
            self.store.pick(row, variant)
            self._frontend.changed(now=True)

    def show_device(self, place: int | None = None) -> None:
        """That of this place, or else the next."""
        if len(names := list(self.store.devices)) < 2:
            self._frontend.say("There is only one device. --on and --cluster bring several.")
            return
        place = (names.index(self.store.device) + 1) % len(names) if place is None else place
        self.store.show_device(names[place])
        self._frontend.changed(now=True)

    def next_variant(self) -> None:
        """Those that run come first, and then the other legal ones."""
        row = self.store.listing.selected
        planned = row and self.store.planned(row)
        names = selectable(planned) if planned else [name for name in (row.results if row else ()) if name]
        if row and len(names) > 1:
            shown = self.store.shown(row)
            self.pick_variant(names[(names.index(shown) + 1 if shown in names else 0) % len(names)])
        elif planned:
            self._frontend.say("No other variant can run this case.")

    def toggle_watch(self) -> None:
        if self.store.watching or (self.store.loaded and self.store.adapter):
            self._watch.toggle()
        else:
            self._frontend.say("Watch mode needs the device, which is not open.")

    def override(self, row: Row, scope: edits.EditScope, values: Mapping[str, Any]) -> None:
        """Set tunables and rerun. The op also takes over what the console had set for this case."""
        store = self.store
        if scope == "op":
            values = {**store.edits.cases.get(row.case.id, {}), **values}
        if values:
            store.change_edits(edits.edit(store.edits, row.case, scope, values))
        self._rerun(row, whole_op=scope == "op")

    def reset(self, row: Row) -> None:
        store = self.store
        whole_op = row.case.op in store.edits.ops
        if whole_op or row.case.id in store.edits.cases:
            store.change_edits(edits.reset(store.edits, row.case))
            self._rerun(row, whole_op=whole_op)
        else:
            self._frontend.say("The console has set nothing for this case.")

    def reset_all(self) -> None:
        store, old = self.store, self.store.edits
        store.change_edits(edits.no_edits())
        self._frontend.say("The console's overrides are reset.")
        if rows := [row for row in store.rows.values() if row.result and edits.reaches(old, row.case, ())]:
            self.jobs.add(rows, first=True)

    def _rerun(self, row: Row, *, whole_op: bool) -> None:
        others = [
            r for r in self.store.listing.rows if whole_op and r.case.op == row.case.op and r is not row
        ]
        self.jobs.add([row, *others], first=True)

    def save_edits(self, then: Callable[[], object] = lambda: None) -> None:
        """`then` is called only once they are saved."""

        async def save() -> None:
            await files.save_edits(self.context)
            then()

        self._frontend.spawn(save())

    def save_results(self, path: Path) -> None:
        self._frontend.spawn(files.save_results(self.context, path))

    def load_baseline(self, path: Path | None) -> None:
        self._frontend.spawn(files.load_baseline(self.context, path))

    def command_line(self, row: Row) -> str:
        return files.command_for(self.context.launch, self.store, row)

    def reload(self) -> None:
        if self.store.loaded:
            self._frontend.spawn(loading.reload(self.context))

    def find_adapters(self, found: Callable[[Sequence[Adapter]], None]) -> None:
        async def find() -> None:
            try:
                found(await in_thread(list_adapters))
            except NoAdapter:
                found(())

        self._frontend.spawn(find())

    def retarget(self, target: Target) -> None:
        if self.store.loaded:
            self.jobs.stop()
            self._frontend.spawn(loading.retarget(self.context, target))
