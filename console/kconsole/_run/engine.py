"""Runs cases on a worker, and streams what happens."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self, TypeVar, cast

from kconsole._base.errors import InputError, KconsoleError, NoAdapter, Notice, WorkerLost
from kconsole._load.cases.metrics import work
from kconsole._load.tunables import values_of
from kconsole._load.tunings import Tunings
from kconsole._model.adapter import Adapter
from kconsole._model.case import Case, Work
from kconsole._model.events import Event, Finished, Planned, RunEnded, RunStarted, Sampled
from kconsole._model.manifest import OpInfo
from kconsole._model.options import RunOptions, Target
from kconsole._model.plan import Choice, Plan
from kconsole._model.results import Result, Status, Timing, blank_result, set_against
from kconsole._run.reuse import LastRun, plans_of
from kconsole._run.sanitizing import Sanitizing
from kconsole._run.supervisor import Supervisor, Workspace
from kconsole._run.worker import START_SECONDS
from kconsole._worker import requests
from kconsole._worker.messages import SourceVersions
from kconsole._worker.requests import PlanCase, Request

T = TypeVar("T")

_PATIENCE_SECONDS = 1.0
"""How long a plan that nobody waits for any more may hold up the loader."""


class Engine:
    """It has two workers, each started when it is needed.

    One holds the device, and plans, checks and times the cases of a run. The other, the loader, reads cases
    and answers questions about them, also while a kernel runs.
    """

    def __init__(
        self,
        plugins: Sequence[Path] = (),
        target: Target | None = None,
        *,
        timeout: float = RunOptions.timeout,
        yielding: bool = False,
    ) -> None:
        """`timeout` is for each call of a plugin's code outside a run."""
        self.target = target or Target()
        self.stops = 0
        """How often `stop` was called. Work that spans several runs ends when this changes."""
        self._timeout, self._yielding = timeout, yielding
        self._workspace = Workspace(SourceVersions(tuple(path.absolute() for path in plugins)))
        self._loader = Supervisor(self._workspace, None)
        self._device = Supervisor(self._workspace, self.target, yielding=yielding)
        self._case: Case | None = None
        self._serial = 0
        self._last_runs: dict[str, LastRun] = {}
        self._composed: dict[str, frozenset[str]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def worker_pid(self) -> int | None:
        return self._device.pid

    @property
    def templates(self) -> frozenset[Path]:
        """Every file that rendering has read, includes too."""
        return self._workspace.templates

    @property
    def has_kernels(self) -> bool:
        return bool(self._workspace.sources.kernels)

    def composed(self, op: str) -> frozenset[str]:
        """The other ops whose passes this one has been seen to use."""
        return self._composed.get(op, frozenset())

    def stop(self) -> None:
        """End the run in progress, even in a hung kernel or selector. Safe from any thread."""
        self.stops += 1
        self._device.interrupt()

    def abandon_plan(self) -> None:
        """Free the loader if it hangs in `plan`, which then raises `WorkerLost`. Safe from any thread."""
        self._loader.interrupt(PlanCase, after=_PATIENCE_SECONDS)

    def close(self) -> None:
        self.stop()
        self._device.close()
        self._loader.close()

    def retarget(self, target: Target) -> None:
        self.stop()
        self._device.close()
        self._last_runs = {}
        self.target, self._device = target, Supervisor(self._workspace, target, yielding=self._yielding)

    def reload_plugins(self, plugins: Sequence[Path] | None = None) -> None:
        """Have the workers import again what has changed, or other plugins. The device stays open."""
        sources = self._workspace.sources
        paths = sources.plugins if plugins is None else tuple(path.absolute() for path in plugins)
        self._workspace.sources = replace(sources, plugins=paths, plugins_version=sources.plugins_version + 1)
        self._workspace.lost_imports = []

    def use_kernels(self, files: Sequence[Path]) -> None:
        """Have the workers add these kernel files to their ops."""
        self._workspace.sources = replace(self._workspace.sources, kernels=tuple(files))

    def reload_templates(self) -> None:
        sources = self._workspace.sources
        self._workspace.sources = replace(sources, templates_version=sources.templates_version + 1)

    def start(self) -> None:
        """Start the device's worker ahead of its first request, so that it gets ready beside the loader."""
        self._device.start()

    def adapter(self) -> Adapter:
        """Opens the device if that has not been done. Raises `NoAdapter`."""
        if self._device.adapter is None:
            self._device.ask(requests.Ping(), START_SECONDS)
        assert self._device.adapter
        return self._device.adapter

    def ask(self, request: Request[T]) -> T:
        """Have the loader serve a request."""
        return self._loader.ask(request, self._timeout)

    def on_device(self, request: Request[T], timeout: float) -> Generator[object, None, T]:
        """Have the device's worker serve a request within `timeout`. Yields its progress."""
        return self._device.stream(request, timeout, whole=True)

    def op(self, name: str) -> OpInfo:
        """By its full name."""
        return self.ask(requests.Describe((name,))).ops[name]

    def plan(self, case: Case, options: RunOptions) -> Planned:
        """What `run` would do with the case."""
        tunings = None
        with contextlib.suppress(InputError):
            tunings = Tunings.load(options.tuning) if options.tuning else None
        return self._loader.ask(self._planning(case, options, tunings, every=True), options.timeout)

    def _planning(self, case: Case, options: RunOptions, tunings: Tunings | None, *, every: bool) -> PlanCase:
        adapter = self.adapter()
        saved = tunings.lookup_all(adapter, case) if tunings and not case.skip else ()
        return PlanCase(case, adapter, options, saved, every)

    def ask_variant(
        self, case: Case, variant: str, tunables: Mapping[str, Any], timeout: float
    ) -> Choice | None:
        """What one variant says under exactly these tunables. It is part of a run, and `stop` ends it."""
        return self._device.ask(requests.AskVariant(case, self.adapter(), variant, tunables), timeout)

    def run(self, cases: Sequence[Case], options: RunOptions) -> Iterator[Event]:
        """Ends with `RunEnded`, whatever happens. Use it from one thread at a time."""
        stops = self.stops

        def stopped() -> bool:
            return self.stops != stops

        try:
            yield RunStarted(self.adapter(), len(cases))
            yield from (notice for layer in options.overrides for notice in layer.notices)
            tunings = None
            try:
                tunings = Tunings.load(options.tuning) if options.tuning else None
            except InputError as error:
                yield replace(error.notice, kind="warning")
            sanitizing = Sanitizing(self._device, options, stopped)
            for case in cases:
                if stopped():
                    break
                yield from self._run_case(case, options, tunings, sanitizing, stopped)
            else:
                yield from sanitizing.coverage()
        except (NoAdapter, WorkerLost) as error:
            if not stopped():
                yield error.notice
        yield RunEnded(stopped=stopped())

    def results(self, cases: Iterable[Case], options: RunOptions) -> list[Result]:
        """The results of `run`. Raises `NoAdapter`."""
        self.adapter()
        return [event.result for event in self.run(tuple(cases), options) if isinstance(event, Finished)]

    def time_in_turns(
        self, case: Case, plans: Sequence[Plan], options: RunOptions, rounds: int
    ) -> list[Timing]:
        """Time plans that have passed, in turns. Raises `WorkerLost`."""
        self._device.ask(requests.Import(case.op), options.timeout)
        request = requests.TimeInTurns(case, self._serial_of(case), tuple(plans), rounds, options.cache)
        return self._device.ask(request, options.timeout * len(plans), whole=True)

    def _serial_of(self, case: Case) -> int:
        self._case, self._serial = case, self._serial + (case is not self._case)
        return self._serial

    def _run_case(
        self,
        case: Case,
        options: RunOptions,
        tunings: Tunings | None,
        sanitizing: Sanitizing,
        stopped: Callable[[], bool],
    ) -> Iterator[Event]:
        blank = blank_result(case)
        try:
            self._device.ask(requests.Import(case.op), options.timeout, stopped=stopped)
            planning = self._planning(case, options, tunings, every=False)
            planned = self._device.ask(planning, options.timeout, stopped=stopped)
            moved = work(case, values_of(planned.tunables)) if planned.chosen else Work(0)
        except NoAdapter:
            raise
        except KconsoleError as error:
            if not stopped():
                yield Planned(case.id, {}, (), (), str(error))
                yield Finished(replace(blank, status="error", reason=str(error), cause=error.cause))
            return
        used = (choice.plan.composed for choice in planned.choices if choice.plan)
        self._composed[case.op] = self.composed(case.op).union(*used)
        if planned.stale:
            stale = f"{case.id}: the saved tuning is stale, as the kernel has changed, and was ignored."
            yield Notice("info", stale, "`kconsole tune` replaces it.")
        yield planned
        blank = replace(blank, tunables=values_of(planned.tunables))
        choices, first = {choice.variant: choice for choice in planned.choices}, None
        for name, choice in choices.items():
            if choice.verdict == "error" and name not in planned.chosen:
                yield Notice("plugin", f"{case.op}: variant {name} is broken: {choice.reason}")
        if (last := self._last_runs.pop(case.id, None)) and last.serves(case, options, planned):
            first = last.result
            yield Finished(first)
        for name in (name for name in (planned.beside if first else planned.chosen) if not stopped()):
            own = replace(
                blank, variant=name, tuned=name in planned.tuned, bytes=moved.bytes, flops=moved.flops
            )
            result = yield from self._measure(case, choices[name], own, options, stopped)
            result = sanitizing.amend(case, self._serial_of(case), choices[name].plan, result)
            first = first or result
            if not stopped() or result.status != "error":
                yield Finished(set_against(result, first) if name in planned.beside else result)
        if first and planned.beside:
            self._last_runs[case.id] = LastRun(case, options, plans_of(planned), first)
        if not planned.chosen:
            yield Finished(replace(blank, reason=planned.skip))

    def _measure(
        self, case: Case, choice: Choice, blank: Result, options: RunOptions, stopped: Callable[[], bool]
    ) -> Generator[Sampled | Notice, None, Result]:
        if choice.plan is None:
            status: Status = "skip" if choice.verdict == "wrong" else "error"
            return replace(blank, status=status, reason=choice.reason, cause=choice.cause)
        request = requests.Measure(case, self._serial_of(case), choice.plan, blank, options)
        try:
            # The last variant may have cost the worker.
            self._device.ask(requests.Import(case.op), options.timeout, stopped=stopped)
            stream = self._device.stream(request, options.timeout, whole=True, stopped=stopped)
            with contextlib.closing(stream) as samples:
                while True:
                    if isinstance(progress := cast(float | Notice, next(samples)), Notice):
                        yield progress
                    else:
                        yield Sampled(case.id, choice.variant, progress, blank.bytes or 0, blank.flops)
        except StopIteration as end:
            return cast(Result, end.value)
        except NoAdapter:
            raise
        except KconsoleError as error:
            return replace(blank, status="error", reason=str(error), cause=error.cause)


def list_adapters() -> list[Adapter]:
    """The native adapters, the default first. Raises `NoAdapter`."""
    with Engine() as engine:
        try:
            return engine.ask(requests.ListAdapters())
        except WorkerLost as error:
            raise NoAdapter(f"the search for adapters failed: {error}") from error
