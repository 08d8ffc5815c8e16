"""Opens the console, and says how it ended."""

from __future__ import annotations

import asyncio
import contextlib
import gc
import os
import signal
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING

from kconsole._app.work.context import LaunchOptions
from kconsole._base.errors import InputError, KconsoleError, Notice
from kconsole._report.printing import console, print_notice
from kconsole._run.outcome import INTERRUPTED, Outcome, joined

if TYPE_CHECKING:
    from kconsole._app.app import ConsoleApp
    from kconsole._app.state.store import Store

_FAULTS = ("adapter", "input", "plugin")


def run_console(launch: LaunchOptions) -> int:
    """Returns the exit status of the latest results. Raises `InputError` at a bad command line."""
    gc.disable()  # Until the cases are loaded.
    os.environ.setdefault("ESCDELAY", "30")  # Milliseconds until Escape counts. Textual reads it on import.
    from kconsole._app.app import ConsoleApp

    app = ConsoleApp(launch)
    with _drawing_on_stdout():
        return asyncio.run(_run(app))


@contextlib.contextmanager
def _drawing_on_stdout() -> Iterator[None]:
    """Textual draws on `sys.__stderr__`, which may be a file. Stdout is known to be a terminal."""
    streams, stderr = vars(sys), sys.__stderr__
    streams["__stderr__"] = sys.stdout
    try:
        yield
    finally:
        streams["__stderr__"] = stderr


def _interrupting() -> set[int]:
    """Ctrl-C, and the signals that the command line has made as good as it."""
    return {signal.SIGINT, *(n for n in (signal.SIGTERM, signal.SIGHUP) if callable(signal.getsignal(n)))}


async def _run(app: ConsoleApp) -> int:
    """A signal closes the console as `q` does. One more, while the files are written, does nothing."""
    if sys.platform != "win32":
        for number in _interrupting():
            asyncio.get_running_loop().add_signal_handler(number, app.exit, KeyboardInterrupt())
    ended = await app.run_async()
    if isinstance(ended, KconsoleError):
        raise ended
    status = _report(app.launch, app.store)
    return INTERRUPTED if ended else app.return_code or status


def _report(launch: LaunchOptions, store: Store) -> int:
    """Write the files that were asked for, each whatever becomes of the others, and print the summary."""
    from kconsole._app.work.files import finished_run
    from kconsole._report.files import write_files

    faults = [notice for notice in store.notices if notice.kind in _FAULTS]
    run = finished_run(store)
    outcome = Outcome(None, joined(run.outcomes.values()).results, faults)
    try:
        write_files(launch.reports if outcome.results or faults else (), run)
    except InputError as error:
        faults.append(error.notice)
    for notice in faults:
        print_notice(notice)
    if store.unsaved:
        print_notice(Notice("warning", f"not saved: {'; '.join(store.unsaved)}."))
    if outcome.results:
        console().print(outcome.summary())
    return outcome.status if outcome.results or faults else 0
