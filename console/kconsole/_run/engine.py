"""Runs cases on a worker, and streams what happens."""

from __future__ import annotations

import contextlib
import dataclasses
import threading
from collections.abc import Generator, Iterable, Iterator, Sequence
from typing import Any, Self

from kconsole._base.errors import InputError, KconsoleError, NoAdapter, Notice, WorkerLost
from kconsole._load.cases.metrics import work
from kconsole._load.plugins.registry import Registry
from kconsole._load.tunings import Tuning, Tunings
from kconsole._model.adapter import Adapter
from kconsole._model.case import Case, Work
from kconsole._model.events import Event, Finished, Planned, RunEnded, RunStarted, Sampled
from kconsole._model.messages import LoadPlugins, Open, Race, TakeCase, Trial
from kconsole._model.options import RunOptions, Target
from kconsole._model.plan import Choice, Plan
from kconsole._model.results import Result, Timing
from kconsole._plan.planning import is_current, plan_case, values
from kconsole._run.worker import Worker


class Engine:
    """Keeps one worker alive between cases, and replaces it after a crash or a hang."""

    def __init__(self, registry: Registry, target: Target | None = None, *, yielding: bool = False) -> None:
        self.registry = registry
        """Assign another, and the worker loads its plugins again too."""
        self.target = target or Target()
        self.yielding = yielding
        self.stops = 0
        """How often `stop` was called. Work that spans several runs ends when this changes."""
        self._starting = threading.Lock()
        self._worker: Worker | None = None
        self._worker_stops = 0
        self._adapter: Adapter | None = None
        self._worker_registry: Registry | None = None
        self._worker_case: Case | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def worker_pid(self) -> int | None:
        return self._worker.pid if self._worker and self._worker.alive else None

    def stop(self) -> None:
        """End the run in progress, even in a hung kernel. Safe from any thread."""
        self.stops += 1
        if worker := self._worker:
            worker.kill()

    def close(self) -> None:
        self.stop()
        if worker := self._worker:
            worker.close()

    def adapter(self) -> Adapter:
        """Starts the worker if there has been none. Raises `NoAdapter`."""
        if self._adapter is None:
            self._open()
        assert self._adapter
        return self._adapter

    def _open(self) -> Worker:
        with self._starting:
            if self._worker and self._worker.alive and self._worker_stops == self.stops:
                return self._worker
            if self._worker:
                self._worker.close()
            self._worker_stops = self.stops
            self._worker, self._worker_registry = (worker := Worker(yielding=self.yielding)), None
            try:
                self._adapter = worker.ask(Open(self.target))
            except KconsoleError as error:
                worker.close()
                if isinstance(error, WorkerLost) and self._worker_stops == self.stops:
                    raise NoAdapter(f"the device did not open: {error}", "Try another --adapter.") from error
                raise
            return worker

    def _holding(self, case: Case) -> Worker:
        """A live worker with this registry's plugins and this case."""
        stops = self.stops
        try:
            return self._prepare(case)
        except WorkerLost:  # It was dying already, which is not this case's doing.
            if self.stops != stops:
                raise
            return self._prepare(case)

    def _prepare(self, case: Case) -> Worker:
        worker = self._open()
        if self._worker_registry is not self.registry:
            worker.ask(LoadPlugins(self.registry.paths))
            self._worker_registry, self._worker_case = self.registry, None
        if self._worker_case is not case:
            worker.ask(TakeCase(case))
            self._worker_case = case
        return worker

    def _tuning(self, case: Case, tunings: Tunings | None) -> Tuning | Notice | None:
        op = self.registry.ops[case.op]
        tuning = tunings.lookup(self.adapter(), case) if tunings and not case.skip else None
        if tuning and not is_current(tuning, op, case, self.adapter()):
            stale = f"{case.id}: the saved tuning is stale, as the kernel has changed, and was ignored."
            return Notice("info", stale, "`kconsole tune` replaces it.")
        return tuning

    def plan(self, case: Case, options: RunOptions) -> Planned:
        """What `run` would do with the case."""
        tunings = None
        with contextlib.suppress(InputError):
            tunings = Tunings.load(options.tuning) if options.tuning else None
        tuning = self._tuning(case, tunings)
        usable = None if isinstance(tuning, Notice) else tuning
        return plan_case(self.registry.ops[case.op], case, self.adapter(), options, usable)

    def run(self, cases: Sequence[Case], options: RunOptions) -> Iterator[Event]:
        """Ends with `RunEnded`, whatever happens. Use it from one thread at a time."""
        stops = self.stops
        try:
            yield RunStarted(self.adapter(), len(cases))
            tunings = None
            try:
                tunings = Tunings.load(options.tuning) if options.tuning else None
            except InputError as error:
                yield dataclasses.replace(error.notice, kind="warning")
            for case in cases:
                if self.stops != stops:
                    break
                yield from self._run_case(case, options, tunings, stops)
        except (NoAdapter, WorkerLost) as error:
            if self.stops == stops:
                yield error.notice
        yield RunEnded(stopped=self.stops != stops)

    def results(self, cases: Iterable[Case], options: RunOptions) -> list[Result]:
        """The results of `run`. Raises `NoAdapter`."""
        self.adapter()
        return [event.result for event in self.run(tuple(cases), options) if isinstance(event, Finished)]

    def race(self, case: Case, plans: Sequence[Plan], options: RunOptions, rounds: int) -> list[Timing]:
        """Time plans that have passed, in turns. Raises `WorkerLost`."""
        request = Race(tuple(plans), rounds, options.cache)
        timings: list[Timing] = self._holding(case).ask(request, options.timeout * len(plans))
        return timings

    def _run_case(
        self, case: Case, options: RunOptions, tunings: Tunings | None, stops: int
    ) -> Iterator[Event]:
        blank = Result(id=case.id, op=case.op, name=case.name, preset=case.preset, status="skip")
        if case.op not in self.registry.ops:  # A save during the run has broken its plugin.
            yield Planned(case.id, {}, (), (), gone := f"no plugin has {case.op} any more")
            yield Finished(dataclasses.replace(blank, reason=gone))
            return
        try:
            if isinstance(tuning := self._tuning(case, tunings), Notice):
                yield tuning
                tuning = None
            planned = plan_case(self.registry.ops[case.op], case, self.adapter(), options, tuning)
            moved = work(case, values(planned.tunables)) if planned.chosen else Work(0)
        except KconsoleError as error:
            yield Planned(case.id, {}, (), (), str(error))
            yield Finished(dataclasses.replace(blank, status="error", reason=str(error)))
            return
        yield planned
        blank = dataclasses.replace(blank, tunables=values(planned.tunables), tuned=planned.tuned)
        for choice in planned.choices:
            if choice.variant in planned.chosen and self.stops == stops:
                fields = yield from self._try(case, choice, moved, options)
                if self.stops == stops or fields["status"] != "error":
                    fields |= {"variant": choice.variant, "bytes": moved.bytes, "flops": moved.flops}
                    yield Finished(dataclasses.replace(blank, **fields))
            elif choice.verdict == "error" and choice.variant not in planned.chosen:
                yield Notice("plugin", f"{case.op}: variant {choice.variant} is broken: {choice.reason}")
        if not planned.chosen:
            yield Finished(dataclasses.replace(blank, reason=planned.skip))

    def _try(
        self, case: Case, choice: Choice, moved: Work, options: RunOptions
    ) -> Generator[Sampled, None, dict[str, Any]]:
        """Returns the fields of the result."""
        if choice.plan is None:
            return {"status": "error", "reason": choice.reason}
        trial = Trial(choice.plan, moved.bytes, None if case.is_probe else options.sampling, options.cache)
        try:
            with contextlib.closing(self._holding(case).stream(trial, options.timeout)) as samples:
                while True:
                    yield Sampled(case.id, choice.variant, next(samples), moved.bytes, moved.flops)
        except StopIteration as end:
            return dict(end.value)
        except NoAdapter:
            raise
        except KconsoleError as error:
            return {"status": "error", "reason": str(error)}
