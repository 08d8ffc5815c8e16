"""Follows a headless run to its end, or to Ctrl-C."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

from kconsole._base.errors import Notice
from kconsole._features.session import Session
from kconsole._model.case import Case
from kconsole._model.events import Event, RunEnded
from kconsole._report.headless import Report
from kconsole._report.matrix.headless import MatrixReport
from kconsole._report.streams import output_lost
from kconsole._run.outcome import Outcome

T = TypeVar("T")


def follow_run(
    session: Session, cases: Sequence[Case], notices: Iterable[Notice], events: Iterator[tuple[str, Event]]
) -> dict[str, Outcome]:
    """Show the events, then the failures and the summary. Returns each device's outcome."""
    outcomes = {device: Outcome() for device in session.devices.pools()}
    report = MatrixReport(cases, outcomes) if len(outcomes) > 1 else Report(cases, *outcomes.values())

    def take(device: str, event: Event) -> None:
        if not (isinstance(event, Notice) and outcomes[device].has_seen(event)):
            outcomes[device].take(event)
            report.show(device, event)

    for notice in notices:
        for device in outcomes:
            take(device, notice)
    with contextlib.nullcontext() if report.progress.disable else report.progress:
        interrupted = until_interrupted(events, take, session.stop)
    for outcome in outcomes.values():
        outcome.interrupted |= interrupted
    report.conclude()
    return outcomes


def until_interrupted(
    events: Iterator[tuple[str, T]], take: Callable[[str, T], None], stop: Callable[[], None]
) -> bool:
    """Whether Ctrl-C or a lost output cut it short. What other jobs had finished by then is still taken."""
    try:
        for device, event in events:
            take(device, event)
            if output_lost() and not isinstance(event, RunEnded):
                raise KeyboardInterrupt
    except KeyboardInterrupt:
        with contextlib.suppress(KeyboardInterrupt):
            stop()
            for device, event in events:
                take(device, event)
        return True
    return False
