"""The engine's end of the worker process."""

from __future__ import annotations

import contextlib
import os
import pickle
import queue
import re
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Generator
from typing import IO, Any

from kconsole._base.errors import NoAdapter, WorkerLost
from kconsole._model.adapter import Adapter
from kconsole._model.messages import ListAdapters, Reply, Request, Sample

START_SECONDS = 60.0
_TELLING = re.compile(r"panicked at.*\n.*|Fatal Python error.*|^\w+Error: .*", re.MULTILINE)


class Worker:
    """One process. Once it has raised `WorkerLost` it is dead."""

    def __init__(self, *, yielding: bool = False) -> None:
        """`yielding` lowers its priority, so that a software adapter leaves the CPU to a user's keys."""
        self._folder = tempfile.TemporaryDirectory(prefix="kconsole-", ignore_cleanup_errors=True)
        self._stderr = tempfile.TemporaryFile()  # noqa: SIM115 - it lives as long as the process
        self._messages: queue.SimpleQueue[Sample | Reply | None] = queue.SimpleQueue()
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "kconsole._worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._stderr,
            env={**os.environ, "TMPDIR": self._folder.name},  # What a killed worker leaves goes with it.
            # Either way Ctrl-C is the engine's to handle. Linux weighs priorities only within a session.
            start_new_session=not yielding,
            process_group=0 if yielding else None,
        )
        if yielding and sys.platform != "win32":
            with contextlib.suppress(OSError):
                os.setpriority(os.PRIO_PROCESS, self.pid, os.getpriority(os.PRIO_PROCESS, 0) + 10)
        threading.Thread(target=self._listen, args=(self._process.stdout,), daemon=True).start()

    @property
    def pid(self) -> int:
        return self._process.pid

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def _listen(self, pipe: IO[bytes]) -> None:
        with pipe, contextlib.suppress(Exception):
            while True:
                self._messages.put(pickle.load(pipe))
        self._messages.put(None)

    def stream(self, request: Request, timeout: float) -> Generator[float, None, Any]:
        """Yields the samples, and returns the reply. A request that is abandoned ends the process."""
        deadline = time.monotonic() + timeout
        answered = False
        try:
            with contextlib.suppress(OSError, ValueError):  # A dead worker is noticed below.
                assert self._process.stdin
                pickle.dump(request, self._process.stdin)
                self._process.stdin.flush()
            while isinstance(
                message := self._messages.get(timeout=max(deadline - time.monotonic(), 0)), Sample
            ):
                yield message.time_us
            if message is None:
                raise WorkerLost(self._crash_report())
            answered = not isinstance(message.error, WorkerLost)
            if message.error:
                raise message.error
            return message.value
        except queue.Empty:
            raise WorkerLost(f"timed out after {timeout:g} s; --timeout allows more") from None
        finally:
            if not answered:
                self.close()

    def ask(self, request: Request, timeout: float = START_SECONDS) -> Any:
        answer = self.stream(request, timeout)
        try:
            while True:
                next(answer)
        except StopIteration as end:
            return end.value

    def _crash_report(self) -> str:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(0.5)
        self.kill()
        code = self._process.wait()
        how = (
            f"signal {signal.Signals(-code).name}" if -code in list(signal.Signals) else f"exit status {code}"
        )
        said = ""
        with contextlib.suppress(ValueError):  # Another thread may have closed it.
            self._stderr.seek(max(self._stderr.seek(0, os.SEEK_END) - 8192, 0))
            said = self._stderr.read().decode(errors="replace")
        telling = _TELLING.search(said)
        return f"the worker crashed ({how})" + (f": {' '.join(telling[0].split())}" if telling else "")

    def kill(self) -> None:
        """End the process and its children. Safe from any thread."""
        if sys.platform == "win32":
            self._process.kill()
        else:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)

    def close(self) -> None:
        if not self._stderr.closed:
            self.kill()
            self._process.wait()
            with contextlib.suppress(OSError):
                assert self._process.stdin
                self._process.stdin.close()
            self._stderr.close()
            self._folder.cleanup()


def list_adapters() -> list[Adapter]:
    """The native adapters, the default first. Raises `NoAdapter`."""
    with contextlib.closing(Worker()) as worker:
        try:
            adapters: list[Adapter] = worker.ask(ListAdapters())
        except WorkerLost as error:
            raise NoAdapter(f"the search for adapters failed: {error}") from error
    return adapters
