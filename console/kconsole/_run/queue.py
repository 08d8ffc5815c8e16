"""The jobs that wait for the device. A run is a job for each case, so that one more case can go first."""

from __future__ import annotations

import contextlib
import threading
from collections import deque
from collections.abc import Hashable, Iterator, Sequence
from typing import Generic, TypeVar

J = TypeVar("J", bound=Hashable)


class JobQueue(Generic[J]):
    """It counts from the first job that is added while it is idle. Use it from one thread."""

    def __init__(self) -> None:
        self.waiting: deque[J] = deque()
        self.done = 0
        self.total = 0
        self.stopped = False
        """Whether the last jobs were cut short."""
        self.cancelled: threading.Event | None = None
        """While jobs are in progress, this is set to ask them to end. Any thread can read it."""
        self._taken = 0

    @property
    def idle(self) -> bool:
        return not self.waiting and self.cancelled is None

    def add(self, jobs: Sequence[J], *, first: bool = False) -> None:
        """A job that is waiting already moves."""
        if self.idle:
            self.done = self.total = 0
        moved = set(jobs)
        others = [job for job in self.waiting if job not in moved]
        self.total += len(others) + len(jobs) - len(self.waiting)
        self.waiting, self.stopped = deque([*jobs, *others] if first else [*others, *jobs]), False

    @contextlib.contextmanager
    def take(self) -> Iterator[tuple[J, threading.Event]]:
        """The next job, and its `cancelled`. It is in progress until the block ends."""
        job = self.waiting.popleft()
        self.cancelled = cancelled = self.cancelled or threading.Event()
        self._taken += 1
        try:
            yield job, cancelled
        finally:
            self._taken -= 1
            self.cancelled = cancelled if self._taken else None
            self.done += not cancelled.is_set()

    def stop(self) -> list[J]:
        """Cancel the jobs in progress, and drop the others. Returns those."""
        self.stopped |= not self.idle
        dropped, self.waiting = list(self.waiting), deque()
        if self.cancelled:
            self.cancelled.set()
        return dropped
