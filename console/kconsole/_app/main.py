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
from kconsole._base.errors import KconsoleError, Notice
from kconsole._report.printing import console, print_notice
from kconsole._run.outcome import INTERRUPTED, Outcome

if TYPE_CHECKING:
    from kconsole._app.app import ConsoleApp

_FAULTS = ("adapter", "input", "plugin")


def run_console(launch: LaunchOptions) -> int:
    """Returns the exit status of the latest results. Raises `InputError` at a bad command line."""
    gc.disable()  # Until the cases are loaded.
    sys.setswitchinterval(0.001)  # Each wait of the UI thread for a loading or planning one lasts this long.
    os.environ.setdefault("ESCDELAY", "30")  # Milliseconds until Escape counts. Textual reads it on import.
    from kconsole._app.app import ConsoleApp

    app = ConsoleApp(launch)
    with _drawing_on_stdout():
        ended = asyncio.run(_run(app))
    if isinstance(ended, KconsoleError):
        raise ended
    from kconsole._app.work.files import write_report

    store = app.store
    faults = [notice for notice in store.notices if notice.kind in _FAULTS]
    outcome = Outcome(store.adapter, store.results(), faults)
    for path, junit in ((launch.json_path, False), (launch.junit_path, True)):
        if path and (outcome.results or faults):
            write_report(store, path, junit=junit)
    for notice in faults:
        print_notice(notice)
    if store.unsaved:
        print_notice(Notice("warning", f"not saved: {'; '.join(store.unsaved)}."))
    if outcome.results:
        console().print(outcome.summary())
    if ended:
        return INTERRUPTED
    return app.return_code or (outcome.status if outcome.results or faults else 0)


@contextlib.contextmanager
def _drawing_on_stdout() -> Iterator[None]:
    """Textual draws on `sys.__stderr__`, which may be a file. Stdout is known to be a terminal."""
    streams, stderr = vars(sys), sys.__stderr__
    streams["__stderr__"] = sys.__stdout__
    try:
        yield
    finally:
        streams["__stderr__"] = stderr


def _interrupting() -> list[int]:
    """The signals that the command line has made as good as Ctrl-C."""
    return [n for n in signal.valid_signals() if signal.getsignal(n) is signal.default_int_handler]


async def _run(app: ConsoleApp) -> BaseException | None:
    """A signal closes the console as `q` does, so that the terminal is restored and the files are written."""
    with contextlib.suppress(NotImplementedError):  # Windows.
        for number in {signal.SIGINT, *_interrupting()}:
            asyncio.get_running_loop().add_signal_handler(number, app.exit, KeyboardInterrupt())
    return await app.run_async()
