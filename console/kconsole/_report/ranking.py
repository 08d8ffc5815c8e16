"""A search as text: the live ranking, and the account of each case."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from rich.table import Column, Table
from rich.text import Text

from kconsole._base.text import duration, printable
from kconsole._features.tune.events import Standing, Tuned

STATES = {"contender": "green", "dropped": "dim", "wrong": "bold red", "error": "red"}
OUTCOMES = {"saved": "green", "faster": "green", "default": "", "failed": "bold red"}
PODIUM = 5
"""How many right candidates an account lists. It lists all that are not."""


def ranking_table(standings: Sequence[Standing], rows: int | None = None) -> Table:
    """Fastest first, each against the default."""
    figures = (Column(header, justify="right", no_wrap=True) for header in ("time", "speed"))
    table = Table(*figures, "candidate", "", box=None, header_style="dim")
    for standing in standings[:rows]:
        note = printable(standing.reason.partition("\n")[0])
        table.add_row(
            duration(standing.time_us) if standing.time_us else "",
            _speed(standing, standings),
            Text(_label(standing)),
            Text(f"{standing.state}: {note}" if note else standing.state, STATES[standing.state]),
        )
    return table


def account(tuned: Tuned) -> Iterator[Text]:
    """Lines for a log: the outcome, the fastest candidates, and each that cannot win with its reason."""
    yield Text.assemble(
        (f"{tuned.outcome:<8} ", OUTCOMES.get(tuned.outcome, "yellow")), (printable(tuned.id), "bold")
    )
    yield Text(printable(f"  {tuned.message}"))
    if not tuned.standings:
        return
    count = len(tuned.standings)
    extent = "the whole space" if tuned.complete else "all that the budget allowed"
    yield Text(f"  {count} distinct {'plan' if count == 1 else 'plans'} checked: {extent}.", "dim")
    for place, standing in enumerate(tuned.standings):
        if standing.time_us is None:
            reason = printable(standing.reason).replace("\n", "\n" + " " * 6)
            state = (f"{standing.state:>12}", STATES[standing.state])
            yield Text.assemble(state, f"  {_label(standing)}: {reason}")
        elif place < PODIUM or standing.default:
            speed = _speed(standing, tuned.standings)
            yield Text(f"{duration(standing.time_us):>12}  {speed:>6}  {_label(standing)}")


def _label(standing: Standing) -> str:
    return printable(standing.label) + (" (default)" if standing.default else "")


def _speed(standing: Standing, standings: Sequence[Standing]) -> str:
    default = next((other.time_us for other in standings if other.default), None)
    return f"{default / standing.time_us:.2f}x" if default and standing.time_us else ""
