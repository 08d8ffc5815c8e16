"""Shares the time of a whole run among its cases."""

from __future__ import annotations

import statistics
import time
from collections.abc import Sequence
from dataclasses import dataclass

SECONDS_A_CASE = 20.0
"""The budget where none is given."""
FEWEST_TRIALS = 5
"""A case may overrun its share for these: a thin search of every case would tune none."""
RESERVED_TRIALS = 8
"""About what the halving and the confirmation cost, in trials."""


def share_of_next(left: float, weights: Sequence[float], gpus: int = 1) -> float:
    """The first one's share of the seconds that are left, so that time saved on one case goes to the rest."""
    return left * min(gpus * (weights[0] / sum(weights) if any(weights) else 1 / len(weights)), 1)


@dataclass(frozen=True)
class Budget:
    """Deadlines on the monotonic clock of the machine that searches."""

    run_ends: float
    case_ends: float
    share: float

    @classmethod
    def from_now(cls, left: float, share: float) -> Budget:
        now = time.monotonic()
        return cls(now + left, now + share, share)

    def after_losing(self, seconds: float) -> Budget:
        """A crash or a hang is charged to the whole run, so that the case's search goes on."""
        return Budget(self.run_ends, min(self.case_ends + seconds, self.run_ends), self.share)

    @property
    def left(self) -> float:
        return self.run_ends - time.monotonic()

    @property
    def overrun(self) -> bool:
        return time.monotonic() > self.case_ends

    def allows_trial(self, trials: Sequence[float]) -> bool:
        """Whether one more would leave the reserved time. `trials` holds the seconds of those so far."""
        typical = statistics.median_low(trials)
        if len(trials) < FEWEST_TRIALS:
            return self.left > typical
        return time.monotonic() + min(RESERVED_TRIALS * typical, self.share / 2) < self.case_ends

    def trial_timeout(self, timeout: float, first_trial: float | None) -> float:
        """How long one trial may take, so that a candidate that hangs does not use up the budget."""
        if first_trial is None:
            return min(timeout, max(self.left, 5.0))
        return min(timeout, max(10 * first_trial, 10.0), max(self.left / 2, 2 * first_trial, 3.0))
