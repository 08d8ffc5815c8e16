"""Runs cases on a pool. The events are the same, and in the same order, whatever its width."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby
from typing import TYPE_CHECKING, TypeAlias

from kconsole._base.errors import InputError, KconsoleError, NoAdapter, WorkerLost
from kconsole._load.tunings import Tuning, Tunings
from kconsole._model.case import Case
from kconsole._model.events import Event, Finished, RunEnded, RunStarted
from kconsole._model.options import RunOptions
from kconsole._model.results import Result
from kconsole._run.case_runner import unplanned
from kconsole._run.concurrency import work_stealing
from kconsole._run.pool import Pool, Task
from kconsole._run.sanitizing import Coverage

if TYPE_CHECKING:
    from kconsole._run.engine import Engine

Amend: TypeAlias = Callable[[Case, Iterator[Event]], Iterable[Event]]


def run_cases(
    pool: Pool, cases: Sequence[Case], options: RunOptions, amend: Amend = lambda case, events: events
) -> Iterator[Event]:
    """Ends with `RunEnded`, whatever happens. `amend` gets each case's events, on the thread that runs it."""
    stops, coverage, tunings = pool.stops, dict[Case, Coverage](), Tunings({})

    def stopped() -> bool:
        return pool.stops != stops

    def events_of(case: Case) -> Iterator[Event]:
        work = partial(_run_case, case, options, tunings.lookup_all(adapter, case))
        try:
            for event in () if stopped() else pool.perform(Task(work, case, options.dump)):
                if isinstance(event, Coverage):
                    coverage[case] = event
                else:
                    yield event
        except NoAdapter:
            raise
        except KconsoleError as error:
            yield from () if stopped() else unplanned(case, error)

    def amended(case: Case) -> Iterator[Event]:
        yield from () if stopped() else amend(case, events_of(case))

    try:
        yield RunStarted(adapter := pool.adapter(), len(cases))
        yield from (notice for layer in options.overrides for notice in layer.notices)
        try:
            tunings = Tunings.load(options.tuning) if options.tuning else tunings
        except InputError as error:
            yield replace(error.notice, kind="warning")
        chunks = (list(map(amended, chunk)) for chunk in _chunks(cases))
        yield from work_stealing(chunks, min(pool.width, len(cases)), pool.stop)
        if not stopped():
            yield from Coverage.joined(coverage[case] for case in cases if case in coverage).notices()
    except (NoAdapter, WorkerLost) as error:
        if not stopped():
            yield error.notice
    yield RunEnded(stopped=stopped())


def _chunks(cases: Sequence[Case]) -> Iterator[Sequence[Case]]:
    """An op's probe goes to one job, as each job compiles for itself the shaders that its cases share."""
    for (_, is_probe), group in groupby(cases, lambda case: (case.op, case.is_probe)):
        chunk = list(group)
        yield from [chunk] if is_probe else ([case] for case in chunk)


def results_of(pool: Pool, cases: Iterable[Case], options: RunOptions) -> list[Result]:
    """The results of `run_cases`. Raises `NoAdapter`."""
    pool.adapter()
    return [event.result for event in run_cases(pool, tuple(cases), options) if isinstance(event, Finished)]


def _run_case(
    case: Case, options: RunOptions, tunings: tuple[Tuning, ...], engine: Engine
) -> Iterator[Event | Coverage]:
    return engine.run_case(case, options, tunings)
