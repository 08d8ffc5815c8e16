"""Keeps other work off a device while a kernel is timed on it."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Literal, TypeAlias

from kconsole._base.errors import Stopped

Mode: TypeAlias = Literal["shared", "exclusive"]

_POLL_SECONDS = 0.02


def lock_file(folder: Path, gpu: int) -> Path:
    return folder / f"gpu-{gpu}.lock"


class DeviceLock:
    """One job's end of a readers-writer lock. It is a file, as a machine may have several Dask workers."""

    def __init__(self, path: Path, stopped: Callable[[], bool]) -> None:
        import filelock  # It is slow to import, and a run of one job needs none.

        self.mode: Mode | None = None
        self._stopped = stopped
        self._lock = filelock.ReadWriteLock(path, is_singleton=False)
        self._gate = filelock.FileLock(path.with_suffix(".gate"))
        """Whoever waits holds it, so that a stream of readers cannot starve a writer."""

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
        if mode == self.mode:
            return
        if self.mode:
            self._lock.release()
            self.mode = None
        if mode:
            self._wait(self._gate.acquire, poll_interval=_POLL_SECONDS)
            try:
                self._wait(self._lock.acquire_read if mode == "shared" else self._lock.acquire_write)
            finally:
                self._gate.release()
            self.mode = mode

    def _wait(self, acquire: Callable[..., object], **options: float) -> None:
        while not self._stopped():
            with contextlib.suppress(TimeoutError):
                acquire(timeout=_POLL_SECONDS, **options)
                return
        raise Stopped
