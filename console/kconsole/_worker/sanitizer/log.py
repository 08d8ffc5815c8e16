"""Gathers what the checks find: each fault once, however many invocations, passes and runs meet it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from kconsole._model.plan import Step
from kconsole._model.results import Finding, FindingKind
from kconsole._worker.sanitizer.places import lane_counts, place_of, where
from kconsole._worker.simulator.events import Batch, Dispatch, Site
from kconsole._worker.simulator.observer import Observer


@dataclass
class _Entry:
    finding: Finding
    lanes: set[int] = field(default_factory=set)


class Log:
    def __init__(self) -> None:
        self._entries: dict[tuple[FindingKind, str, int | None, str], _Entry] = {}
        self._warnings: dict[tuple[str, str], str] = {}

    def find(
        self, kind: FindingKind, dispatch: Dispatch, site: Site, subject: str, message: Callable[[], str]
    ) -> None:
        """`subject`, such as a variable's name, tells two faults on one line apart."""
        file, line = place_of(dispatch.step, site)
        key = kind, file, line, subject
        if key not in self._entries:
            self._entries[key] = _Entry(Finding(kind, file, line, message()))
        self._entries[key].lanes.add(dispatch.lanes)

    def warn(self, step: Step, site: Site, subject: str, message: str) -> None:
        place = where(step, site)
        self._warnings.setdefault((place, subject), f"{place}: {message}")

    @property
    def warnings(self) -> tuple[str, ...]:
        return tuple(self._warnings.values())

    def findings(self, lanes: Sequence[int]) -> tuple[Finding, ...]:
        """In the order in which they came. One that only some of the runs at `lanes` met says which."""
        return tuple(
            entry.finding
            if entry.lanes >= set(lanes)
            else replace(
                entry.finding, message=f"{entry.finding.message} Only with {lane_counts(entry.lanes)}."
            )
            for entry in self._entries.values()
        )


class Detector(Observer):
    """An observer that reports to a log, and knows the dispatch and the batch that are running."""

    dispatch: Dispatch
    batch: Batch

    def __init__(self, log: Log) -> None:
        self.log = log

    def begin_dispatch(self, dispatch: Dispatch) -> None:
        self.dispatch = dispatch

    def begin_batch(self, batch: Batch) -> None:
        self.batch = batch
