"""Times a program: batches of runs on rotated buffers, until the median is stable."""

from __future__ import annotations

import math
import statistics
import time
from collections.abc import Callable, Sequence

from kconsole._model.options import Cache, Sampling
from kconsole._model.plan import Plan
from kconsole._model.results import Timing, noise
from kconsole._worker.device.interface import MAX_STAMPED, BatchTime, Program
from kconsole._worker.timing.clock import Clock
from kconsole._worker.timing.rotation import set_count

_WALL_SPAN_US = 20_000.0
"""Long enough to hide the cost of a submission."""
_SHORTEST_RUN_US = 4.0
"""Caps a batch: quicker runs than this make do with a shorter span."""
_STABLE = 0.002
"""The standard error at which sampling ends, as a fraction of the median."""
_FEW_SAMPLES = 5
_BAD_STAMPS = 3
_STEP_BATCHES = 3
_SLOW_RUN_US = 20_000.0
"""A run that takes longer has its steps timed once."""


def apportion(total: float, stamped: Sequence[float]) -> list[float]:
    """The steps' times, given that of a whole run and those that timestamps around each step showed.

    A pair of timestamps adds the same to each step, about 4 us on an H200. Where noise leaves a difference
    that this cannot explain, the steps get the total in proportion.
    """
    added = (sum(stamped) - total) / len(stamped)
    if 0 <= added < min(stamped):
        return [took - added for took in stamped]
    return [took * total / sum(stamped) for took in stamped]


class Timer:
    """Making one replicates the buffers, warms up, and sizes the batch."""

    def __init__(
        self,
        clock: Clock,
        program: Program,
        plan: Plan,
        cache: Cache,
        *,
        prepare: bool = False,
        restores: bool = False,
        rivals: int = 1,
    ) -> None:
        """It times the runs, or with `prepare` the preparation.

        `restores` is for a program that must not run on what it wrote in place. Its inputs are put back
        before each batch, which then uses each set of buffers once at most. `rivals` counts the programs
        that are timed in turns.
        """
        backend = clock.backend
        self._copies = set_count(plan, backend.adapter, cache, rivals)
        self._program, self._clock, self._prepare, self._restores = program, clock, prepare, restores
        self._steps = sum(step.prepare == prepare for step in plan.steps)
        self._span_us = backend.min_span_us
        self._runs = 0
        self._wall = False
        self._samples: list[float] = []
        program.replicate(self._copies)
        if restores:
            program.keep([buffer.name for buffer in plan.buffers if buffer.output])
        clock.warm_up()
        self._batch = self._size_batch()

    @property
    def last_copy(self) -> int:
        """The set of buffers that the last run wrote."""
        return (self._runs - 1) % self._copies

    def _time(self, runs: int) -> BatchTime:
        self._begin(runs)
        return self._program.time(runs, self._prepare)

    def _begin(self, runs: int) -> None:
        self._runs += runs
        if self._restores:
            self._program.restore()

    def _size_batch(self) -> int:
        target = max(self._span_us, _WALL_SPAN_US) if self._wall else self._span_us
        most = math.ceil(target / _SHORTEST_RUN_US)
        if self._restores:  # One set is for the run that leads a batch.
            most = min(most, max(self._copies - 1, 1))
        batch = 1
        while True:
            span = self._time(batch)
            took = span.wall_us if self._wall else span.stamped_us
            if took is None:  # A coarse clock reads a short span as 0, and a broken one any span.
                took = span.wall_us if span.wall_us > 4 * target else min(span.wall_us, target / 4)
            if took >= target * 0.8 or batch == most:
                return batch
            batch = min(math.ceil(batch * target / took), most)

    def sample(self) -> float:
        """Time one more batch. Bad timestamps are dropped; a few in a row start it all again by the wall."""
        self._clock.warm_up()
        for _ in range(0 if self._wall else _BAD_STAMPS):
            if took := self._time(self._batch).stamped_us:
                break
        else:
            if not self._wall:
                self._wall, self._samples = True, []
                self._batch = self._size_batch()
            took = self._time(self._batch).wall_us
        self._samples.append(took / self._batch)
        return self._samples[-1]

    def measure(
        self,
        sampling: Sampling,
        on_sample: Callable[[float], None] = lambda _: None,
        beside: Timer | None = None,
    ) -> Timing:
        """`beside` takes a sample after each of these, so that both meet the machine in the same state."""
        start = time.monotonic()
        while True:
            on_sample(self.sample())
            if beside:
                paused = time.monotonic()
                beside.sample()
                start += time.monotonic() - paused
            count, spent = len(self._samples), time.monotonic() - start
            stable = count >= sampling.min_samples and noise(self._samples) < _STABLE * math.sqrt(count)
            enough = count >= min(_FEW_SAMPLES, sampling.min_samples) or spent > max(20 * sampling.seconds, 5)
            if stable or count >= sampling.max_samples or (enough and spent > sampling.seconds):
                return self.timing()

    def step_times(self) -> list[float | None]:
        """Each step's part of the median, from a few more batches with timestamps around every dispatch."""
        steps, median = self._steps, statistics.median(self._samples)
        if steps == 1:
            return [median]
        runs = min(self._batch, MAX_STAMPED // steps)
        batches: list[list[float]] = []
        for _ in range(0 if self._wall or not runs else 1 if median > _SLOW_RUN_US else _STEP_BATCHES):
            self._clock.warm_up()
            self._begin(runs)
            spans = self._program.time_steps(runs, self._prepare)
            # A browser rounds each span, mostly to 0, so only their mean says anything.
            if spans and min(spans) >= 0 and sum(spans) > 0:
                batches.append([statistics.fmean(spans[step::steps]) for step in range(steps)])
        if not batches:
            return [None] * steps
        return [*apportion(median, [statistics.median(times) for times in zip(*batches, strict=True)])]

    def timing(self) -> Timing:
        return Timing(
            median_us=statistics.median(self._samples),
            noise=noise(self._samples),
            samples_us=tuple(self._samples),
            batch=self._batch,
            copies=self._copies,
            clock="wall" if self._wall else "timestamp",
        )
