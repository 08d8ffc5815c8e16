"""The rows of a trace while it is recorded. Loops are folded as they run, so a long one takes no memory."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from kconsole._model.plan import Origin
from kconsole._model.trace import Entry

MAX_VALUES = 32
"""The most that one row lists."""

Mark: TypeAlias = Literal["writes", "fault", "not finite"]
"""The first iteration of a loop that has one of these is never folded."""


@dataclass
class Row:
    kind: Literal["line", "call", "iteration", "folded"]
    text: str = ""
    line: int = 0
    origin: Origin | None = None
    values: list[str] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    marks: set[Mark] = field(default_factory=set)
    """Its own, and those of the rows under it."""
    children: list[Row] = field(default_factory=list)
    numbers: range = range(0)
    """The iterations that it stands for."""

    def entry(self) -> Entry:
        text, values = self.text, self.values
        if self.kind in ("iteration", "folded"):
            first, last = self.numbers[0], self.numbers[-1]
            text = f"iteration {first:,}" if first == last else f"iterations {first:,} to {last:,}"
            text += ", folded" * (self.kind == "folded")
        if len(values) > MAX_VALUES:
            values = [*values[: MAX_VALUES - 1], "...", values[-1]]
        children = tuple(child.entry() for child in self.children)
        writes = "writes" in self.marks
        return Entry(self.kind, text, self.origin, tuple(values), tuple(self.faults), writes, children)

    def note(self, value: str) -> None:
        if self.values[-1:] != [value]:
            self.values[MAX_VALUES:] = [value]


@dataclass
class Loop:
    """A loop that the invocation is in."""

    row: Row
    shown: int
    """How many of its first iterations stay."""
    count: int = 0
    _marks: set[Mark] = field(default_factory=set)

    def begin(self, iteration: Row) -> None:
        """Folds the iteration before, now that it is not the last, unless it is worth seeing."""
        rows = self.row.children
        if self.count:
            before = rows[-1]
            if self.count > self.shown and before.marks <= self._marks:
                rows[-1] = Row("folded", numbers=before.numbers, marks=before.marks)
                if rows[-2:-1] and rows[-2].kind == "folded":
                    rows.pop()
                    rows[-1].numbers = range(rows[-1].numbers.start, self.count)
                    rows[-1].marks |= before.marks
            self._marks |= before.marks
        iteration.numbers = range(self.count, self.count + 1)
        self.count += 1
        rows.append(iteration)
