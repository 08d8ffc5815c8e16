"""The worker's entry point: pickled requests on standard input, pickled answers on standard output."""

from __future__ import annotations

import contextlib
import faulthandler
import os
import pickle
import queue
import signal
import sys
import threading
from pathlib import Path
from typing import BinaryIO

from kconsole._load.plugins.guard import Heartbeat
from kconsole._worker.messages import Envelope
from kconsole._worker.service import Service


def _listen(pipe: BinaryIO, requests: queue.SimpleQueue[Envelope]) -> None:
    """Runs beside a hung kernel too, so the worker and its children never outlive the engine."""
    try:
        with contextlib.suppress(EOFError):
            while True:
                requests.put(pickle.load(pipe))
    finally:
        if sys.platform != "win32":
            os.killpg(os.getpid(), signal.SIGKILL)
        os._exit(0)


def main() -> None:
    # Drivers and plugins may use the standard streams, so the messages move to descriptors of their own.
    incoming, outgoing = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    faulthandler.enable(all_threads=False)
    if sys.platform != "win32":
        # The engine asks where it hangs: in Python, and else in native code, which runs no Python handler.
        signal.signal(signal.SIGUSR1, lambda *_: faulthandler.dump_traceback(all_threads=False))
        faulthandler.register(signal.SIGUSR2, all_threads=False)

    def send(message: bytes) -> None:
        outgoing.write(message)
        outgoing.flush()

    service = Service(Heartbeat(Path(sys.argv[1])), send)
    requests: queue.SimpleQueue[Envelope] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(incoming, requests), daemon=True).start()
    while True:
        service.answer(requests.get())


if __name__ == "__main__":
    main()
