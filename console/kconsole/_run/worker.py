"""The engine's end of one worker process."""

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
import weakref
from collections.abc import Generator
from pathlib import Path
from typing import IO

from kconsole._base.errors import TimedOut, WorkerLost
from kconsole._base.text import printable
from kconsole._load.plugins.blame import is_foreign
from kconsole._load.plugins.guard import IMPORT_SECONDS, Activity, Heartbeat
from kconsole._worker.messages import Envelope, Progress, Reply

START_SECONDS = 60.0
"""The least that kconsole's own code gets for a step, such as opening a device or reading a file."""
_POLL_SECONDS = 0.1
_STACK_REQUESTS = 5
"""How often a hung worker is asked for its stack with each signal. On a busy machine it may answer late."""
_THREAD_SETTINGS = ("OMP_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")
_TAIL_BYTES = 1 << 16
_MAX_LOG_BYTES = 16 << 20
_TELLING = re.compile(r"panicked at.*\n.*|Fatal Python error.*|^\w+Error: .*", re.MULTILINE)
_FRAME = re.compile(r'^  File "(.+)", line (\d+) in ', re.MULTILINE)


class Worker:
    """One process. Once it has raised `WorkerLost` it is dead, and `last_activity` says what it was doing."""

    def __init__(self, *, yielding: bool = False, threads: int | None = None) -> None:
        """`yielding` lowers its priority, so that a software adapter leaves the CPU to a user's keys.

        `threads` is for NumPy's products, which else take every core.
        """
        limits = dict.fromkeys(_THREAD_SETTINGS if threads else (), str(threads))
        self._folder = tempfile.TemporaryDirectory(prefix="kconsole-", ignore_cleanup_errors=True)
        self._log, heartbeat = Path(self._folder.name, "log"), Path(self._folder.name, "heartbeat")
        self._heartbeat = Heartbeat(heartbeat)
        self._messages: queue.SimpleQueue[Progress | Reply | None] = queue.SimpleQueue()
        self._requests: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self.last_activity = Activity(0.0)
        with self._log.open("ab") as log:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-u", "-m", "kconsole._worker", heartbeat],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                # What a killed worker leaves goes with its folder.
                env={**limits, **os.environ, "TMPDIR": self._folder.name},
                # Either way Ctrl-C is the engine's to handle. Linux weighs priorities only within a session.
                start_new_session=not yielding,
                process_group=0 if yielding else None,
                creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
            )
        self._end = weakref.finalize(self, _end, self._process, self._requests)
        if yielding and sys.platform != "win32":
            with contextlib.suppress(OSError):
                os.setpriority(os.PRIO_PROCESS, self.pid, os.getpriority(os.PRIO_PROCESS, 0) + 10)
        threading.Thread(target=_listen, args=(self._process.stdout, self._messages), daemon=True).start()
        threading.Thread(target=_send, args=(self._process.stdin, self._requests), daemon=True).start()

    @property
    def pid(self) -> int:
        return self._process.pid

    @property
    def alive(self) -> bool:
        if self._process.poll() is not None:
            self.kill()  # Now, before the number of its group can be given to another.
        return self._end.alive

    @property
    def _suspended(self) -> bool:
        """Whether a signal or a debugger has stopped it, where the platform can tell."""
        with contextlib.suppress(AttributeError, ChildProcessError):
            return os.waitid(os.P_PID, self.pid, os.WSTOPPED | os.WNOHANG | os.WNOWAIT) is not None
        return False

    def stream(self, envelope: Envelope, timeout: float, *, whole: bool) -> Generator[object, None, Reply]:
        """Yields the progress, and returns the reply. A request that is abandoned ends the process.

        `timeout` is for the `whole` request, or else for each stretch of a plugin's code.
        """
        sent, logged, answered = time.monotonic(), self._log.stat().st_size, False
        try:
            self._requests.put(pickle.dumps(envelope))
            while isinstance(message := self._receive(sent, timeout, whole), Progress):
                yield message.value
            answered = not isinstance(message.error, WorkerLost)
            if envelope.request.echoes and (printed := self._logged(logged)):
                sys.stderr.write(printable(printed.replace("\r\n", "\n")))
            return message
        finally:
            if not answered:
                self.close()

    def _receive(self, sent: float, timeout: float, whole: bool) -> Progress | Reply:
        while True:
            ended = not self.alive  # A child that it forked may hold the pipe open.
            try:
                message = self._messages.get(timeout=_POLL_SECONDS)
            except queue.Empty:
                if ended:
                    raise WorkerLost(self._crash_report(sent)) from None
                self._limit_log()
            else:
                if message is None:
                    raise WorkerLost(self._crash_report(sent))
                if not whole or isinstance(message, Reply) or time.monotonic() < sent + timeout:
                    return message
            activity = self._activity(sent)
            if whole:
                since, allowed = sent, timeout
            else:
                least = IMPORT_SECONDS if activity.importing else 0 if activity.subject else START_SECONDS
                since, allowed = activity.since, timeout if self._suspended else max(timeout, least)
            if time.monotonic() > since + allowed:
                self.last_activity = activity
                raise TimedOut(f"timed out after {allowed:g} s{self._hung_at()}; --timeout allows more")

    def _activity(self, sent: float) -> Activity:
        with contextlib.suppress(ValueError):  # Another thread may have closed it.
            if (activity := self._heartbeat.read()).since >= sent:
                return activity
        return Activity(sent)

    def _limit_log(self) -> None:
        """A plugin that prints without end must not fill the disk."""
        with contextlib.suppress(OSError):
            if self._log.stat().st_size > _MAX_LOG_BYTES:
                os.truncate(self._log, 0)

    def _logged(self, start: int = 0) -> str:
        """The end of what it has printed."""
        with contextlib.suppress(OSError), self._log.open("rb") as log:
            log.seek(max(log.seek(0, os.SEEK_END) - _TAIL_BYTES, start))
            return log.read().decode(errors="replace")
        return ""

    def _place(self, dump: str) -> str:
        """The plugin's code that was running, and its line if the log has a stack."""
        return f" in {self.last_activity.subject}{_line_of(dump)}" if self.last_activity.subject else ""

    def _hung_at(self) -> str:
        """SIGUSR2 comes last, as its handler can crash a worker that is between two frames of Python."""
        logged = self._log.stat().st_size
        if self.last_activity.subject and sys.platform != "win32":
            for request in [signal.SIGUSR1] * _STACK_REQUESTS + [signal.SIGUSR2] * _STACK_REQUESTS:
                self._process.send_signal(request)
                time.sleep(_POLL_SECONDS)
                if _line_of(self._logged(logged)):
                    break
        return self._place(self._logged(logged))

    def _crash_report(self, sent: float) -> str:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(0.5)
        self.kill()
        code, self.last_activity = self._process.wait(), self._activity(sent)
        how = (
            f"signal {signal.Signals(-code).name}" if -code in list(signal.Signals) else f"exit status {code}"
        )
        said = self._logged()[-8192:]
        telling = _TELLING.search(said)
        place = self._place(said[telling.start() :] if telling else "")
        return f"the worker crashed ({how}){place}" + (f": {' '.join(telling[0].split())}" if telling else "")

    def kill(self) -> None:
        """End the process and its children. Safe from any thread."""
        self._end()

    def close(self) -> None:
        self.kill()
        self._process.wait()
        self._heartbeat.close()
        self._folder.cleanup()


def _line_of(dump: str) -> str:
    """A template's frame counts the lines of the Python that Jinja made of it, so its file stands alone."""
    for file, line in _FRAME.findall(dump):
        if is_foreign(Path(file)):
            return f", at {file}:{line}" if file.endswith(".py") else f", at {file}"
    return ""


def _listen(pipe: IO[bytes], messages: queue.SimpleQueue[Progress | Reply | None]) -> None:
    with pipe, contextlib.suppress(Exception):
        while True:
            messages.put(pickle.load(pipe))
    messages.put(None)


def _send(pipe: IO[bytes], requests: queue.SimpleQueue[bytes | None]) -> None:
    """A worker that does not read blocks this thread alone. One that has died is noticed by its silence."""
    with contextlib.suppress(OSError), pipe:
        while request := requests.get():
            pipe.write(request)
            pipe.flush()


def _end(process: subprocess.Popen[bytes], requests: queue.SimpleQueue[bytes | None]) -> None:
    """This runs once at most, so that it never signals a number that another process has been given since."""
    requests.put(None)
    if sys.platform == "win32":
        process.kill()
    else:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
