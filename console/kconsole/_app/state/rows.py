"""One case, and all that has happened to it since the console opened."""

from __future__ import annotations

import statistics
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Literal

from kconsole._app.state.following import Following
from kconsole._app.state.simulations import Simulation
from kconsole._features.matrix import rows_of_case
from kconsole._features.tune.events import Ranking, Tuned
from kconsole._model.case import Case
from kconsole._model.events import Sampled
from kconsole._model.given import GivenCase
from kconsole._model.plan import Plan
from kconsole._model.results import Result, Status, Timing, noise, set_against
from kconsole._model.trace import Costs, Trace
from kconsole._report.figures import signature

SEVERITY: Mapping[Status | None, int] = {"fail": 0, "error": 1, "skip": 2, "pass": 3, None: 4}
KEPT_SAMPLES = 400
KEPT_ATTEMPTS = 100


@dataclass(frozen=True)
class Attempt:
    """A finished run of a case, with a result for each variant that took part."""

    number: int
    at: datetime
    device: str
    results: Mapping[str | None, Result]


@dataclass
class VariantRace:
    """Every legal variant of a case is checked and timed, and those that pass then take turns."""

    turns: dict[str, Timing] = field(default_factory=dict)


@dataclass(eq=False, slots=True)
class Row:
    case: Case
    signature: str
    size: int
    words: str
    """What the filter searches, in lower case."""
    given: GivenCase | None = None
    """What the editor made it from."""
    every_variant: bool = False
    """Whether each legal variant runs, as for the lines of a sweep."""
    phase: Literal["idle", "queued", "running"] = "idle"
    results: dict[str | None, Result] = field(default_factory=dict)
    """The latest of each variant on this device."""
    result: Result | None = None
    """The one of those that speaks for the case."""
    choice: str | None = None
    """The selector's, which the other variants are measured against."""
    compiled: Mapping[str | None, Plan] = field(default_factory=dict)
    """By variant, the plans that the results' diagnostics and findings point into."""
    attempts: tuple[Attempt, ...] = ()
    stream: tuple[Sampled, ...] = ()
    """The samples of the run in progress, or of the continuous measurement that ran last."""
    race: VariantRace | None = None
    search: Ranking | Tuned | None = None
    unclean: frozenset[str | None] = frozenset()
    """The variants in which the sanitizer found a fault. Each run sanitises them until it finds none."""
    trace: Simulation[Trace] | None = None
    costs: Simulation[Costs] | None = None
    device: str = ""
    peers: tuple[Row, ...] = ()
    """Where there are several devices, the case's row on each. This is one of them."""
    disagrees: bool = False
    """Whether their verdicts differ."""
    version: int = 0
    """Rises with each change, so that a drawn row can be kept until then."""

    @property
    def everywhere(self) -> tuple[Row, ...]:
        return self.peers or (self,)

    @property
    def fails_anywhere(self) -> bool:
        return any(row.failing for row in self.everywhere)

    def take_case(self, other: Row) -> None:
        self.case, self.signature = other.case, other.signature
        self.size, self.words = other.size, other.words

    def spread(self, devices: Collection[str], own: str) -> None:
        """Be the row on the device `own`, with a peer of the same case on each other one."""
        known, self.device = {peer.device: peer for peer in self.peers} | {own: self}, own
        peers = tuple(known.get(name) or Row(self.case, "", 0, "", device=name) for name in devices)
        for peer in peers:
            peer.take_case(self)
            peer.peers = peers if len(peers) > 1 else ()

    def compare_peers(self) -> None:
        rows = rows_of_case([list(peer.results.values()) for peer in self.peers])
        disagrees = any(row.disagrees for row in rows)
        for peer in self.peers:
            peer.disagrees = disagrees

    @property
    def status(self) -> Status | None:
        return self.result.status if self.result else None

    @property
    def failing(self) -> bool:
        return self.status in ("fail", "error")

    @property
    def before(self) -> Result | None:
        """The result before the present one."""
        earlier = self.history(self.result.variant)[:-1] if self.result and len(self.attempts) > 1 else ()
        return earlier[-1][1] if earlier else None

    def history(self, variant: str | None) -> list[tuple[Attempt, Result]]:
        """The runs of a variant, and of those that the selector once chose in its place."""
        found = []
        for attempt in self.attempts:
            first, *beside = attempt.results
            if variant in attempt.results:
                found.append((attempt, attempt.results[variant]))
            elif first not in self.results and (variant == self.choice or not beside):
                found.append((attempt, attempt.results[first]))
        return found

    def speedup(self, result: Result) -> float | None:
        """How many times as fast as the selector's choice another variant is."""
        chosen = self.results.get(self.choice) if self.choice != result.variant else None
        return set_against(result, chosen).speedup if chosen else None

    def reading(self, variant: str | None) -> Result | None:
        """The figures to show: those of the samples so far, else the variant's result."""
        if not self.stream or (self.phase != "running" and self.stream[-1].variant != variant):
            return self.results.get(variant)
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
        known = self.results.get(last.variant) or Result(
            id=case.id, op=case.op, name=case.name, preset=case.preset, status="pass"
        )
        return replace(known, variant=last.variant, timing=timing, bytes=last.bytes, flops=last.flops)

    def sample(self, event: Sampled) -> None:
        kept = self.stream if self.stream and self.stream[-1].variant == event.variant else ()
        self.stream = (*kept[1 - KEPT_SAMPLES :], event)
        self.version += 1

    def finish(self, result: Result, plan: Plan | None, device: str, *, joins: bool) -> None:
        """Record a result. One that `joins` the last attempt takes the place of its variant's there."""
        earlier, number = self.attempts, self.attempts[-1].number + 1 if self.attempts else 1
        results = {result.variant: result}
        self.results |= results
        if plan and (result.diagnostics or result.findings):
            self.compiled = {**self.compiled, result.variant: plan}
        if result.findings:
            self.unclean |= {result.variant}
        elif result.lanes:
            self.unclean -= {result.variant}
        if joins and earlier:
            earlier, number, results = earlier[:-1], earlier[-1].number, {**earlier[-1].results, **results}
        self.attempts = (*earlier[1 - KEPT_ATTEMPTS :], Attempt(number, datetime.now(), device, results))

    def keep_only(self, variants: Collection[str]) -> None:
        self.results = {variant: result for variant, result in self.results.items() if variant in variants}

    def follow(self, following: Following) -> None:
        self.result = following.foremost(self.results.values(), self.choice) if self.results else None
        self.version += 1

    def forget(self) -> None:
        """Its verdicts remain only in its history."""
        self.results, self.result, self.stream, self.race, self.search = {}, None, (), None, None
        self.trace = self.costs = None
        self.disagrees = False


def row_of(case: Case) -> Row:
    ports = case.tensors
    shape = signature(case)
    words = " ".join((case.id, shape, *{port.dtype for port in ports}))
    return Row(case, shape, max((port.size for port in ports), default=0), words.casefold())
