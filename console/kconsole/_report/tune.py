"""Prints a search as it goes, with a live ranking where the output is a terminal."""

from __future__ import annotations

import contextlib
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from rich.console import Group
from rich.live import Live
from rich.text import Text

from kconsole._base.errors import Notice
from kconsole._base.text import printable
from kconsole._features.session import Session
from kconsole._features.tune.events import Ranking, Tuned, TuneEvent
from kconsole._model.events import Finished, RunStarted
from kconsole._report.following import until_interrupted
from kconsole._report.printing import console, notice_console, notice_text
from kconsole._report.ranking import ranking_table, summary_lines
from kconsole._run.outcome import Outcome

LIVE_ROWS = 10


def follow(
    session: Session, events: Iterator[tuple[str, TuneEvent]], tuning: Path | None
) -> dict[str, Outcome]:
    """Show the events to their end or to Ctrl-C. An outcome has each case's winner, else its default."""
    err = notice_console(out := console())
    outcomes = {device: Outcome(notices=list(session.notices)) for device in session.devices.pools()}
    counts, live = Counter[str](), Live(console=out, transient=True, redirect_stderr=False)

    def take(device: str, event: TuneEvent) -> None:
        where = f" on {device}" * (len(outcomes) > 1)
        match event:
            case Ranking(id, candidates, stage):
                title = Text(printable(f"{id}{where}: {stage}, {len(candidates)} checked"), "bold")
                live.update(Group(title, ranking_table(candidates, LIVE_ROWS)))
                return
            case Tuned():
                live.update("")
                counts[event.outcome] += 1
                title, *details = summary_lines(event)
                out.print(Text("\n").join((title + where, *details)))
                if event.result:
                    outcomes[device].take(Finished(event.result))
                return
            case RunStarted(adapter):
                out.print(Text(printable(f"{device}: " * bool(where) + adapter.title), "bold"))
            case Notice():
                err.print(notice_text(event))
        outcomes[device].take(event)

    for notice in session.notices:
        err.print(notice_text(notice))
    with live if out.is_terminal else contextlib.nullcontext():
        interrupted = until_interrupted(events, take, session.stop)
    for outcome in outcomes.values():
        interrupted = outcome.interrupted = outcome.interrupted or interrupted
    if counts or interrupted:
        out.print(Text(printable(f"\n{_summary(counts, interrupted, tuning)}"), "bold"))
    return outcomes


def _summary(counts: Counter[str], interrupted: bool, tuning: Path | None) -> str:
    words = {
        "saved": f"saved in {tuning}",
        "faster": "faster but not saved",
        "default": "left at the default",
        "out of time": "out of time (raise --budget)",
    }
    parts = [f"{count} {words.get(outcome, outcome)}" for outcome, count in counts.items()]
    return ", ".join([*parts, *["interrupted"] * interrupted])
