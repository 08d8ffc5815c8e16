"""How much each case changed between two runs, and how sure that is.

All arithmetic is on logarithms of time, where noise is symmetric and ratios add. docs/ci.md gives the method
and the error rates that benchmarks/gate.py measures for it.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist, median

import numpy as np

from kconsole._compare.runs import Entry

CONFIDENCE = 0.95
"""That all the intervals of a comparison hold together."""
LEAST_DRIFT = 0.005
LEAST_SOFTWARE_DRIFT = 0.10
"""The drift that is assumed however quiet two runs look."""
INDEPENDENT_SAMPLES = 9
"""Samples of one run share its clocks and its neighbours, so more than these add no certainty."""
UNKNOWN_SPREAD = 0.05
"""Stands in for the spread of a time that has too few samples to show one."""
SUITE = 5
"""The fewest cases whose scatter says anything about drift."""


@dataclass(frozen=True)
class Change:
    """New time over old, with the machine's own change cancelled."""

    ratio: float
    low: float
    high: float


@dataclass(frozen=True)
class Estimate:
    changes: tuple[Change, ...]
    machine: float | None
    """New time over old for the typical copy. None without copies."""
    drift: float
    """The standard deviation of an unchanged case's change, beyond what its samples show."""


def estimate(pairs: Sequence[tuple[Entry, Entry]], *, software: bool, comparisons: int) -> Estimate:
    """The change of each timed (old, new) pair. Intervals widen with the number of `comparisons` made."""
    copies = [_copy_change(old, new) for old, new in pairs]
    known = [copy for copy in copies if copy is not None]
    machine = median(known) if known else 0.0
    own = [machine if copy is None else copy for copy in copies]
    changes = [_log_ratio(old.time, new.time) - copy for (old, new), copy in zip(pairs, own, strict=True)]
    drift = max(LEAST_SOFTWARE_DRIFT if software else LEAST_DRIFT, _drift(changes))
    z = NormalDist().inv_cdf(1 - (1 - CONFIDENCE) / 2 / max(comparisons, 1))
    usual = z * _scatter(known)

    intervals = []
    for (old, new), change, copy in zip(pairs, changes, own, strict=True):
        errors = [_error(entry.samples_us) for entry in (old, new)]
        errors += [_error(entry.copy_samples_us) for entry in (old, new) if entry.copy_samples_us]
        margin = z * math.hypot(drift, *errors)
        # A copy that moved unlike the others may have been disturbed alone, so its excess is in doubt.
        doubt = math.copysign(max(abs(copy - machine) - usual, 0), copy - machine)
        low, high = change - margin + min(doubt, 0), change + margin + max(doubt, 0)
        intervals.append(Change(math.exp(change), math.exp(low), math.exp(high)))
    return Estimate(tuple(intervals), math.exp(machine) if known else None, drift)


def _log_ratio(old: float | None, new: float | None) -> float:
    assert old and new
    return math.log(new / old)


def _copy_change(old: Entry, new: Entry) -> float | None:
    """None unless both runs timed the same copy."""
    if old.copy_us and new.copy_us and old.bytes == new.bytes:
        return _log_ratio(old.copy_us, new.copy_us)
    return None


def _error(samples: Sequence[float] | None) -> float:
    """The standard error of the samples' median."""
    if not samples or len(samples) < 3:
        return UNKNOWN_SPREAD
    logs = sorted(map(math.log, samples))
    quarter = len(logs) // 4
    spread = (logs[-1 - quarter] - logs[quarter]) / 1.349
    return math.sqrt(math.pi / 2) * spread / math.sqrt(min(len(logs), INDEPENDENT_SAMPLES))


def _drift(changes: Sequence[float]) -> float:
    """The scatter of the suite's changes, as far as it goes both ways: drift does, and an edit seldom."""
    if len(changes) < SUITE:
        return 0.0
    faster, slower = np.quantile(changes, [0.1, 0.9])
    return min(_scatter(changes), max(min(-float(faster), float(slower)), 0.0))


def _scatter(values: Sequence[float]) -> float:
    """A standard deviation from the lower quartile of all gaps, which a changed minority hardly moves."""
    if len(values) < SUITE:
        return 0.0
    points = np.sort(values)[:: math.ceil(len(values) / 200)]
    first, second = np.triu_indices(len(points), 1)
    return 2.219 * float(np.quantile(points[second] - points[first], 0.25))
