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

from kconsole._features.compare.runs import RecordedResult

CONFIDENCE = 0.95
"""That all the intervals of a comparison hold together."""
LEAST_DRIFT = 0.008
LEAST_SOFTWARE_DRIFT = 0.10
"""The drift that is assumed however quiet two runs look."""
INDEPENDENT_SAMPLES = 9
"""Samples of one run share its clocks and its neighbours, so more than these add no certainty."""
UNKNOWN_SPREAD = 0.05
"""Stands in for the spread of a time that has too few samples to show one."""
TIME_SLICE_US, UNCANCELLED_SHARE = 3000.0, 0.75
"""A CPU scheduler's slice, and the share of the copies' change that is in doubt for runs far below it."""
FEWEST_CASES = 5
"""The fewest cases whose scatter says anything about drift."""


@dataclass(frozen=True)
class Change:
    """New time over old, with the machine's own change cancelled."""

    ratio: float
    low: float
    high: float
    in_copies: tuple[float, float] | None = None
    """The old and the new time, each as a multiple of its copy's. Without them the typical copy serves."""


@dataclass(frozen=True)
class Estimate:
    changes: tuple[Change, ...]
    machine: float | None
    """New time over old for the typical copy. None without copies."""
    drift: float
    """The standard deviation of an unchanged case's change, beyond what its samples show."""


def estimate(
    pairs: Sequence[tuple[RecordedResult, RecordedResult]], *, software: bool, comparisons: int
) -> Estimate:
    """The change of each timed (old, new) pair. Intervals widen with the number of `comparisons` made."""
    copies = [_copy_change(old, new) for old, new in pairs]
    known = [copy for copy in copies if copy is not None]
    machine = median(known) if known else 0.0
    own = [machine if copy is None else copy for copy in copies]
    scatter = _scatter(known)
    changes, errors, levels = [], [], []
    for (old, new), copy in zip(pairs, copies, strict=True):
        before, after = (_Level.of(entry, over_copy=copy is not None) for entry in (old, new))
        changes.append(after.value - before.value - (machine if copy is None else 0))
        levels.append(None if copy is None else (math.exp(before.value), math.exp(after.value)))
        contention = max(scatter, abs(machine), abs(copy or 0)) if software else 0
        errors.append(math.hypot(before.error, after.error, contention * _uncancelled_share(old, new)))
    drift = max(LEAST_SOFTWARE_DRIFT if software else LEAST_DRIFT, _drift(changes, errors))
    z = NormalDist().inv_cdf(1 - (1 - CONFIDENCE) / 2 / max(comparisons, 1))

    intervals = []
    for change, error, copy, in_copies in zip(changes, errors, own, levels, strict=True):
        margin = z * math.hypot(drift, error)
        # A copy that moved unlike the others may have been disturbed alone, so its excess is in doubt.
        doubt = math.copysign(max(abs(copy - machine) - z * scatter, 0), copy - machine)
        low, high = change - margin + min(doubt, 0), change + margin + max(doubt, 0)
        intervals.append(Change(math.exp(change), math.exp(low), math.exp(high), in_copies))
    return Estimate(tuple(intervals), math.exp(machine) if known else None, drift)


@dataclass(frozen=True)
class _Level:
    """The logarithm of a time, or of a time over its copy's, with its standard error."""

    value: float
    error: float

    @classmethod
    def of(cls, entry: RecordedResult, *, over_copy: bool) -> _Level:
        assert entry.time
        times = [math.log(sample) for sample in entry.samples_us or ()]
        if not (over_copy and entry.copy_us):
            return cls(math.log(entry.time), _error(times))
        value = math.log(entry.time / entry.copy_us)
        copies = [math.log(sample) for sample in entry.copy_samples_us or ()]
        if not copies or len(copies) != len(times):
            return cls(value, math.hypot(_error(times), _error(copies) if copies else 0))
        # Samples taken in turns met the machine in the same state, so each pair cancels it best.
        ratios = [time - copy for time, copy in zip(times, copies, strict=True)]
        return cls(value + median(ratios) - (median(times) - median(copies)), _error(ratios))


def _copy_change(old: RecordedResult, new: RecordedResult) -> float | None:
    """None unless both runs timed the same copy."""
    if old.copy_us and new.copy_us and old.bytes == new.bytes:
        return math.log(new.copy_us / old.copy_us)
    return None


def _uncancelled_share(old: RecordedResult, new: RecordedResult) -> float:
    """How much of the contention for a busy CPU the copy does not cancel.

    A run of many time slices gets its fair share of the CPU. A short one is either interrupted or not.
    """
    shortest = min(time for entry in (old, new) for time in (entry.time, entry.copy_us) if time)
    return UNCANCELLED_SHARE / (1 + (shortest / TIME_SLICE_US) ** 2)


def _error(samples: Sequence[float]) -> float:
    """The standard error of the samples' median."""
    if len(samples) < 3:
        return UNKNOWN_SPREAD
    logs = sorted(samples)
    quarter = len(logs) // 4
    spread = (logs[-1 - quarter] - logs[quarter]) / 1.349
    return math.sqrt(math.pi / 2) * spread / math.sqrt(min(len(logs), INDEPENDENT_SAMPLES))


def _drift(changes: Sequence[float], errors: Sequence[float]) -> float:
    """The scatter of the suite's changes that their samples do not explain.

    It counts only as far as it goes both ways: drift does, and an edit seldom.
    """
    if len(changes) < FEWEST_CASES:
        return 0.0
    faster, slower = np.quantile(changes, [0.1, 0.9])
    scatter = min(_scatter(changes), max(min(-float(faster), float(slower)), 0.0))
    return math.sqrt(max(scatter**2 - median(errors) ** 2, 0))


def _scatter(values: Sequence[float]) -> float:
    """A standard deviation from the lower quartile of all gaps, which a changed minority hardly moves."""
    if len(values) < FEWEST_CASES:
        return 0.0
    points = np.sort(values)[:: math.ceil(len(values) / 200)]
    first, second = np.triu_indices(len(points), 1)
    return 2.219 * float(np.quantile(points[second] - points[first], 0.25))
