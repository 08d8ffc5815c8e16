"""Matches the results of two runs, and gives each case its verdict."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from statistics import geometric_mean
from typing import Literal, TypeAlias

from kconsole._features.compare.changes import Change, estimate
from kconsole._features.compare.runs import RecordedResult, RecordedRun

THRESHOLD = 0.05

ChangeVerdict: TypeAlias = Literal[
    "newly failing",
    "slower",
    "faster",
    "too noisy",
    "same",
    "still failing",
    "fixed",
    "missing",
    "added",
    "skipped",
    "not timed",
]


@dataclass(frozen=True)
class ComparedCase:
    id: str
    variant: str | None
    """Only where a run has several results of the case, which are then matched by variant."""
    old: RecordedResult | None
    new: RecordedResult | None
    verdict: ChangeVerdict
    change: Change | None = None

    @property
    def title(self) -> str:
        return f"{self.id} [{self.variant}]" if self.variant else self.id


@dataclass(frozen=True)
class Comparison:
    old: RecordedRun
    new: RecordedRun
    threshold: float
    rows: tuple[ComparedCase, ...]
    machine: float | None
    """New time over old for the typical copy."""
    drift: float
    warnings: tuple[str, ...]

    @property
    def mean(self) -> float | None:
        """The geometric mean of the changes."""
        ratios = [row.change.ratio for row in self.rows if row.change]
        return geometric_mean(ratios) if ratios else None

    @property
    def overlaps(self) -> bool:
        """Whether some case ran in both, without which the gate could not fail."""
        return any(
            row.old and row.new and "skip" not in (row.old.status, row.new.status) for row in self.rows
        )

    def having(self, verdict: ChangeVerdict) -> list[ComparedCase]:
        return [row for row in self.rows if row.verdict == verdict]

    def find(self, id: str, variant: str | None) -> ComparedCase | None:
        """The row of a result of the new run."""
        return self._by_new.get((id, variant))

    @cached_property
    def _by_new(self) -> dict[tuple[str, str | None], ComparedCase]:
        return {(row.id, row.new.variant): row for row in self.rows if row.new}


def compare(old: RecordedRun, new: RecordedRun, threshold: float = THRESHOLD, *, runs: int = 1) -> Comparison:
    """`threshold` is a fraction. `runs` is how many new runs face the same gate."""
    matches = list(_match(old, new))
    timed = {i: (a, b) for i, (_, _, a, b) in enumerate(matches) if a and b and a.time and b.time}
    software = old.machine.software or new.machine.software
    found = estimate(list(timed.values()), software=software, comparisons=len(timed) * runs)
    changes = dict(zip(timed, found.changes, strict=True))
    rows = tuple(
        ComparedCase(
            id,
            variant,
            a,
            b,
            _by_speed(changes[i], threshold) if i in changes else _by_status(a, b),
            changes.get(i),
        )
        for i, (id, variant, a, b) in enumerate(matches)
    )
    warnings = list(differences(old, new))
    if any(a.clock and b.clock and a.clock != b.clock for a, b in timed.values()):
        warnings.append(f"The clock differs: {old.label} and {new.label} timed some cases in different ways.")
    for run in (old, new):
        if run.interrupted:
            warnings.append(f"The run of {run.label} was interrupted, so it may lack cases.")
        if run.results and not any(entry.time for entry in run.results):
            warnings.append(f"There are no times in {run.label}, so speed was not compared.")
    if timed and found.machine is None:
        warnings.append(
            f"{old.label} and {new.label} have no copy in common, so a slower machine counts too."
        )
    return Comparison(old, new, threshold, rows, found.machine, found.drift, tuple(warnings))


def differences(old: RecordedRun, new: RecordedRun) -> Iterator[str]:
    """The ways in which two runs are not like for like."""
    for what, before, after in (
        ("device", old.machine.label, new.machine.label),
        ("driver", old.machine.driver, new.machine.driver),
        ("cache mode", old.cache, new.cache),
        ("profile", old.profile, new.profile),
    ):
        if before != after:
            yield f"The {what} differs: {before or 'none'} in {old.label}, {after or 'none'} in {new.label}."


def _match(
    old: RecordedRun, new: RecordedRun
) -> Iterator[tuple[str, str | None, RecordedResult | None, RecordedResult | None]]:
    """A case that ran once in each run is matched even if its variant changed: that is what users get."""
    by_id: defaultdict[str, tuple[list[RecordedResult], list[RecordedResult]]] = defaultdict(lambda: ([], []))
    for side, run in enumerate((old, new)):
        for entry in run.results:
            by_id[entry.id][side].append(entry)
    for id, (before, after) in by_id.items():
        if len(before) <= 1 and len(after) <= 1:
            yield id, None, next(iter(before), None), next(iter(after), None)
            continue
        olds, news = ({entry.variant: entry for entry in side} for side in (before, after))
        for variant in olds | news:
            yield id, variant, olds.get(variant), news.get(variant)


def _by_speed(change: Change, threshold: float) -> ChangeVerdict:
    limit = 1 + threshold
    if change.low > limit:
        return "slower"
    if change.high < 1 / limit:
        return "faster"
    return "same" if 1 / limit <= change.low and change.high <= limit else "too noisy"


def _by_status(old: RecordedResult | None, new: RecordedResult | None) -> ChangeVerdict:
    if new is None:
        return "missing"
    if new.failed:
        return "still failing" if old and old.failed else "newly failing"
    if old is None:
        return "added"
    if new.status == "skip":
        return "skipped"
    return "fixed" if old.failed else "not timed"
