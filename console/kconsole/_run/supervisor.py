"""Keeps one worker alive, and replaces it after a crash, a hang or a stop."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Generator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar, cast

from kconsole._base.errors import KconsoleError, NoAdapter, Stopped, WorkerLost
from kconsole._load.plugins.guard import Loss
from kconsole._model.adapter import Adapter
from kconsole._model.options import Target
from kconsole._run.worker import START_SECONDS, Worker
from kconsole._worker.messages import Envelope, SourceVersions
from kconsole._worker.requests import Import, Open, Request

T = TypeVar("T")


def _never() -> bool:
    return False


@dataclass
class Workspace:
    """What the workers of one engine and its jobs have in common."""

    sources: SourceVersions
    lost_imports: list[Loss] = field(default_factory=list)
    """No worker tries these again until the plugins are reloaded."""
    templates: set[Path] = field(default_factory=set)
    """Every file that rendering has read."""


class Supervisor:
    """It serves one request at a time. `interrupt` and `close` are safe from any thread."""

    def __init__(
        self, workspace: Workspace, target: Target | None, new_worker: Callable[[], Worker] = Worker
    ) -> None:
        """With a `target`, each worker opens that device first."""
        self.adapter: Adapter | None = None
        self.cancelled = False
        """Once it is set, each request ends as at a stop."""
        self._workspace, self._target, self._new_worker = workspace, target, new_worker
        self._worker: Worker | None = None
        self._opened = False
        self._imported: tuple[Worker | None, str, SourceVersions] | None = None
        self._turn = threading.Lock()
        self._interrupts = 0
        self._busy: tuple[Request[Any], float] | None = None
        """The request in progress, and when it began."""

    @property
    def pid(self) -> int | None:
        return self._worker.pid if self._worker and self._worker.alive else None

    def interrupt(self, kind: type = Request, after: float = 0.0) -> None:
        """End the request in progress, if it is of that kind and has run for so many seconds."""
        if (busy := self._busy) and isinstance(busy[0], kind) and time.monotonic() - busy[1] >= after:
            self._interrupts += 1
            if worker := self._worker:
                worker.kill()

    def close(self) -> None:
        self.interrupt()
        if worker := self._worker:
            worker.close()

    def ask(
        self,
        request: Request[T],
        timeout: float,
        *,
        whole: bool = False,
        stopped: Callable[[], bool] = _never,
    ) -> T:
        return outcome(self.stream(request, timeout, whole=whole, stopped=stopped))

    def import_op(self, op: str, timeout: float, stopped: Callable[[], bool] = _never) -> None:
        """Have the worker import what an op needs, so that no case is charged that time."""
        wanted = op, self._workspace.sources
        if not self.pid or self._imported != (self._worker, *wanted):
            self.ask(Import(op), timeout, stopped=stopped)
            self._imported = self._worker, *wanted

    def stream(
        self,
        request: Request[T],
        timeout: float,
        *,
        whole: bool = False,
        stopped: Callable[[], bool] = _never,
    ) -> Generator[object, None, T]:
        """Yields the progress, and returns the reply. Raises `WorkerLost`, or what the request raised.

        `timeout` is for each stretch of a plugin's code. Where one costs the worker, another is asked again,
        and gets an error in its place. With `whole`, the timeout is for the request, and nothing is repeated.
        `stopped` tells of an interrupt that came just before the request.
        """
        with self._turn:
            interrupts, losses = self._interrupts, list[Loss]()
            self._busy = request, time.monotonic()

            def interrupted() -> bool:
                return self._interrupts != interrupts or self.cancelled or stopped()

            try:
                while True:
                    reused = self.pid is not None
                    worker = self._live(interrupted)
                    try:
                        return (yield from self._exchange(worker, request, timeout, whole, losses))
                    except WorkerLost as error:
                        activity = worker.last_activity
                        if interrupted():
                            raise Stopped from None
                        if whole:
                            raise
                        if activity.subject:
                            kept = self._workspace.lost_imports if activity.importing else losses
                            kept.append(Loss(activity, str(error), error.cause))
                        elif not (reused and error.cause == "crash"):  # Else it may have been dying already.
                            raise
            finally:
                self._busy = None

    def start(self) -> Worker:
        """The worker. A new one is only on its way when this returns."""
        if self._worker is None or not self._worker.alive:
            if self._worker:
                self._worker.close()
            self._worker, self._opened = self._new_worker(), False
        return self._worker

    def _live(self, interrupted: Callable[[], bool]) -> Worker:
        worker = self.start()
        try:
            if interrupted():
                raise Stopped
            if self._target and not self._opened:
                self.adapter = outcome(self._exchange(worker, Open(self._target), START_SECONDS, True, []))
                self._opened = True
        except KconsoleError as error:
            worker.close()
            if isinstance(error, WorkerLost) and not interrupted():
                raise NoAdapter(f"the device did not open: {error}", "Try another --adapter.") from error
            raise
        return worker

    def _exchange(
        self, worker: Worker, request: Request[T], timeout: float, whole: bool, losses: list[Loss]
    ) -> Generator[object, None, T]:
        workspace = self._workspace
        envelope = Envelope(request, Path.cwd(), workspace.sources, (*workspace.lost_imports, *losses))
        reply = yield from worker.stream(envelope, timeout, whole=whole)
        workspace.templates.update(reply.templates)
        if reply.error:
            raise reply.error
        return cast(T, reply.value)


def outcome(answer: Generator[object, None, T], progress: Callable[[object], None] = lambda _: None) -> T:
    try:
        while True:
            progress(next(answer))
    except StopIteration as end:
        return cast(T, end.value)
