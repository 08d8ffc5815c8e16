"""Runs cases on a worker, and streams what happens."""

from __future__ import annotations

import contextlib
import copy
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar

from kconsole._base.errors import InputError
from kconsole._load.tunings import Tuning, Tunings
from kconsole._model.adapter import Adapter
from kconsole._model.case import Case
from kconsole._model.events import Event, Finished, Planned
from kconsole._model.manifest import OpInfo
from kconsole._model.options import RunOptions, Target
from kconsole._model.plan import Choice, Plan
from kconsole._model.results import Result, Timing
from kconsole._run.case_runner import CaseRunner, RunState
from kconsole._run.pool import Task
from kconsole._run.running import results_of, run_cases
from kconsole._run.sanitizing import Coverage, Sanitizing
from kconsole._run.supervisor import Supervisor, Workspace, outcome
from kconsole._run.worker import START_SECONDS, Worker
from kconsole._worker import requests
from kconsole._worker.messages import SourceVersions
from kconsole._worker.requests import PlanCase, Request

if TYPE_CHECKING:
    from kconsole._run.device_lock import DeviceLock, Mode

T = TypeVar("T")

_PATIENCE_SECONDS = 1.0
"""How long a plan that nobody waits for any more may hold up the loader."""


class Engine:
    """It has two workers, each started when it is needed.

    One holds the device, and plans, checks and times the cases of a run. The other, the loader, reads cases
    and answers questions about them, also while a kernel runs. An engine is also a `Pool` of one job.
    """

    width = gpus = 1
    hosts = frozenset([""])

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
        self.lock: DeviceLock | None = None
        """Where other jobs work on its device."""
        self.machine: str | None = None
        """Its machine's name in a cluster."""
        self.timeout, self._new_worker = timeout, partial(Worker, yielding=yielding)
        self._workspace = Workspace(SourceVersions(tuple(path.absolute() for path in plugins)))
        self._loader = Supervisor(self._workspace, None)
        self._device = Supervisor(self._workspace, self.target, self._new_worker)
        self._runner = CaseRunner()

    def job(self, target: Target, threads: int | None) -> Engine:
        """An engine for a pool. It follows this one's plugins, and has one worker for everything."""
        job = copy.copy(self)
        job.target, job._runner = target, CaseRunner()
        job._loader = job._device = Supervisor(
            self._workspace, target, partial(self._new_worker, threads=threads)
        )
        return job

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
        return frozenset(self._workspace.templates)

    @property
    def sources(self) -> SourceVersions:
        return self._workspace.sources

    @property
    def cancelled(self) -> bool:
        return self._device.cancelled

    def note_templates(self, files: Iterable[Path]) -> None:
        """Those that rendering has read on another machine."""
        self._workspace.templates.update(files)

    def stop(self) -> None:
        """End the run in progress, even in a hung kernel or selector. Safe from any thread."""
        self.stops += 1
        self._device.interrupt()

    def cancel(self) -> None:
        """As `stop`, and all later work ends at once too."""
        self._device.cancelled = True
        self.stop()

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
        self.target, self._device = target, Supervisor(self._workspace, target, self._new_worker)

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
        with contextlib.closing(self._loader.stream(request, self.timeout)) as stream:
            return outcome(stream, progress)

    def on_device(self, request: Request[T], timeout: float) -> Generator[object, None, T]:
        """Have the device's worker serve a request within `timeout`. Yields its progress."""
        return self._device.stream(request, timeout, whole=True)

    def ask_device(self, request: Request[T], timeout: float) -> T:
        """As `on_device`, without the progress."""
        return outcome(self.on_device(request, timeout))

    def op(self, name: str) -> OpInfo:
        """By its full name."""
        return self.ask(requests.Describe((name,))).ops[name]

    def plan(self, case: Case, options: RunOptions, adapter: Adapter | None = None) -> Planned:
        """What `run` would do with the case, on its own device or on another."""
        adapter, saved = adapter or self.adapter(), tuple[Tuning, ...]()
        with contextlib.suppress(InputError):
            saved = Tunings.load(options.tuning).lookup_all(adapter, case) if options.tuning else ()
        return self._loader.ask(PlanCase(case, adapter, options, saved, every=True), options.timeout)

    def ask_variant(
        self, case: Case, variant: str, tunables: Mapping[str, Any], timeout: float
    ) -> Choice | None:
        """What one variant says under exactly these tunables. It is part of a run, and `stop` ends it."""
        return self._device.ask(requests.AskVariant(case, self.adapter(), variant, tunables), timeout)

    def perform(self, task: Task[T]) -> Iterator[T]:
        with self._holding("exclusive" if task.alone else "shared"):
            yield from task.work(self)

    def _holding(self, mode: Mode) -> AbstractContextManager[None]:
        held = self.lock and self.lock.mode == "exclusive"
        return self.lock.held(mode) if self.lock and not held else contextlib.nullcontext()

    def run(self, cases: Sequence[Case], options: RunOptions) -> Iterator[Event]:
        """Ends with `RunEnded`, whatever happens. Use it from one thread at a time."""
        return run_cases(self, cases, options)

    def results(self, cases: Iterable[Case], options: RunOptions) -> list[Result]:
        """The results of `run`. Raises `NoAdapter`."""
        return results_of(self, cases, options)

    def run_case(
        self, case: Case, options: RunOptions, tunings: tuple[Tuning, ...]
    ) -> Iterator[Event | Coverage]:
        """Raises `NoAdapter`."""
        stops = self.stops

        def stopped() -> bool:
            return self.stops != stops or self.cancelled

        adapter, sanitizing = self.adapter(), Sanitizing(self._device, options, stopped)
        shared = self.lock and self.lock.mode == "shared"
        run = RunState(
            self._device, sanitizing, stopped, partial(self._holding, "exclusive") if shared else None
        )
        for event in self._runner.run(PlanCase(case, adapter, options, tunings, every=False), run):
            if isinstance(event, Finished):
                event = Finished(replace(event.result, gpu=adapter.index, machine=self.machine))
            yield event
        if sanitizing.coverage.cases:
            yield sanitizing.coverage

    def time_in_turns(
        self, case: Case, plans: Sequence[Plan], options: RunOptions, rounds: int
    ) -> list[Timing]:
        """Time plans that have passed, in turns. Raises `WorkerLost`."""
        self._device.import_op(case.op, options.timeout)
        request = requests.TimeInTurns(
            case, self._runner.serial_of(case), tuple(plans), rounds, options.cache
        )
        with self._holding("exclusive"):
            return self._device.ask(request, options.timeout * len(plans), whole=True)
