"""One case, and all that has happened to it since the console opened."""

from __future__ import annotations

import statistics
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Literal

from kconsole._features.tune.events import Ranking, Tuned
from kconsole._model.case import Case
from kconsole._model.events import Planned, Sampled
from kconsole._model.plan import Plan
from kconsole._model.results import Result, Status, Timing, noise
from kconsole._report.figures import signature

SEVERITY: Mapping[Status | None, int] = {"fail": 0, "error": 1, "skip": 2, "pass": 3, None: 4}
KEPT_SAMPLES = 400
KEPT_ATTEMPTS = 100


@dataclass(frozen=True)
class Attempt:
    """A finished run of a case. It has several results under `--variant all`."""

    number: int
    at: datetime
    device: str
    results: tuple[Result, ...]
    compiled: Mapping[str, Plan]
    """By variant, the plans that the results' diagnostics point into."""

    @property
    def result(self) -> Result:
        """The one that speaks for the case: the first of the worst."""
        return min(self.results, key=lambda result: SEVERITY[result.status])


@dataclass
class VariantRace:
    """Every legal variant of a case, checked and timed."""

    results: dict[str, Result] = field(default_factory=dict)
    interleaved: bool = False
    """Whether the times are those of the last stage, in which the variants take turns."""


@dataclass(eq=False, slots=True)
class Row:
    case: Case
    signature: str
    size: int
    words: str
    """What the filter searches, in lower case."""
    phase: Literal["idle", "queued", "running"] = "idle"
    result: Result | None = None
    """The last attempt's, unless that was on another device."""
    attempts: tuple[Attempt, ...] = ()
    stream: tuple[Sampled, ...] = ()
    """The samples of the run in progress, or of the continuous measurement that ran last."""
    race: VariantRace | None = None
    search: Ranking | Tuned | None = None
    version: int = 0
    """Rises with each change, so that a drawn row can be kept until then."""

    @property
    def status(self) -> Status | None:
        return self.result.status if self.result else None

    @property
    def failing(self) -> bool:
        return self.status in ("fail", "error")

    @property
    def before(self) -> Result | None:
        """The result before the present one."""
        return self.attempts[-2].result if self.result and len(self.attempts) > 1 else None

    @property
    def reading(self) -> Result | None:
        """The figures to show: those of the samples so far, else the result's."""
        if not self.stream:
            return self.result
        last, case = self.stream[-1], self.case
        samples = tuple(sample.time_us for sample in self.stream)
        timing = Timing(
            median_us=statistics.median(samples),
            noise=noise(samples),
            samples_us=samples,
            batch=0,
            copies=0,
            clock="timestamp",
        )
        known = self.result or Result(
            id=case.id, op=case.op, name=case.name, preset=case.preset, status="pass"
        )
        return replace(known, variant=last.variant, timing=timing, bytes=last.bytes, flops=last.flops)

    def sample(self, event: Sampled) -> None:
        kept = self.stream if self.stream and self.stream[-1].variant == event.variant else ()
        self.stream = (*kept[1 - KEPT_SAMPLES :], event)
        self.version += 1

    def finish(self, result: Result, planned: Planned | None, device: str, *, joins: bool) -> None:
        """Record a result. One that `joins` the last attempt takes the place of its variant's there."""
        compiled = {
            choice.variant: choice.plan
            for choice in (planned.choices if planned and result.diagnostics else ())
            if choice.plan and choice.variant == result.variant
        }
        earlier, number = self.attempts, self.attempts[-1].number + 1 if self.attempts else 1
        results = {result.variant: result}
        if joins and earlier:
            earlier, last = earlier[:-1], earlier[-1]
            number, compiled = last.number, {**last.compiled, **compiled}
            results = {other.variant: other for other in last.results} | results
        attempt = Attempt(number, datetime.now(), device, tuple(results.values()), compiled)
        self.attempts, self.result = (*earlier[1 - KEPT_ATTEMPTS :], attempt), attempt.result
        self.version += 1


def row_of(case: Case) -> Row:
    ports = case.tensors
    shape = signature(case)
    words = " ".join((case.id, shape, *{port.dtype for port in ports}))
    return Row(case, shape, max((port.size for port in ports), default=0), words.casefold())
