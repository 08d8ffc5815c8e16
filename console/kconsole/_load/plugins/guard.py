"""Marks the stretches in which a plugin's code runs, so that a hang or a crash can be laid at its door.

A worker notes each in a small file that the engine maps too. When the engine loses the worker, it reads
there what was running, and asks another worker again, which raises at that place instead.
"""

from __future__ import annotations

import contextlib
import mmap
import os
import struct
import time
from collections.abc import Iterator, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from kconsole._base.errors import Cause, PluginError

IMPORT_SECONDS = 10.0
"""An import may take this long under any timeout, as a plugin may well bring in a large library."""
_LOSSES_OF_A_KIND = 3
"""Code that has cost so many workers, and has yet to return once, is not tried on more cases."""
_RECORD = struct.Struct("<d??255p255p")


class Activity(NamedTuple):
    """What a worker is doing, since a time on the monotonic clock."""

    since: float
    importing: bool = False
    subject: str = ""
    """The plugin's code that is running, in words. It is empty while kconsole's own is."""
    case: str = ""
    returned: bool = False
    """Whether that code has returned before, for another case."""


@dataclass(frozen=True)
class Loss:
    """A worker ended in a plugin's code."""

    activity: Activity
    reason: str
    cause: Cause


class Heartbeat:
    """The file through which a worker tells its `Activity`. It outlasts a crash, and costs no message."""

    def __init__(self, path: Path) -> None:
        with path.open("a+b") as file:
            file.truncate(_RECORD.size)
            self._map = mmap.mmap(file.fileno(), _RECORD.size)

    def write(self, activity: Activity) -> None:
        words = activity.subject.encode(), activity.case.encode()
        # One copy, as `pack_into` would show zeros in between.
        self._map[:] = _RECORD.pack(activity.since, activity.importing, activity.returned, *words)

    def read(self) -> Activity:
        since, importing, returned, *words = _RECORD.unpack(self._map[:])
        subject, case = (word.decode(errors="ignore") for word in words)
        return Activity(since, importing, subject, case, returned)

    def close(self) -> None:
        self._map.close()


@dataclass
class _Watchdog:
    heartbeat: Heartbeat
    losses: Sequence[Loss]
    activity: Activity
    returned: set[str] = field(default_factory=set)

    def tell(self, activity: Activity) -> None:
        self.activity = activity
        self.heartbeat.write(activity)


_watchdog: ContextVar[_Watchdog | None] = ContextVar("watchdog", default=None)


@contextlib.contextmanager
def watched(heartbeat: Heartbeat, losses: Sequence[Loss]) -> Iterator[None]:
    """Within this, `guarded` tells the heartbeat what runs, and refuses to run what is among the losses."""
    token = _watchdog.set(_Watchdog(heartbeat, losses, Activity(time.monotonic())))
    try:
        yield
    finally:
        _watchdog.reset(token)


def turn_to(case: str) -> None:
    """Say which case the guarded code runs for from now on, so that a loss costs no other."""
    if watchdog := _watchdog.get():
        watchdog.tell(Activity(time.monotonic(), case=_cut(case)))


@contextlib.contextmanager
def guarded(subject: str, *, importing: bool = False) -> Iterator[None]:
    """Run a plugin's code under the deadline. Raises `PluginError` where that has cost a worker before.

    Code that other guarded code calls counts as its caller, unless it is an import.
    """
    watchdog = _watchdog.get()
    if watchdog is None or (watchdog.activity.subject and not importing):
        yield
        return
    outer, folder = watchdog.activity, os.getcwd()  # noqa: PTH109  `Path.cwd` takes ten times as long.
    case = "" if importing else outer.case
    activity = Activity(time.monotonic(), importing, _cut(subject), case, subject in watchdog.returned)
    alike = [loss for loss in watchdog.losses if loss.activity.subject == activity.subject]
    for loss in (loss for loss in alike if loss.activity.case == activity.case):
        error = PluginError(loss.reason)
        error.cause = loss.cause
        raise error
    if len(alike) >= _LOSSES_OF_A_KIND and not any(loss.activity.returned for loss in alike):
        raise PluginError(f"{subject} was not tried, after it had cost {len(alike)} workers in a row")
    watchdog.tell(activity)
    try:
        yield
    finally:
        watchdog.returned.add(subject)
        os.chdir(folder)
        watchdog.tell(outer._replace(since=time.monotonic()))


def _cut(text: str) -> str:
    """As much as the heartbeat holds."""
    return text.encode(errors="backslashreplace")[:255].decode(errors="ignore")
