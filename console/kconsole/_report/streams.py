"""Standard streams that outlive a closed pipe, a closed terminal and a full disk."""

from __future__ import annotations

import errno
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TextIO

_CLOSED = (errno.EPIPE, errno.EINVAL, errno.EIO)
"""What a write gets where nobody reads any more: from a pipe, from a pipe on Windows, and from a terminal."""


class _Guarded:
    """After its first failure, which it keeps, it writes to nowhere."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self.failure: OSError | None = None

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        self._attempt(lambda: self._stream.write(text))
        return len(text)

    def flush(self) -> None:
        self._attempt(self._stream.flush)

    def _attempt(self, action: Callable[[], object]) -> None:
        try:
            action()
        except OSError as error:
            self.failure = error
            os.dup2(os.open(os.devnull, os.O_WRONLY), self._stream.fileno())


def guard_streams() -> None:
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name) or Path(os.devnull).open("w")  # noqa: SIM115
        stream.reconfigure(errors="backslashreplace")
        setattr(sys, name, _Guarded(stream))


def output_lost() -> bool:
    return isinstance(sys.stdout, _Guarded) and sys.stdout.failure is not None


def output_fault() -> str | None:
    """Why the standard output could not be written, unless its reader merely left."""
    sys.stdout.flush()
    failure = sys.stdout.failure if isinstance(sys.stdout, _Guarded) else None
    return failure.strerror if failure and failure.errno not in _CLOSED else None
