"""A search as text: the live ranking, and the summary of each case."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from rich.table import Column, Table
from rich.text import Text

from kconsole._base.text import duration, printable
from kconsole._features.tune.events import Candidate, Tuned

STATES = {"kept": "green", "dropped": "dim", "wrong": "bold red", "error": "red"}
OUTCOMES = {"saved": "green", "faster": "green", "default": "", "failed": "bold red"}
MOST_LISTED = 5
"""How many right candidates a summary lists. It lists all that are not."""


def ranking_table(candidates: Sequence[Candidate], rows: int | None = None) -> Table:
    """Fastest first, each against the default."""
    figures = (Column(header, justify="right", no_wrap=True) for header in ("time", "speed"))
    table = Table(*figures, "candidate", "", box=None, header_style="dim")
    for candidate in candidates[:rows]:
        note = printable(candidate.reason.partition("\n")[0])
        table.add_row(
            duration(candidate.time_us) if candidate.time_us else "",
            _speed(candidate, candidates),
            Text(_label(candidate)),
            Text(f"{candidate.state}: {note}" if note else candidate.state, STATES[candidate.state]),
        )
    return table


def summary_lines(tuned: Tuned) -> Iterator[Text]:
    """Lines for a log: the outcome, the fastest candidates, and each that cannot win with its reason."""
    yield Text.assemble(
        (f"{tuned.outcome:<8} ", OUTCOMES.get(tuned.outcome, "yellow")), (printable(tuned.id), "bold")
    )
    yield Text(printable(f"  {tuned.message}"))
    if not tuned.candidates:
        return
    count = len(tuned.candidates)
    extent = "the whole space" if tuned.complete else "all that the budget allowed"
    yield Text(f"  {count} distinct {'plan' if count == 1 else 'plans'} checked: {extent}.", "dim")
    for place, candidate in enumerate(tuned.candidates):
        if candidate.time_us is None:
            reason = printable(candidate.reason).replace("\n", "\n" + " " * 6)
            state = (f"{candidate.state:>12}", STATES[candidate.state])
            yield Text.assemble(state, f"  {_label(candidate)}: {reason}")
        elif place < MOST_LISTED or candidate.default:
            speed = _speed(candidate, tuned.candidates)
            yield Text(f"{duration(candidate.time_us):>12}  {speed:>6}  {_label(candidate)}")


def _label(candidate: Candidate) -> str:
    return printable(candidate.label) + (" (default)" if candidate.default else "")


def _speed(candidate: Candidate, candidates: Sequence[Candidate]) -> str:
    default = next((other.time_us for other in candidates if other.default), None)
    return f"{default / candidate.time_us:.2f}x" if default and candidate.time_us else ""
