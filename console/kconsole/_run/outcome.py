"""What a run came to, gathered from its events."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from kconsole._base.errors import Notice
from kconsole._model.adapter import Adapter
from kconsole._model.events import Event, Finished, RunEnded, RunStarted
from kconsole._model.results import Result, Status

FAILED, BAD_INPUT, NO_ADAPTER, SLOWER, INTERRUPTED = 1, 2, 3, 4, 130
_WORDS: dict[Status, str] = {"pass": "passed", "fail": "failed", "error": "erred", "skip": "skipped"}


def exit_status(results: Iterable[Result], notices: Iterable[Notice], interrupted: bool = False) -> int:
    kinds = {notice.kind for notice in notices}
    statuses = {result.status for result in results}
    if interrupted:
        return INTERRUPTED
    if "adapter" in kinds:
        return NO_ADAPTER
    if "input" in kinds or statuses <= {"skip"}:
        return BAD_INPUT
    return FAILED if "plugin" in kinds or statuses & {"fail", "error"} else 0


@dataclass
class Outcome:
    adapter: Adapter | None = None
    results: list[Result] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)
    interrupted: bool = False
    _seen: set[Notice] = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        self._seen = set(self.notices)

    def has_seen(self, notice: Notice) -> bool:
        return notice in self._seen

    def take(self, event: Event) -> None:
        match event:
            case RunStarted(adapter):
                self.adapter = adapter
            case Finished(result):
                self.results.append(result)
            case Notice() if not self.has_seen(event):
                self._seen.add(event)
                self.notices.append(event)
            case RunEnded(stopped):
                self.interrupted |= stopped

    @property
    def status(self) -> int:
        return exit_status(self.results, self.notices, self.interrupted)

    def summary(self) -> str:
        counts = Counter(result.status for result in self.results)
        parts = [", ".join(f"{counts[status]} {word}" for status, word in _WORDS.items())]
        kinds = Counter(notice.kind for notice in self.notices)
        if kinds["input"]:
            parts.append(f"{kinds['input']} bad {'input' if kinds['input'] == 1 else 'inputs'}")
        if kinds["plugin"]:
            parts.append(f"{kinds['plugin']} plugin {'error' if kinds['plugin'] == 1 else 'errors'}")
        if self.interrupted:
            parts.append("interrupted")
        elif counts.total() == counts["skip"]:
            parts.append("no case ran")
        return "; ".join(parts)


def joined(outcomes: Collection[Outcome]) -> Outcome:
    """The outcomes of several devices as one, which gives the exit status."""
    return Outcome(
        results=[result for outcome in outcomes for result in outcome.results],
        notices=list(dict.fromkeys(notice for outcome in outcomes for notice in outcome.notices)),
        interrupted=any(outcome.interrupted for outcome in outcomes),
    )
