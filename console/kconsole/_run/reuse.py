"""Spares the selector's choice a second run where only a user's own variant has changed."""

from __future__ import annotations

from dataclasses import dataclass

from kconsole._model.case import Case
from kconsole._model.events import Planned
from kconsole._model.options import RunOptions
from kconsole._model.results import Result


@dataclass(frozen=True)
class LastRun:
    """A case's last run with own variants in it, and the result of the selector's choice."""

    case: Case
    options: RunOptions
    plans: tuple[str, ...]
    result: Result

    def serves(self, case: Case, options: RunOptions, planned: Planned) -> bool:
        """A run in which nothing has changed is asked for its own sake, and measures all again."""
        plans = plans_of(planned)
        same = case is self.case and options == self.options and plans[:1] == self.plans[:1]
        return same and bool(planned.beside) and plans != self.plans and self.result.timing is not None


def plans_of(planned: Planned) -> tuple[str, ...]:
    """What tells each chosen variant from another, and from itself before a save."""
    choices = {choice.variant: choice for choice in planned.choices}
    return tuple(
        f"{name} {plan.digest() if (plan := choices[name].plan) else choices[name].reason}"
        for name in planned.chosen
    )
