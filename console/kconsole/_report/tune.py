"""Prints a search as it goes, with a live ranking where the output is a terminal."""

from __future__ import annotations

import contextlib
import itertools
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from rich.console import Group
from rich.live import Live
from rich.text import Text

from kconsole._base.errors import Notice
from kconsole._base.text import printable
from kconsole._features.tune.events import Ranking, Tuned, TuneEvent
from kconsole._model.events import Finished, RunStarted
from kconsole._report.printing import console, notice_text
from kconsole._report.ranking import ranking_table, summary_lines
from kconsole._run.outcome import Outcome

LIVE_ROWS = 10


def follow(notices: Iterable[Notice], events: Iterable[TuneEvent], tuning: Path | None) -> Outcome:
    """Show the events to their end or to Ctrl-C. The outcome has each case's winner, else its default."""
    out, err = console(), console(stderr=True)
    if out.is_terminal and err.is_terminal:
        err = out  # So that a notice goes above the ranking.
    outcome, counts = Outcome(), Counter[str]()
    live = Live(console=out, transient=True, redirect_stderr=False)
    try:
        with live if out.is_terminal else contextlib.nullcontext():
            for event in itertools.chain(notices, events):
                match event:
                    case Ranking(id, candidates, stage):
                        title = Text(printable(f"{id}: {stage}, {len(candidates)} checked"), "bold")
                        live.update(Group(title, ranking_table(candidates, LIVE_ROWS)))
                        continue
                    case Tuned():
                        live.update("")
                        counts[event.outcome] += 1
                        out.print(Text("\n").join(summary_lines(event)))
                        if event.result:
                            outcome.take(Finished(event.result))
                        continue
                    case RunStarted(adapter):
                        out.print(Text(printable(f"{adapter.label}, {adapter.driver}".rstrip(", ")), "bold"))
                    case Notice():
                        err.print(notice_text(event))
                outcome.take(event)
    except KeyboardInterrupt:
        outcome.interrupted = True
    if counts or outcome.interrupted:
        out.print(Text(printable(f"\n{_summary(counts, outcome.interrupted, tuning)}"), "bold"))
    return outcome


def _summary(counts: Counter[str], interrupted: bool, tuning: Path | None) -> str:
    words = {
        "saved": f"saved in {tuning}",
        "faster": "faster but not saved",
        "default": "left at the default",
        "out of time": "out of time (raise --budget)",
    }
    parts = [f"{count} {words.get(outcome, outcome)}" for outcome, count in counts.items()]
    return ", ".join([*parts, *["interrupted"] * interrupted])
