"""Several jobs on this machine, which take its identical GPUs in turn."""

from __future__ import annotations

import contextlib
import os
import queue
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from kconsole._base.errors import Stopped
from kconsole._model.adapter import Adapter
from kconsole._model.options import Target
from kconsole._run.device_lock import DeviceLock, lock_file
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
        locks: Path,
        *,
        adapter: Adapter | None = None,
        one_lock: bool = False,
    ) -> None:
        """The jobs have `engine`'s plugins, and keep their locks in the folder `locks`.

        `one_lock` is for a pool that works beside others. No API tells which of their GPUs are the same.
        """
        self.target, self.width, self.stops = target, jobs, 0
        self._engine, self._adapter = engine, adapter
        self._locks, self._one_lock = locks, one_lock
        self._jobs = [self._new_job(number) for number in range(jobs)]
        self._busy: set[Engine] = set()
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
        job = self._jobs[number := self._free.get()]
        self._busy.add(job)
        try:
            if self.stops != stops:
                raise Stopped
            if job.lock is None:
                # Software adapters all run on the CPU.
                gpu = 0 if self._one_lock or adapter.software else adapter.index + number % adapter.gpus
                job.lock = DeviceLock(lock_file(self._locks, gpu), lambda: job.cancelled)
            yield job
        finally:
            self._busy.discard(job)
            if job.cancelled:
                job.close()
                self._jobs[number] = self._new_job(number)
            self._free.put(number)

    def stop(self) -> None:
        self.stops += 1
        for job in list(self._busy):
            job.cancel()

    def close(self) -> None:
        self.stop()
        for job in self._jobs:
            job.cancel()
            job.close()
