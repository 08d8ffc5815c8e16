"""Several jobs on this machine, which take its identical GPUs in turn."""

from __future__ import annotations

import contextlib
import os
import queue
import threading
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import TypeVar

from kconsole._base.errors import Stopped
from kconsole._model.adapter import Adapter
from kconsole._model.options import Target
from kconsole._run.device_lock import DeviceLock, ReadersWriterLock
from kconsole._run.engine import Engine
from kconsole._run.pool import Task

T = TypeVar("T")


class LocalPool:
    hosts = Engine.hosts

    def __init__(
        self,
        engine: Engine,
        target: Target,
        jobs: int,
        lock_of: Callable[[int], ReadersWriterLock],
        *,
        adapter: Adapter | None = None,
        one_lock: bool = False,
    ) -> None:
        """The jobs have `engine`'s plugins, and get the lock on a GPU from `lock_of` its index.

        `one_lock` is for a pool that works beside others. No API tells which of their GPUs are the same.
        """
        self.target, self.width, self.stops = target, jobs, 0
        self._engine, self._adapter, self._closed = engine, adapter, False
        self._lock_of, self._one_lock = lock_of, one_lock
        self._jobs = [self._new_job(number) for number in range(jobs)]
        self._busy: set[Engine] = set()
        self._stopping = threading.Lock()
        """It keeps a stop from reaching a job that has gone on to a later task."""
        self._free: queue.PriorityQueue[int] = queue.PriorityQueue()
        for number in range(jobs):
            self._free.put(number)

    def _new_job(self, number: int) -> Engine:
        threads = max((os.cpu_count() or 1) // self.width, 1) if self.width > 1 else None
        return self._engine.job(replace(self.target, job=number), threads)

    @property
    def gpus(self) -> int:
        return min(self.adapter().gpus, self.width)

    def start(self) -> None:
        """Start the workers ahead of their first tasks."""
        for job in self._jobs:
            job.start()

    def adapter(self) -> Adapter:
        self._adapter = self._adapter or self._jobs[0].adapter()
        return self._adapter

    def perform(self, task: Task[T]) -> Iterator[T]:
        with self.free_job() as job:
            yield from job.perform(task)

    @contextlib.contextmanager
    def free_job(self) -> Iterator[Engine]:
        """Waits for one. The lowest are taken first, so a few tasks find warm workers on different GPUs."""
        stops, adapter = self.stops, self.adapter()
        if (job := self._jobs[number := self._free.get()]).cancelled:
            job.close()
            job = self._jobs[number] = self._new_job(number)
        self._busy.add(job)
        try:
            if self.stops != stops or self._closed:
                raise Stopped
            if job.lock is None:
                # Software adapters all run on the CPU.
                gpu = 0 if self._one_lock or adapter.software else adapter.index + number % adapter.gpus
                job.lock = DeviceLock(self._lock_of(gpu), lambda: job.cancelled)
            yield job
        finally:
            with self._stopping:
                self._busy.discard(job)
            self._free.put(number)

    def stop(self) -> None:
        with self._stopping:
            self.stops += 1
            for job in list(self._busy):
                job.cancel()

    def close(self) -> None:
        self._closed = True
        self.stop()
        for job in self._jobs:
            job.cancel()
        for job in self._jobs:
            job.close()
