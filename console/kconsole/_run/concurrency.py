"""Follows several streams of events at once."""

from __future__ import annotations

import itertools
import queue
import threading
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

T = TypeVar("T")

_END = object()
_POLL_SECONDS = 0.2
"""Windows delivers Ctrl-C only between two waits."""


def concurrently(
    streams: Iterable[Iterable[T]], width: int, stop: Callable[[], None], *, ordered: bool = True
) -> Iterator[T]:
    """The items of the streams, of which `width` are under way at a time, each on a thread.

    They come as if the streams had run one after another, or if not `ordered`, as they arrive. Once a stream
    raises, no more are begun. Ctrl-C calls `stop`. Either is raised when all that has arrived is yielded.
    """
    if width <= 1:
        yield from itertools.chain.from_iterable(streams)
        return
    pump = _Pump(streams, width)
    held: defaultdict[int, deque[Any]] = defaultdict(deque)
    first, running = 0, width
    try:
        while running:
            try:
                place, item = pump.arrivals.get(timeout=_POLL_SECONDS)
            except queue.Empty:
                continue
            except KeyboardInterrupt as interrupt:
                pump.faults.insert(0, interrupt)
                stop()
                continue
            if place is None:
                running -= 1
                continue
            held[place if ordered else first].append(item)
            while held[first]:
                if (item := held[first].popleft()) is _END:
                    del held[first]
                    first += 1
                else:
                    yield item
    finally:
        pump.abandoned = True
    if pump.faults:
        raise pump.faults[0]


class _Pump:
    """Its threads are daemons, so that none holds up the exit."""

    def __init__(self, streams: Iterable[Iterable[Any]], width: int) -> None:
        self.arrivals: queue.SimpleQueue[tuple[int | None, Any]] = queue.SimpleQueue()
        """Each item with its stream's place, then `_END`. No place says that a thread has ended."""
        self.faults: list[BaseException] = []
        self.abandoned = False
        self._streams, self._taking = enumerate(streams), threading.Lock()
        for _ in range(width):
            threading.Thread(target=self._work, daemon=True).start()

    def _take(self) -> tuple[int, Iterable[Any]] | None:
        with self._taking:
            return None if self.faults or self.abandoned else next(self._streams, None)

    def _work(self) -> None:
        try:
            while taken := self._take():
                place, stream = taken
                try:
                    for item in itertools.takewhile(lambda _: not self.abandoned, stream):
                        self.arrivals.put((place, item))
                finally:
                    self.arrivals.put((place, _END))
        except BaseException as error:
            self.faults.append(error)
        finally:
            self.arrivals.put((None, None))
