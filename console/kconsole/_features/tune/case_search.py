"""The search of one case: best-first search, then successive halving, then a paired confirmation.

Best-first search checks each candidate and times it briefly. Successive halving times the fastest of them in
turns until one is left. The confirmation times that one against the default, on fresh samples.
"""

from __future__ import annotations

import dataclasses
import math
import time
from collections.abc import Generator, Iterator, Mapping, Sequence
from typing import Any, Literal

from kconsole._base.errors import NoAdapter, Notice, OutOfMemory, WorkerLost
from kconsole._features.tune.budget import Budget
from kconsole._features.tune.events import Candidate, Ranking
from kconsole._features.tune.space import Frontier
from kconsole._model.case import Case
from kconsole._model.events import Finished
from kconsole._model.options import Overrides, RunOptions, Sampling
from kconsole._model.plan import Choice, Plan
from kconsole._model.results import Result, Timing, blank_result
from kconsole._run.engine import Engine
from kconsole._worker.timing.rotation import affordable

SCREENING = Sampling(seconds=0.05, min_samples=3, max_samples=5, in_detail=False)
"""Enough to tell a slow candidate from one that may win."""
PRUNING_RATIO = 1.25
"""A candidate this many times slower than the fastest is dropped."""
HALVING_CANDIDATES = 6
"""The most that halving starts with, if the device can hold their buffers."""
HALVING_ROUNDS, CONFIRMATION_ROUNDS = 7, 15
LEAST_GAIN = 0.02
"""Where buffers happen to lie moves a time by this much, which no samples on one set of buffers show."""

# How far a configuration without a time of its own sets its neighbours back.
_REPEATED, _ILLEGAL, _WRONG, _LOST = 1.1, 1.3, 2.0, 100.0


class Abandoned(Exception):
    """The engine was stopped. It is no `WorkerLost`, which costs only a candidate."""


@dataclasses.dataclass(frozen=True)
class PairedTiming:
    """A candidate and the default, timed in turns."""

    candidate: Timing
    default: Timing

    @property
    def speedup(self) -> float:
        return self.default.median_us / self.candidate.median_us

    @property
    def noise(self) -> float:
        return max(math.hypot(self.candidate.noise, self.default.noise), LEAST_GAIN)

    @property
    def faster(self) -> bool:
        return self.speedup > 1 + self.noise


class CaseSearch:
    """Candidates are known by their plan's digest, so that those with one plan run once."""

    def __init__(self, engine: Engine, case: Case, options: RunOptions, budget: Budget) -> None:
        self.engine, self.case, self.options, self.budget = engine, case, options, budget
        self.candidates: dict[str, Candidate] = {}
        """The first is the default."""
        self.plans: dict[str, Plan] = {}
        self._stops = engine.stops
        self._trials: list[float] = []

    @property
    def default(self) -> str:
        return next(iter(self.candidates))

    def ranked(self) -> list[str]:
        def rank(key: str) -> tuple[bool, float]:
            return self.candidates[key].state != "kept", self.candidates[key].time_us or math.inf

        return sorted(self.candidates, key=rank)

    def ranking(self, stage: Literal["searching", "halving", "confirming"] = "searching") -> Ranking:
        return Ranking(self.case.id, tuple(self.candidates[key] for key in self.ranked()), stage)

    def ask(self, variant: str, tunables: Mapping[str, Any]) -> Choice | None:
        self._raise_if_stopped()
        try:
            return self.engine.ask_variant(self.case, variant, tunables, self._trial_timeout())
        finally:
            self._raise_if_stopped()

    def _trial_timeout(self) -> float:
        first = self._trials[0] if self._trials else None
        return round(self.budget.trial_timeout(self.options.timeout, first), 1) or self.options.timeout

    def evaluate(self, variant: str, tunables: Mapping[str, Any]) -> tuple[Candidate | None, bool]:
        """Check and time a candidate. Gives it (None if it is not legal), and whether it is new."""
        choice = self.ask(variant, tunables)
        if choice is None or choice.verdict == "wrong":
            return None, False
        key = choice.plan.digest() if choice.plan else f"{variant}: {choice.reason}"
        if key in self.candidates:
            return self.candidates[key], False
        base = self.candidates[self.default].tunables if self.candidates else tunables
        changed = [f"{name}={value}" for name, value in tunables.items() if value != base[name]]
        self.candidates[key] = Candidate(
            variant=variant,
            tunables=tunables,
            label=" ".join([variant, *changed]),
            state="error",
            reason=choice.reason,
            default=not self.candidates,
            result=None if choice.plan else self._unplanned(choice, tunables),
        )
        if choice.plan:
            self.plans[key] = choice.plan
            self.check(key, SCREENING)
            self._drop_slower_than(PRUNING_RATIO)
        return self.candidates[key], True

    def _unplanned(self, choice: Choice, tunables: Mapping[str, Any]) -> Result:
        return dataclasses.replace(
            blank_result(self.case),
            status="error",
            reason=choice.reason,
            cause=choice.cause,
            variant=choice.variant,
            tunables=tunables,
        )

    def search_best_first(self, frontier: Frontier) -> Iterator[Ranking]:
        """Evaluate the configurations of a space while the budget lasts."""
        unknown = self.candidates[self.default].time_us or 1.0
        while not frontier.exhausted and self.budget.allows_trial(self._trials or [0.0]):
            config, inherited = frontier.take()
            candidate, new = self.evaluate(config.variant, frontier.tunables(config))
            inherited = inherited or unknown
            if candidate is None:
                cost = inherited * _ILLEGAL
            elif candidate.time_us is None:
                cost = inherited * (_WRONG if candidate.state == "wrong" else _LOST)
            elif new or candidate.tunables == frontier.tunables(config):
                cost = candidate.time_us
            else:
                cost = max(inherited, candidate.time_us) * _REPEATED
            frontier.rate(config, cost)
            if new:
                yield self.ranking()

    def halve(self) -> Iterator[Ranking]:
        """Time the kept candidates in turns, and drop the slower half each time, until one is left."""
        plans = [self.plans[key] for key in self._kept()[:HALVING_CANDIDATES]]
        kept = self._keep(affordable(plans, self.engine.adapter(), self.options.cache))
        while len(kept) > 1 and not self.budget.overrun:
            yield self.ranking("halving")
            try:
                timings = self._time_in_turns(kept, HALVING_ROUNDS)
            except (WorkerLost, OutOfMemory):
                break  # `confirm` takes the candidates one at a time, and so finds which was at fault.
            for key, timing in zip(kept, timings, strict=True):
                self._update(key, time_us=timing.median_us)
            kept = self._keep(len(kept) // 2)

    def confirm(self) -> Generator[Ranking, None, tuple[str, PairedTiming] | None]:
        """The fastest candidate and its worse pairing with the default. None where the default is fastest.

        The samples that made it the fastest were picked for being low, so they are taken again.
        """
        for key in self.ranked():
            if key == self.default or self.candidates[key].time_us is None:
                break
            yield self.ranking("confirming")
            try:
                pair = PairedTiming(*self._time_in_turns([key, self.default], CONFIRMATION_ROUNDS))
                if pair.faster:  # Again on new buffers, and with the places swapped.
                    again = PairedTiming(
                        *reversed(self._time_in_turns([self.default, key], CONFIRMATION_ROUNDS))
                    )
                    pair = min(pair, again, key=lambda pair: (pair.faster, pair.speedup))
            except WorkerLost as error:
                self._update(
                    key, state="error", time_us=None, reason=f"when timed against the default: {error}"
                )
            else:
                if not pair.faster or self.check(key, self.options.sampling or Sampling()):
                    self._update(key, time_us=pair.candidate.median_us)
                    self._update(self.default, time_us=pair.default.median_us)
                    self._keep_only(key if pair.faster else self.default)
                    return key, pair
            if self.budget.left < 0:
                break
        return None

    def check(self, key: str, sampling: Sampling) -> bool:
        """Run a candidate as a user's run would, and note the verdict."""
        candidate, trial_timeout = self.candidates[key], self._trial_timeout()
        options = RunOptions(
            variant=candidate.variant,
            overrides=(Overrides(source="--set", everywhere=candidate.tunables),),
            sampling=sampling,
            cache=self.options.cache,
            timeout=trial_timeout,
        )
        start = time.monotonic()
        result = self._run(options)
        self._trials.append(time.monotonic() - start)
        if result.status == "error":
            self.budget = self.budget.after_losing(self._trials[-1])
        reason = result.reason or ""
        if result.cause == "timeout" and trial_timeout < self.options.timeout:
            reason = f"timed out after {trial_timeout:g} s, the most that the search could spare"
        state = {"pass": "kept", "fail": "wrong"}.get(result.status, "error")
        self._update(key, state=state, time_us=result.time_us, reason=reason, result=result)
        return result.status == "pass"

    def _run(self, options: RunOptions) -> Result:
        self._raise_if_stopped()
        events = list(self.engine.run([self.case], options))
        self._raise_if_stopped()
        for event in events:
            if isinstance(event, Finished):
                return event.result
        notice = [event for event in events if isinstance(event, Notice)][-1]
        raise NoAdapter(notice.message, notice.remedy)

    def _time_in_turns(self, keys: Sequence[str], rounds: int) -> list[Timing]:
        self._raise_if_stopped()
        try:
            return self.engine.time_in_turns(
                self.case, [self.plans[key] for key in keys], self.options, rounds
            )
        finally:
            self._raise_if_stopped()

    def _raise_if_stopped(self) -> None:
        if self.engine.stops != self._stops or self.engine.cancelled:
            raise Abandoned

    def _update(self, key: str, **fields: Any) -> None:
        self.candidates[key] = dataclasses.replace(self.candidates[key], **fields)

    def _kept(self) -> list[str]:
        return [key for key in self.ranked() if self.candidates[key].state == "kept"]

    def _drop_slower_than(self, factor: float) -> None:
        times = [self.candidates[key].time_us or math.inf for key in self._kept()]
        self._keep(sum(time_us <= times[0] * factor for time_us in times))

    def _keep(self, count: int) -> list[str]:
        kept = self._kept()
        for key in kept[count:]:
            self._update(key, state="dropped")
        return kept[:count]

    def _keep_only(self, key: str) -> None:
        self._keep(0)
        self._update(key, state="kept")
