"""Takes one case of a run from its plan to a result for each of its variants."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Generator, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import cast

from kconsole._base.errors import KconsoleError, NoAdapter, Notice
from kconsole._load.cases.metrics import work
from kconsole._load.tunables import values_of
from kconsole._model.case import Case, Work
from kconsole._model.events import Event, Finished, Planned, Sampled
from kconsole._model.options import RunOptions
from kconsole._model.plan import Choice
from kconsole._model.results import Result, Status, blank_result, set_against
from kconsole._run.reuse import LastRun, plans_of
from kconsole._run.sanitizing import Sanitizing
from kconsole._run.supervisor import Supervisor
from kconsole._worker import requests
from kconsole._worker.requests import PlanCase


@dataclass(frozen=True)
class RunState:
    """What the variants of one case have in common."""

    device: Supervisor
    sanitizing: Sanitizing
    stopped: Callable[[], bool]
    alone: Callable[[], AbstractContextManager[None]] | None = None
    """Where other jobs work on the device, this keeps them off it."""


def unplanned(case: Case, error: KconsoleError) -> tuple[Planned, Finished]:
    """The events of a case of which no variant got to run."""
    result = replace(blank_result(case), status="error", reason=str(error), cause=error.cause)
    return Planned(case.id, {}, (), (), str(error)), Finished(result)


class CaseRunner:
    """It lasts as long as its engine, and remembers what a case's run teaches about the next."""

    def __init__(self) -> None:
        self._case: Case | None = None
        self._serial = 0
        self._last_runs: dict[str, LastRun] = {}

    def forget_results(self) -> None:
        self._last_runs = {}

    def serial_of(self, case: Case) -> int:
        self._case, self._serial = case, self._serial + (case is not self._case)
        return self._serial

    def run(self, planning: PlanCase, run: RunState) -> Iterator[Event]:
        case, options, stopped = planning.case, planning.options, run.stopped
        try:
            run.device.import_op(case.op, options.timeout, stopped)
            planned = run.device.ask(planning, options.timeout, stopped=stopped)
            moved = work(case, values_of(planned.tunables)) if planned.chosen else Work(0)
        except NoAdapter:
            raise
        except KconsoleError as error:
            yield from () if stopped() else unplanned(case, error)
            return
        if planned.stale:
            stale = f"{case.id}: the saved tuning is stale, as the kernel has changed, and was ignored."
            yield Notice("info", stale, "`kconsole tune` replaces it.")
        yield planned
        blank = replace(blank_result(case), tunables=values_of(planned.tunables))
        choices, first = {choice.variant: choice for choice in planned.choices}, None
        for name, choice in choices.items():
            if choice.verdict == "error" and name not in planned.chosen:
                yield Notice("plugin", f"{case.op}: variant {name} is broken: {choice.reason}")
        if (last := self._last_runs.pop(case.id, None)) and last.serves(case, options, planned):
            first = last.result
            yield Finished(first)
        for name in (name for name in (planned.beside if first else planned.chosen) if not stopped()):
            own = replace(
                blank, variant=name, tuned=name in planned.tuned, bytes=moved.bytes, flops=moved.flops
            )
            result = yield from self._judge(planning, choices[name], own, run)
            first = first or result
            if not stopped() or result.status != "error":
                yield Finished(set_against(result, first) if name in planned.beside else result)
        if first and planned.beside:
            self._last_runs[case.id] = LastRun(case, options, plans_of(planned), first)
        if not planned.chosen:
            yield Finished(replace(blank, reason=planned.skip))

    def _judge(
        self, planning: PlanCase, choice: Choice, blank: Result, run: RunState
    ) -> Generator[Sampled | Notice, None, Result]:
        """Beside other jobs it is checked first, and then timed alone.

        They may cost it its time, its memory or its device, so such a verdict is reached again alone.
        """
        case, options, alone = planning.case, planning.options, choice.plan and run.alone
        checking = replace(options, sampling=None) if alone else options
        result = yield from self._measure(case, choice, blank, checking, run)
        timed = options.sampling and not (case.is_probe or planning.adapter.simulated)
        lost = result.status == "skip" or result.cause in ("timeout", "crash")
        if alone and (lost or (timed and result.status == "pass")):
            with alone():
                result = yield from self._measure(case, choice, blank, options, run)
        amended = run.sanitizing.amend(case, self.serial_of(case), choice.plan, result)
        if alone and amended.status == "error" != result.status:
            with alone():
                return run.sanitizing.amend(case, self.serial_of(case), choice.plan, result)
        return amended

    def _measure(
        self, case: Case, choice: Choice, blank: Result, options: RunOptions, run: RunState
    ) -> Generator[Sampled | Notice, None, Result]:
        if choice.plan is None:
            status: Status = "skip" if choice.verdict == "wrong" else "error"
            return replace(blank, status=status, reason=choice.reason, cause=choice.cause)
        request = requests.Measure(case, self.serial_of(case), choice.plan, blank, options)
        try:
            # The last variant may have cost the worker.
            run.device.import_op(case.op, options.timeout, run.stopped)
            stream = run.device.stream(request, options.timeout, whole=True, stopped=run.stopped)
            with contextlib.closing(stream) as samples:
                while True:
                    if isinstance(progress := cast(float | Notice, next(samples)), Notice):
                        yield progress
                    else:
                        yield Sampled(case.id, choice.variant, progress, blank.bytes or 0, blank.flops)
        except StopIteration as end:
            return cast(Result, end.value)
        except NoAdapter:
            raise
        except KconsoleError as error:
            return replace(blank, status="error", reason=str(error), cause=error.cause)
