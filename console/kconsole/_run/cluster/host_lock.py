"""The lock on a GPU that all of a user's Dask workers on one computer share."""

from __future__ import annotations

import contextlib
import os
import tempfile
from collections.abc import Callable
from pathlib import Path

import filelock

from kconsole._base.errors import Stopped
from kconsole._run.device_lock import Mode

_POLL_SECONDS = 0.02


class HostLock:
    """One job's end of a `ReadersWriterLock` in files. A process that dies lets go of it."""

    def __init__(self, gpu: int) -> None:
        folder = Path(tempfile.gettempdir(), f"kconsole-locks-{getattr(os, 'getuid', str)()}")
        folder.mkdir(mode=0o700, exist_ok=True)
        self._lock = filelock.ReadWriteLock(folder / f"gpu-{gpu}.lock", is_singleton=False)
        self._gate = filelock.FileLock(folder / f"gpu-{gpu}.gate")
        """Whoever waits for the lock holds this, so nobody gets ahead."""

    def acquire(self, mode: Mode, stopped: Callable[[], bool]) -> None:
        def wait(acquire: Callable[..., object], **options: float) -> None:
            while not stopped():
                with contextlib.suppress(filelock.Timeout):
                    acquire(timeout=_POLL_SECONDS, **options)
                    return
            raise Stopped

        wait(self._gate.acquire, poll_interval=_POLL_SECONDS)
        try:
            wait(self._lock.acquire_read if mode == "shared" else self._lock.acquire_write)
        finally:
            self._gate.release()

    def release(self, mode: Mode) -> None:
        self._lock.release()
