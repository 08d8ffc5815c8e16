"""Blocking calls as awaitables. The threads are daemons, so a hung plugin cannot hold up the exit."""

from __future__ import annotations

import asyncio
import contextlib
import threading
from collections.abc import AsyncIterator, Callable, Iterable
from typing import Any, TypeVar

T = TypeVar("T")


async def streamed(produce: Callable[[], Iterable[T]]) -> AsyncIterator[T]:
    """Iterate on a thread. What it raises is raised here."""
    loop = asyncio.get_running_loop()
    arrivals: asyncio.Queue[tuple[bool, Any]] = asyncio.Queue()

    def send(ended: bool, value: object) -> None:
        with contextlib.suppress(RuntimeError):  # The console has closed.
            loop.call_soon_threadsafe(arrivals.put_nowait, (ended, value))

    def pump() -> None:
        try:
            for item in produce():
                send(False, item)
        except BaseException as error:
            send(True, error)
        else:
            send(True, None)

    threading.Thread(target=pump, daemon=True).start()
    while True:
        ended, value = await arrivals.get()
        if not ended:
            yield value
        elif value is None:
            return
        else:
            raise value


async def in_thread(call: Callable[[], T]) -> T:
    [value] = [value async for value in streamed(lambda: [call()])]
    return value
