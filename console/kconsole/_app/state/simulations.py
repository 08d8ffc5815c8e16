"""What the simulator was asked about a case: the trace of an element, or the costs of the lines."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Generic, Literal, NamedTuple, TypeVar

from rich.text import Text

from kconsole._model.plan import Plan
from kconsole._model.results import Check, Miss, Result
from kconsole._model.trace import Element

T = TypeVar("T")


class Suspect(NamedTuple):
    """An element to trace, and the inputs on which it was checked."""

    element: Element
    inputs: Literal["case", "drawn"]


@dataclass(eq=False)
class Simulation(Generic[T]):
    """It stays wanted: for a new plan, as after a save, it is asked again."""

    suspect: Suspect | None = None
    """For a trace. None is the worst element in the simulator."""
    urgent: bool = True
    """Whether a key asked for it, so that it goes ahead of other work."""
    plan: Plan | None = None
    digest: str = ""
    """That of `plan`, for which it was last asked."""
    pending: bool = False
    reply: T | None = None
    fault: str = ""
    drawn: dict[int, Sequence[Text]] = field(default_factory=dict)
    """The lines of `reply`, by width."""

    def ask(self, plan: Plan, digest: str) -> None:
        self.plan, self.digest, self.pending, self.urgent = plan, digest, True, False

    def answer(self, reply: T | None, fault: str = "") -> None:
        self.reply, self.fault, self.pending, self.drawn = reply, fault, False, {}


def checks_in_order(result: Result) -> list[Check]:
    """Those with the largest errors come first."""
    return sorted(result.checks, key=lambda check: (not check.wrong, -check.max_share))


def suspects(result: Result | None) -> dict[Suspect, Miss]:
    """The elements that Check lists, worst first."""
    checks = checks_in_order(result) if result else ()
    return {Suspect(Element(c.port, miss.index), c.inputs): miss for c in checks for miss in c.worst}
