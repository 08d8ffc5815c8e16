"""The jobs that run a case on the device, and record what they find."""

from __future__ import annotations

import dataclasses
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from functools import partial
from itertools import islice
from typing import TypeVar

from kconsole._app.state.following import selectors_choice, using_files
from kconsole._app.state.rows import Row, VariantRace
from kconsole._app.work.context import Context
from kconsole._app.work.threads import streamed
from kconsole._base.errors import Notice
from kconsole._features.tune.events import Ranking, Tuned
from kconsole._features.tune.search import tune
from kconsole._model.events import Event, Finished, Planned, Sampled
from kconsole._model.options import LANES, RunOptions, Sampling
from kconsole._model.results import Result
from kconsole._run.engine import Engine
from kconsole._run.pool import answer

T = TypeVar("T")

_RACE_ROUNDS = 9


class Runs:
    def __init__(self, context: Context, stop: Callable[[], None]) -> None:
        """`stop` ends all jobs."""
        self.context, self._store, self._stop = context, context.store, stop
        self._queue = context.store.queue

    @property
    def stopped(self) -> bool:
        """Whether the job in progress is to end."""
        return self._queue.cancelled is None or self._queue.cancelled.is_set()

    async def follow(self, produce: Callable[[], Iterable[T]]) -> AsyncIterator[T]:
        """What the engine says, on a thread, up to a stop. Notices go to the store on the way."""
        cancelled = self._queue.cancelled
        assert cancelled

        def until_stopped() -> Iterator[T]:
            for event in () if cancelled.is_set() else produce():
                yield event
                if cancelled.is_set():
                    return

        async for event in streamed(until_stopped):
            if isinstance(event, Notice):
                self._store.note(event)
                if event.kind == "adapter":
                    self._stop()
            elif isinstance(event, Finished):
                self._note_loss(event.result)
            yield event
            self.context.frontend.changed()

    def _events(self, row: Row, options: RunOptions) -> AsyncIterator[Event]:
        session, case = self.context.session, row.case
        return self.follow(lambda: session.run([case], options, row.device))

    def _note_loss(self, result: Result) -> None:
        if result.cause in ("crash", "timeout"):
            remedy = f"A new worker takes the next case. To see it again: {result.reproduce}"
            self._store.note(Notice("warning", f"{result.id}: {result.reason}", remedy))

    async def _record(
        self, row: Row, options: RunOptions, *, joins: bool = False, others_stay: bool = False
    ) -> Planned | None:
        """Run the case. Until its turn comes, each variant that is to run keeps its last result."""
        store, planned = self._store, None
        if row.unclean and options.variant in (None, "all", *row.unclean):
            options = dataclasses.replace(options, lanes=options.lanes or LANES)
        async for event in self._events(row, options):
            if isinstance(event, Planned):
                planned = event
                if options.variant == store.given.variant:
                    row.choice = selectors_choice(planned)
                    self._follow_edits(row, planned)
            elif isinstance(event, Sampled):
                row.sample(event)
            elif isinstance(event, Finished) and planned:
                keeps = store.ops[row.case.op].variants if others_stay and row.case.op in store.ops else None
                plan = next((c.plan for c in planned.choices if c.variant == event.result.variant), None)
                store.record(
                    row, event.result, plan, joins=joins, keeps=keeps or store.following(row).to_run(planned)
                )
                joins = True
        return planned

    def _follow_edits(self, row: Row, planned: Planned) -> None:
        saved = self._store.saved_files
        following, edited = self._store.following(row), using_files(planned, saved) if saved else None
        if edited and edited != following.edited:
            following.edited = edited
            self._store.picks += 1

    async def run(
        self, row: Row, options: RunOptions | None = None, race: VariantRace | None = None
    ) -> Planned | None:
        """The picked variant runs too, or in the place of one that `--variant` forces."""
        following, options = self._store.following(row), options or self._store.options
        if row.every_variant and options.variant is None:
            options = dataclasses.replace(options, variant="all")
        elif following.picked and options.variant not in (None, "all"):
            options = dataclasses.replace(options, variant=following.picked)
        if options.variant == "all" != self._store.given.variant:
            await self._plan(row)
        row.stream, row.race = (), race
        try:
            planned = await self._record(row, options)
            for variant in following.to_run(planned)[len(planned.chosen) :] if planned else ():
                await self._record(row, dataclasses.replace(options, variant=variant), joins=True)
            return planned
        finally:
            row.stream = ()
            row.version += 1

    async def _plan(self, row: Row) -> Planned | None:
        """Learn the selector's choice, ahead of a run that does not ask for it."""
        session, options, cases = self.context.session, self._store.options, [row.case]

        def first_plan() -> list[Planned]:
            """On the device's worker, where a stop reaches a selector that hangs."""
            return list(
                islice((e for e in session.run(cases, options, row.device) if isinstance(e, Planned)), 1)
            )

        plans = [planned async for planned in self.follow(first_plan)]
        row.choice = selectors_choice(plans[0]) if plans else None
        return plans[0] if plans else None

    async def _alone(self, row: Row) -> RunOptions:
        """The options under which only the variant that the detail shows runs."""
        shown, options = self._store.shown(row, await self._plan(row)), self._store.options
        return dataclasses.replace(options, variant=shown or options.variant)

    async def measure(self, row: Row) -> None:
        """Round after round, each checked again, until a stop or other work. It is one run in the history."""
        options = await self._alone(row)
        sampling = Sampling(seconds=min(1.5, options.timeout / 8), min_samples=100, max_samples=100)
        options, row.stream, joins = dataclasses.replace(options, sampling=sampling), (), False
        while not self.stopped:
            await self._record(row, options, joins=joins, others_stay=True)
            joins = True
            if not ((result := row.results.get(options.variant)) and result.timing):
                row.stream = ()
            if self._queue.waiting or self.context.wanted or not row.stream:
                return

    async def sanitise(self, row: Row) -> None:
        options = await self._alone(row)
        row.stream, row.race = (), None
        try:
            await self._record(
                row, dataclasses.replace(options, lanes=options.lanes or LANES), others_stay=True
            )
        finally:
            row.stream = ()

    async def race(self, row: Row) -> None:
        """Each legal variant is checked and timed alone. Those that pass are then timed in turns."""
        race = VariantRace()
        options = dataclasses.replace(self._store.options, variant="all", sampling=Sampling())
        planned, session = await self.run(row, options, race), self.context.session
        timed = [variant for variant, result in row.results.items() if result.timing]
        plans = {
            c.variant: c.plan for c in (planned.choices if planned else ()) if c.plan and c.variant in timed
        }
        if len(plans) > 1:
            turns = partial(
                Engine.time_in_turns,
                case=row.case,
                plans=[*plans.values()],
                options=options,
                rounds=_RACE_ROUNDS,
            )
            async for timings in self.follow(lambda: [answer(session.pool(row.device), turns, row.case)]):
                race.turns = dict(zip(plans, timings, strict=True))

    async def tune(self, row: Row) -> None:
        session, options = self.context.session, self._store.options
        row.search = Ranking(row.case.id, (), "searching")
        async for event in self.follow(lambda: tune(session.pool(row.device), [row.case], options)):
            if isinstance(event, Ranking | Tuned):
                row.search = event
        self._store.epoch += 1
        if isinstance(row.search, Tuned) and row.search.outcome == "saved":
            await self.run(row)
