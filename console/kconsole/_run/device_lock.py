"""Keeps other work off a device while a kernel is timed on it."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable, Iterator
from typing import Literal, Protocol, TypeAlias

from kconsole._base.errors import Stopped

Mode: TypeAlias = Literal["shared", "exclusive"]

_POLL_SECONDS = 0.1


class ReadersWriterLock(Protocol):
    """A writer that waits keeps new readers out, so that they cannot starve it."""

    def acquire(self, mode: Mode, stopped: Callable[[], bool]) -> None:
        """Raises `Stopped`."""

    def release(self, mode: Mode) -> None: ...


class ThreadLock:
    """The `ReadersWriterLock` of one process's jobs."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._held: list[Mode] = []
        self._waiting: list[Mode] = []

    def _is_free(self, mode: Mode) -> bool:
        return not self._held if mode == "exclusive" else "exclusive" not in (*self._held, *self._waiting)

    def acquire(self, mode: Mode, stopped: Callable[[], bool]) -> None:
        with self._changed:
            self._waiting.append(mode)
            try:
                while not self._is_free(mode):
                    if stopped():
                        raise Stopped
                    self._changed.wait(_POLL_SECONDS)
                self._held.append(mode)
            finally:
                self._waiting.remove(mode)

    def release(self, mode: Mode) -> None:
        with self._changed:
            self._held.remove(mode)
            self._changed.notify_all()


class DeviceLock:
    """One job's hold on its device's lock."""

    def __init__(self, lock: ReadersWriterLock, stopped: Callable[[], bool]) -> None:
        self.mode: Mode | None = None
        self._lock, self._stopped = lock, stopped

    @contextlib.contextmanager
    def held(self, mode: Mode) -> Iterator[None]:
        """Blocks may nest. Other jobs get in between two modes. Raises `Stopped` at a stop."""
        before = self.mode
        self._change_to(mode)
        try:
            yield
        finally:
            with contextlib.suppress(Stopped):  # What was done in the block still counts.
                self._change_to(before)

    def _change_to(self, mode: Mode | None) -> None:
        if self.mode:
            self._lock.release(self.mode)
            self.mode = None
        if mode:
            self._lock.acquire(mode, self._stopped)
            self.mode = mode
