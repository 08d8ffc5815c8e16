"""Tunes cases within one budget, and saves the winners."""

from __future__ import annotations

import contextlib
import math
import threading
import time
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from kconsole._base.errors import InputError, KconsoleError, Notice, PluginError, WorkerLost
from kconsole._base.text import duration
from kconsole._features.model.profile import summed, total_us
from kconsole._features.session import Session
from kconsole._features.tune.budget import SECONDS_A_CASE, share_of_next
from kconsole._features.tune.events import Tuned, TuneEvent
from kconsole._features.tune.one_case import TuneCase
from kconsole._load.tunings import Key, Tunings, key_of, record
from kconsole._model.case import Case
from kconsole._model.events import RunEnded, RunStarted
from kconsole._model.options import RunOptions, Sampling
from kconsole._run.concurrency import concurrently
from kconsole._run.engine import Engine
from kconsole._run.pool import Pool, Task, answer
from kconsole._run.running import results_of

_GLANCE = Sampling(seconds=0.05, min_samples=3, in_detail=False)
"""Enough to rank the cases of a model."""


def tune_on_each(
    session: Session, cases: Sequence[Case], options: RunOptions, budget_s: float | None
) -> Iterator[tuple[str, TuneEvent]]:
    """Each device has the whole budget. Those of one computer take turns, as they may be one GPU."""
    pools = session.devices.pools()
    turns = {host: threading.Lock() for pool in pools.values() for host in pool.hosts}
    stops = {device: pool.stops for device, pool in pools.items()}

    def in_turn(device: str) -> Iterator[TuneEvent]:
        pool = pools[device]
        with contextlib.ExitStack() as stack:
            for host in sorted(pool.hosts):
                stack.enter_context(turns[host])
            if pool.stops == stops[device]:
                yield from tune(pool, session.cases_on(device, cases), options, budget_s)

    return session.on_each(in_turn)


def tune(
    pool: Pool, cases: Sequence[Case], options: RunOptions, budget_s: float | None = None
) -> Iterator[TuneEvent]:
    """One `Tuned` for each case, then `RunEnded`. Each winner goes to `options.tuning` at once.

    `options.variant` and the overrides narrow the search. `pool.stop()` ends it. Where an op has kernel
    files, each is tuned by itself in its place, with a `Tuned` of its own. The cases of a model are timed
    first, and take their turns and their budgets by their shares of the sum. Each GPU searches one case.
    """
    stops = pool.stops
    said: set[Notice] = set()
    try:
        _saved(options)  # A file that cannot take the winners is refused before any time is spent.
        if pool.adapter().simulated:
            raise InputError("the simulator times nothing, so it cannot tune.", "Choose another --adapter.")
        yield RunStarted(pool.adapter(), len(cases))
        kernels = answer(pool, partial(_kernels_of, {case.op for case in cases}))
        totals: dict[str, float] = {}
        if len(cases) > 1 and all(case.nodes for case in cases):
            yield Notice("info", f"timing the model's {len(cases):,} cases, to share the budget among them.")
            totals = _totals(pool, cases, options)
            cases = sorted(cases, key=lambda case: -totals[case.id])
        searches = [(case, kernel) for case in cases for kernel in _subjects(kernels[case.op], options)]
        weights = [totals.get(case.id, 1.0) for case, _ in searches]
        tuned, gpus = dict(totals), min(pool.gpus, len(searches)) or 1
        budget_s = SECONDS_A_CASE * math.ceil(len(searches) / gpus) if budget_s is None else budget_s
        run_ends = time.monotonic() + budget_s

        def search(index: int) -> Iterator[TuneEvent]:
            (case, kernel), left = searches[index], run_ends - time.monotonic()
            for event in _search(
                pool, case, options, kernel, left, share_of_next(left, weights[index:], gpus)
            ):
                if (
                    isinstance(event, Tuned)
                    and event.speedup
                    and totals
                    and kernel in (None, options.variant)
                ):
                    tuned[case.id] = totals[case.id] / event.speedup
                yield event

        streams = (search(index) for index in range(len(searches)) if pool.stops == stops)
        for event in concurrently(streams, gpus, pool.stop):
            if not isinstance(event, Notice):
                yield event
            elif event not in said:
                said.add(event)
                yield event
        if before := sum(totals.values()):
            after = sum(tuned.values())
            change = f"{duration(before)} to {duration(after)} ({after / before - 1:+z.1%})"
            yield Notice("info", f"the winners take the sum of the model's kernels from {change}.")
    except KconsoleError as error:
        if pool.stops == stops:
            yield error.notice
    yield RunEnded(stopped=pool.stops != stops)


def _totals(pool: Pool, cases: Sequence[Case], options: RunOptions) -> dict[str, float]:
    """The microseconds of all the nodes of each case, as it runs untuned."""
    plain = RunOptions(sampling=_GLANCE, cache=options.cache, timeout=options.timeout)
    chosen = summed(results_of(pool, cases, plain))
    return {case.id: total_us(chosen[case.id]) if case.id in chosen else 0.0 for case in cases}


def _kernels_of(ops: Collection[str], engine: Engine) -> dict[str, tuple[str, ...]]:
    return {op: tuple(engine.op(op).kernels) if engine.sources.kernels else () for op in ops}


def _subjects(kernels: Sequence[str], options: RunOptions) -> Sequence[str | None]:
    """The kernel file of each search of a case. None is for the op's own variants. `all` asks for both."""
    if options.variant == "all":
        return [None, *kernels]
    if options.variant:
        return [options.variant if options.variant in kernels else None]
    return kernels or [None]


def _saved(options: RunOptions) -> Tunings:
    return Tunings.load(options.tuning) if options.tuning else Tunings({})


def _search(
    pool: Pool, case: Case, options: RunOptions, kernel: str | None, left: float, share: float
) -> Iterator[TuneEvent]:
    """A fault of the case's plugin, or the loss of its machine, costs that case alone."""
    if left <= 0:
        yield Tuned(case.id, "out of time", "The budget was spent before its turn.")
        return
    stops, key = pool.stops, key_of(pool.adapter(), case, kernel)
    own = replace(options, variant=kernel or options.variant, tuning=None)
    work = TuneCase(case, own, kernel, _saved(options).entries.get(key), left, share)
    try:
        for event in pool.perform(Task(work, case, alone=True)):
            yield _recorded(event, options.tuning, key) if isinstance(event, Tuned) else event
    except (PluginError, WorkerLost) as error:
        if pool.stops != stops:
            raise
        yield Notice("plugin", f"{case.id} cannot be tuned. {error}")


def _recorded(tuned: Tuned, path: Path | None, key: Key) -> Tuned:
    if tuned.tuning and path:
        record(path, key, tuned.tuning)
        return replace(tuned, outcome="saved")
    if tuned.tuning:
        return replace(tuned, message=f"{tuned.message} Not saved, as there is no tuning file.")
    if tuned.outcome == "default" and path and record(path, key, None):
        return replace(tuned, message=f"{tuned.message} Its earlier tuning was removed.")
    return tuned
