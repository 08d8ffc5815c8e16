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
from typing import BinaryIO

from kconsole._model.messages import Reply, Request, Sample


def _listen(pipe: BinaryIO, requests: queue.SimpleQueue[Request]) -> None:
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

    from kconsole._worker.service import Service

    def send(message: Sample | Reply) -> None:
        pickle.dump(message, outgoing)
        outgoing.flush()

    requests: queue.SimpleQueue[Request] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(incoming, requests), daemon=True).start()
    service = Service(lambda time_us: send(Sample(time_us)))
    while True:
        send(service.answer(requests.get()))


if __name__ == "__main__":
    main()
