"""What runs in a Dask worker. Kernels and plugins do not: they get workers of kconsole's own, as anywhere."""

from __future__ import annotations

import asyncio
import contextlib
import pickle
import socket
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from distributed import Worker, WorkerPlugin, get_worker

from kconsole._base.errors import KconsoleError, NoAdapter, Stopped, WorkerLost
from kconsole._model.adapter import Adapter
from kconsole._model.options import Target
from kconsole._run.cluster.host_lock import HostLock
from kconsole._run.cluster.mirror import Mirror, pack_reply
from kconsole._run.device_lock import DeviceLock
from kconsole._run.engine import Engine
from kconsole._run.local_pool import LocalPool
from kconsole._run.pool import Task

_PLUGIN = "kconsole"
_BUSY_SECONDS = 60.0
_IDLE_SECONDS = 30.0
"""A client's workers are kept for so long after its last task."""


@dataclass(frozen=True)
class Machine:
    """A Dask worker."""

    address: str
    name: str
    """Its `--name`, or else its IP address."""
    threads: int
    host: str
    """It tells its computer from the others."""

    def __str__(self) -> str:
        return f"{self.name} ({self.address})"


@dataclass(frozen=True)
class Opening:
    """How a machine opens a pool's device."""

    machine: Machine
    target: Target
    gpus: int
    one_lock: bool


@dataclass(frozen=True)
class Setup:
    """What the tasks of one pool have in common. A machine keeps its workers for as long as this stays."""

    client: str
    """It keeps two clients from sharing a worker."""
    adapter: Adapter
    openings: tuple[Opening, ...]
    timeout: float
    plugins: tuple[Path, ...] = ()
    kernels: tuple[Path, ...] = ()


@dataclass
class TaskReply:
    items: list[Any] = field(default_factory=list)
    error: KconsoleError | None = None
    files: dict[Path, bytes] = field(default_factory=dict)
    """What it dumped."""
    templates: list[Path] = field(default_factory=list)
    """Those of the client's that rendering has read, for watch mode."""


async def inspect(call: bytes, dask_worker: Worker) -> bytes:
    """The computer's name, and what a function returns or raises there. It needs no free thread of Dask's."""

    def answer() -> object:
        deadline = time.monotonic() + _BUSY_SECONDS
        try:
            with DeviceLock(HostLock(0), lambda: time.monotonic() > deadline).held("shared"):
                return pickle.loads(call)()
        except Stopped:
            return NoAdapter(f"another client has been timing on it for {_BUSY_SECONDS:g} s.")
        except KconsoleError as error:
            return error

    if _PLUGIN not in dask_worker.plugins:
        await dask_worker.plugin_add(_Clients(), _PLUGIN, catch_errors=False)
    return pickle.dumps((socket.gethostname(), await asyncio.to_thread(answer)), protocol=5)


def perform(setup: bytes, packed: bytes) -> bytes:
    """A Dask task. It gets a `Setup` and a `Task`, and returns a `TaskReply`."""
    worker, reply = get_worker(), TaskReply()
    clients = worker.plugins[_PLUGIN]
    assert isinstance(clients, _Clients)
    with (
        clients.running(worker.get_current_task()) as running,
        clients.jobs_of(setup) as jobs,
        contextlib.closing(Mirror(worker.local_directory)) as mirror,
    ):
        task: Task[Any] = mirror.unpack(packed)
        try:
            with jobs.pool.free_job() as job, running.on(job):
                reply.items.extend(job.perform(task))
                reply.templates = list(filter(jobs.mirror.holds, job.templates))
        except NoAdapter as error:
            reply.error = WorkerLost(f"{jobs.machine}: {error.notice.message}")
        except KconsoleError as error:
            reply.error = error
        if task.dump:
            reply.files = {file: file.read_bytes() for file in task.dump.glob("*/*")}
        return pack_reply(reply, (mirror, jobs.mirror))


class _Running:
    """A task that can be cancelled, also before it has a job."""

    def __init__(self) -> None:
        self._cancelled = False
        self._job: Engine | None = None

    def cancel(self) -> None:
        self._cancelled = True
        if job := self._job:
            job.cancel()

    @contextlib.contextmanager
    def on(self, job: Engine) -> Iterator[None]:
        self._job = job
        try:
            if self._cancelled:
                raise Stopped
            yield
        finally:
            self._job = None


class _Jobs:
    """A client's workers on one device, and its sources."""

    def __init__(self, worker: Worker, packed: bytes) -> None:
        self.mirror = Mirror(worker.local_directory)  # Dask removes that folder after a crash.
        self.tasks, self.idle_since = 0, time.monotonic()
        setup: Setup = self.mirror.unpack(packed)
        opening = next(each for each in setup.openings if each.machine.address == worker.address)
        engine, adapter = (
            Engine(setup.plugins, timeout=setup.timeout),
            replace(setup.adapter, gpus=opening.gpus),
        )
        engine.use_kernels(setup.kernels)
        self.machine, engine.machine = opening.machine, opening.machine.name
        self.pool = LocalPool(
            engine,
            opening.target,
            self.machine.threads,
            HostLock,
            adapter=adapter,
            one_lock=opening.one_lock,
        )

    def close(self) -> None:
        self.pool.close()
        self.mirror.close()


class _Clients(WorkerPlugin):  # type: ignore[misc]
    """Keeps the workers from one task to the next, and ends a kernel whose task is cancelled."""

    def setup(self, worker: Worker) -> None:
        self._worker = worker
        self._running: dict[object, _Running] = {}
        """By the task's key."""
        self._jobs: dict[bytes, _Jobs] = {}
        self._lock = threading.Lock()
        self._expiry = asyncio.create_task(self._expire())

    def transition(self, key: object, start: str, finish: str, **_: Any) -> None:
        """Dask releases a task that is cancelled, or whose client has gone, but cannot end its thread."""
        if finish == "released" and (running := self._running.get(key)):
            running.cancel()

    def teardown(self, worker: Worker) -> None:
        self._expiry.cancel()
        for jobs in list(self._jobs.values()):
            jobs.close()

    @contextlib.contextmanager
    def running(self, key: object) -> Iterator[_Running]:
        try:
            yield self._running.setdefault(key, _Running())
        finally:
            self._running.pop(key, None)

    @contextlib.contextmanager
    def jobs_of(self, setup: bytes) -> Iterator[_Jobs]:
        with self._lock:
            jobs = self._jobs[setup] = self._jobs.get(setup) or _Jobs(self._worker, setup)
            jobs.tasks += 1
        try:
            yield jobs
        finally:
            with self._lock:
                jobs.tasks, jobs.idle_since = jobs.tasks - 1, time.monotonic()

    async def _expire(self) -> None:
        while True:
            await asyncio.sleep(_IDLE_SECONDS / 6)
            await asyncio.to_thread(self._close_idle)

    def _close_idle(self) -> None:
        with self._lock:
            for setup, jobs in list(self._jobs.items()):
                if not jobs.tasks and time.monotonic() - jobs.idle_since > _IDLE_SECONDS:
                    self._jobs.pop(setup).close()
