"""Runs cases on a worker, and streams what happens."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any, Self, TypeVar

from kconsole._base.errors import InputError, NoAdapter, WorkerLost
from kconsole._load.tunings import Tunings
from kconsole._model.adapter import Adapter
from kconsole._model.case import Case
from kconsole._model.events import Event, Finished, Planned, RunEnded, RunStarted
from kconsole._model.manifest import OpInfo
from kconsole._model.options import RunOptions, Target
from kconsole._model.plan import Choice, Plan
from kconsole._model.results import Result, Timing
from kconsole._run.case_runner import CaseRunner, RunState
from kconsole._run.sanitizing import Sanitizing
from kconsole._run.supervisor import Supervisor, Workspace, outcome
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
        self._runner = CaseRunner()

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
        return self._runner.composed.get(op, frozenset())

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
        self._runner.forget_results()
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

    def ask(self, request: Request[T], progress: Callable[[object], None] = lambda _: None) -> T:
        """Have the loader serve a request."""
        with contextlib.closing(self._loader.stream(request, self._timeout)) as stream:
            return outcome(stream, progress)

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
            run = RunState(self._device, Sanitizing(self._device, options, stopped), stopped)
            for case in cases:
                if stopped():
                    break
                yield from self._runner.run(self._planning(case, options, tunings, every=False), run)
            else:
                yield from run.sanitizing.coverage()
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
        request = requests.TimeInTurns(
            case, self._runner.serial_of(case), tuple(plans), rounds, options.cache
        )
        return self._device.ask(request, options.timeout * len(plans), whole=True)


def _adapters(dawn: bool) -> list[Adapter] | NoAdapter:
    """Each library has a process of its own, as their drivers' libraries can clash."""
    with Engine() as engine:
        try:
            return engine.ask(requests.ListAdapters(dawn))
        except WorkerLost as error:
            return NoAdapter(f"the search for adapters failed: {error}")
        except NoAdapter as error:
            return error


def list_adapters() -> list[Adapter]:
    """wgpu's adapters, the default first, and then Dawn's. Raises `NoAdapter` where neither has one."""
    with ThreadPoolExecutor() as pool:
        answers = list(pool.map(_adapters, (False, True)))
    found = [adapter for answer in answers if isinstance(answer, list) for adapter in answer]
    if not found and isinstance(answers[0], NoAdapter):
        raise answers[0]
    return found
