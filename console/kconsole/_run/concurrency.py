"""Follows several streams of events at once."""

from __future__ import annotations

import itertools
import queue
import threading
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeAlias, TypeVar

T = TypeVar("T")
_Share: TypeAlias = deque[tuple[Iterable[Any], int]]
"""The streams that one thread has yet to begin, each with its place."""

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
    return work_stealing(([stream] for stream in streams), width, stop, ordered=ordered)


def work_stealing(
    chunks: Iterable[Sequence[Iterable[T]]], width: int, stop: Callable[[], None], *, ordered: bool = True
) -> Iterator[T]:
    """As `concurrently`, for streams that gain by following each other on one thread. No chunk is empty.

    A thread takes a whole chunk. When none is left, it takes the later half of the most that another has.
    """
    if width <= 1:
        yield from (item for chunk in chunks for stream in chunk for item in stream)
        return
    pump = _Pump(chunks, width)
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
    # After a fault, these wait behind a stream that was never begun.
    yield from (item for place in sorted(held) for item in held[place] if item is not _END)
    if pump.faults:
        raise pump.faults[0]


class _Pump:
    """Its threads are daemons, so that none holds up the exit."""

    def __init__(self, chunks: Iterable[Sequence[Iterable[Any]]], width: int) -> None:
        self.arrivals: queue.SimpleQueue[tuple[int | None, Any]] = queue.SimpleQueue()
        """Each item with its stream's place, then `_END`. No place says that a thread has ended."""
        self.faults: list[BaseException] = []
        self.abandoned = False
        self._chunks, self._places, self._taking = iter(chunks), itertools.count(), threading.Lock()
        self._shares = [_Share() for _ in range(width)]
        for share in self._shares:
            threading.Thread(target=self._work, args=(share,), daemon=True).start()

    def _take(self, share: _Share) -> tuple[Iterable[Any], int] | None:
        with self._taking:
            if self.faults or self.abandoned:
                return None
            if not share:
                share.extend(zip(next(self._chunks, ()), self._places, strict=False))
            if not share:
                most = max(self._shares, key=len)
                share.extendleft([most.pop() for _ in range((len(most) + 1) // 2)])
            return share.popleft() if share else None

    def _work(self, share: _Share) -> None:
        try:
            while taken := self._take(share):
                stream, place = taken
                try:
                    for item in itertools.takewhile(lambda _: not self.abandoned, stream):
                        self.arrivals.put((place, item))
                finally:
                    self.arrivals.put((place, _END))
        except BaseException as error:
            self.faults.append(error)
        finally:
            self.arrivals.put((None, None))
