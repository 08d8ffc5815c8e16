"""Which of a case's variants the console shows and runs: it follows the one that is being worked on."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path

from kconsole._model.events import Planned
from kconsole._model.results import Result

_FAULTS = {"fail": 0, "error": 1}


@dataclass
class Following:
    """The variants of one op that the user cares about, the dearest first."""

    picked: str | None = None
    edited: frozenset[str] = frozenset()
    """Those whose shader was saved last."""
    own: tuple[str, ...] = ()

    def rank(self, variant: str | None) -> tuple[bool, ...]:
        return variant is None or variant != self.picked, variant not in self.edited, variant not in self.own

    def foremost(self, results: Iterable[Result], choice: str | None) -> Result:
        """The result that speaks for a case. Nothing hides a failure. `choice` is the selector's."""

        def order(result: Result) -> tuple[int, ...]:
            status, variant = result.status, result.variant
            return _FAULTS.get(status, 2), *self.rank(variant), status == "skip", variant != choice

        return min(results, key=order)

    def to_run(self, planned: Planned) -> tuple[str, ...]:
        """What the selector chose, and the picked variant wherever it is not wrong."""
        return (
            *planned.chosen,
            *(v for v in selectable(planned) if v == self.picked and v not in planned.chosen),
        )


def selectable(planned: Planned) -> list[str]:
    """The user's own variants, the selector's choice, and then the others that could run."""
    others = (choice.variant for choice in planned.choices if choice.verdict != "wrong")
    return list(dict.fromkeys((*planned.beside, *planned.chosen, *others)))


def selectors_choice(planned: Planned) -> str | None:
    """None where every variant runs, or none does."""
    return planned.chosen[0] if len(planned.chosen) - len(planned.beside) == 1 else None


def using_files(planned: Planned, files: Collection[Path]) -> frozenset[str]:
    """The variants that run with a line of one of these shaders."""
    return frozenset(
        choice.variant
        for choice in planned.choices
        if choice.plan and choice.variant in planned.chosen
        for name in {origin.file for step in choice.plan.steps for origin in step.origins if origin}
        if Path(name).absolute() in files
    )
