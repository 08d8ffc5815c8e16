"""The search of one case: check and time each candidate, race the best, and confirm the winner."""

from __future__ import annotations

import dataclasses
import math
import time
from collections.abc import Generator, Iterator, Mapping, Sequence
from typing import Any, Literal

from kconsole._base.errors import NoAdapter, Notice, WorkerLost
from kconsole._features.tune.budget import Budget
from kconsole._features.tune.events import Ranking, Standing
from kconsole._features.tune.space import Frontier
from kconsole._model.case import Case
from kconsole._model.events import Finished
from kconsole._model.options import Overrides, RunOptions, Sampling
from kconsole._model.plan import Choice, Plan
from kconsole._model.results import Result, Timing
from kconsole._run.engine import Engine

GLANCE = Sampling(seconds=0.05, min_samples=3, max_samples=5, in_detail=False)
"""Enough to tell a slow candidate from a contender."""
CONTENDING = 1.25
"""A candidate this many times slower than the leader is dropped."""
FIELD, FIELD_BYTES = 6, 1 << 30
"""The most candidates in a race, and the most that their tensors may take together."""
HEAT_ROUNDS, FINAL_ROUNDS = 7, 15
LEAST_GAIN = 0.02
"""Where buffers happen to lie moves a time by this much, which no samples of one race show."""

# How far a point without a time of its own sets its neighbours back.
_REPEATED, _ILLEGAL, _WRONG, _LOST = 1.1, 1.3, 2.0, 100.0


class Stopped(Exception):
    """The engine was stopped."""


@dataclasses.dataclass(frozen=True)
class Duel:
    """One race of a candidate against the default."""

    winner: Timing
    default: Timing

    @property
    def speedup(self) -> float:
        return self.default.median_us / self.winner.median_us

    @property
    def noise(self) -> float:
        return max(math.hypot(self.winner.noise, self.default.noise), LEAST_GAIN)

    @property
    def won(self) -> bool:
        return self.speedup > 1 + self.noise


class Contest:
    """Candidates are known by their plan's digest, so that those with one plan run once."""

    def __init__(self, engine: Engine, case: Case, options: RunOptions, budget: Budget, stops: int) -> None:
        self.engine, self.case, self.options, self.budget = engine, case, options, budget
        self.standings: dict[str, Standing] = {}
        """The first is the default."""
        self.plans: dict[str, Plan] = {}
        self._stops = stops
        self._trials: list[float] = []

    @property
    def default(self) -> str:
        return next(iter(self.standings))

    def ranked(self) -> list[str]:
        def rank(key: str) -> tuple[bool, float]:
            return self.standings[key].state != "contender", self.standings[key].time_us or math.inf

        return sorted(self.standings, key=rank)

    def ranking(self, stage: Literal["searching", "racing", "confirming"] = "searching") -> Ranking:
        return Ranking(self.case.id, tuple(self.standings[key] for key in self.ranked()), stage)

    def ask(self, variant: str, tunables: Mapping[str, Any]) -> Choice | None:
        self._heed_stop()
        try:
            return self.engine.ask_variant(self.case, variant, tunables, self._patience())
        finally:
            self._heed_stop()

    def _patience(self) -> float:
        first = self._trials[0] if self._trials else None
        return round(self.budget.patience(self.options.timeout, first), 1) or self.options.timeout

    def enter(self, variant: str, tunables: Mapping[str, Any]) -> tuple[Standing | None, bool]:
        """Check and time a candidate. Gives its standing (None if it is not legal), and whether it is new."""
        choice = self.ask(variant, tunables)
        if choice is None or choice.verdict == "wrong":
            return None, False
        key = choice.plan.digest() if choice.plan else f"{variant}: {choice.reason}"
        if key in self.standings:
            return self.standings[key], False
        base = self.standings[self.default].tunables if self.standings else tunables
        changed = [f"{name}={value}" for name, value in tunables.items() if value != base[name]]
        self.standings[key] = Standing(
            variant=variant,
            tunables=tunables,
            label=" ".join([variant, *changed]),
            state="error",
            reason=choice.reason,
            default=not self.standings,
        )
        if choice.plan:
            self.plans[key] = choice.plan
            self.check(key, GLANCE)
            self._drop_slower_than(CONTENDING)
        return self.standings[key], True

    def explore(self, frontier: Frontier) -> Iterator[Ranking]:
        """Enter the points of a space while the budget lasts."""
        unknown = self.standings[self.default].time_us or 1.0
        while not frontier.exhausted and self.budget.allows_trial(self._trials or [0.0]):
            point, inherited = frontier.take()
            standing, new = self.enter(point.variant, frontier.tunables(point))
            inherited = inherited or unknown
            if standing is None:
                cost = inherited * _ILLEGAL
            elif standing.time_us is None:
                cost = inherited * (_WRONG if standing.state == "wrong" else _LOST)
            elif new or standing.tunables == frontier.tunables(point):
                cost = standing.time_us
            else:
                cost = max(inherited, standing.time_us) * _REPEATED
            frontier.rate(point, cost)
            if new:
                yield self.ranking()

    def heats(self) -> Iterator[Ranking]:
        """Race the contenders in turns, and drop the slower half each time, until one is left."""
        nbytes = max(sum(buffer.nbytes for buffer in plan.buffers) for plan in self.plans.values())
        field = self._keep(max(min(FIELD, FIELD_BYTES // nbytes), 2))
        while len(field) > 1 and not self.budget.overrun:
            yield self.ranking("racing")
            try:
                timings = self._race(field, HEAT_ROUNDS)
            except WorkerLost:
                break  # The finals meet the candidates one at a time, and so find which was at fault.
            for key, timing in zip(field, timings, strict=True):
                self._update(key, time_us=timing.median_us)
            field = self._keep(len(field) // 2)

    def finals(self) -> Generator[Ranking, None, tuple[str, Duel] | None]:
        """The leader and its weaker showing against the default. None where the default leads.

        The samples that made it the leader were picked for being low, so they are taken again.
        """
        for key in self.ranked():
            if key == self.default or self.standings[key].time_us is None:
                break
            yield self.ranking("confirming")
            try:
                duel = Duel(*self._race([key, self.default], FINAL_ROUNDS))
                if duel.won:  # Again on new buffers, and with the places swapped.
                    again = Duel(*reversed(self._race([self.default, key], FINAL_ROUNDS)))
                    duel = min(duel, again, key=lambda duel: (duel.won, duel.speedup))
            except WorkerLost as error:
                self._update(key, state="error", time_us=None, reason=f"in a race: {error}")
            else:
                if not duel.won or self.check(key, self.options.sampling or Sampling()):
                    self._update(key, time_us=duel.winner.median_us)
                    self._update(self.default, time_us=duel.default.median_us)
                    self._crown(key if duel.won else self.default)
                    return key, duel
            if self.budget.left < 0:
                break
        return None

    def check(self, key: str, sampling: Sampling) -> bool:
        """Run a candidate as a user's run would, and note the verdict."""
        standing, patience = self.standings[key], self._patience()
        options = RunOptions(
            variant=standing.variant,
            overrides=(Overrides(source="--set", everywhere=standing.tunables),),
            sampling=sampling,
            cache=self.options.cache,
            timeout=patience,
        )
        start = time.monotonic()
        result = self._run(options)
        self._trials.append(time.monotonic() - start)
        if result.status == "error":
            self.budget = self.budget.after_losing(self._trials[-1])
        reason = result.reason or ""
        if result.cause == "timeout" and patience < self.options.timeout:
            reason = f"timed out after {patience:g} s, the most that the search could spare"
        state = {"pass": "contender", "fail": "wrong"}.get(result.status, "error")
        self._update(key, state=state, time_us=result.time_us, reason=reason, result=result)
        return result.status == "pass"

    def _run(self, options: RunOptions) -> Result:
        self._heed_stop()
        events = list(self.engine.run([self.case], options))
        self._heed_stop()
        for event in events:
            if isinstance(event, Finished):
                return event.result
        notice = [event for event in events if isinstance(event, Notice)][-1]
        raise NoAdapter(notice.message, notice.remedy)

    def _race(self, keys: Sequence[str], rounds: int) -> list[Timing]:
        self._heed_stop()
        try:
            return self.engine.race(self.case, [self.plans[key] for key in keys], self.options, rounds)
        finally:
            self._heed_stop()

    def _heed_stop(self) -> None:
        if self.engine.stops != self._stops:
            raise Stopped

    def _update(self, key: str, **fields: Any) -> None:
        self.standings[key] = dataclasses.replace(self.standings[key], **fields)

    def _contenders(self) -> list[str]:
        return [key for key in self.ranked() if self.standings[key].state == "contender"]

    def _drop_slower_than(self, factor: float) -> None:
        times = [self.standings[key].time_us or math.inf for key in self._contenders()]
        self._keep(sum(time_us <= times[0] * factor for time_us in times))

    def _keep(self, count: int) -> list[str]:
        contenders = self._contenders()
        for key in contenders[count:]:
            self._update(key, state="dropped")
        return contenders[:count]

    def _crown(self, key: str) -> None:
        self._keep(0)
        self._update(key, state="contender")
