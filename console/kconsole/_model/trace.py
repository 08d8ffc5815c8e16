"""What the simulator says of one element, and of the cost of each line. Its text is the user's, unescaped."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, NamedTuple

from kconsole._api.tensor import Shape
from kconsole._model.plan import Origin


class Element(NamedTuple):
    """An element of an output or of scratch."""

    tensor: str
    position: Shape

    def __str__(self) -> str:
        return f"{self.tensor}{list(self.position) or ''}"


@dataclass(frozen=True)
class Entry:
    """A row of a trace, with the rows that fold away under it."""

    kind: Literal["line", "call", "iteration", "folded"]
    """A line holds its calls and its loop's iterations. `folded` stands for iterations that are left out."""
    text: str
    """The rendered source of a line, or else a caption."""
    origin: Origin | None = None
    """A line's place in the author's file."""
    values: tuple[str, ...] = ()
    """What it read, decided and computed, in order, such as `sum = 1.5`."""
    faults: tuple[str, ...] = ()
    """Indices out of range, and the like."""
    writes: bool = False
    """Whether it, or a row under it, writes the element."""
    children: tuple[Entry, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Trace:
    """The lines that one invocation ran in the simulator."""

    element: Element
    got: str
    """The simulator's value, which a device may not share."""
    want: str | None
    """The reference's. Scratch has none."""
    invocation: str | None
    """Which one this is, and of which pass, in words. It is None where nothing writes the element."""
    lanes: int
    entries: tuple[Entry, ...] = ()
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Cost:
    """The model's counts for a line, or for several, summed over a dispatch."""

    issued: float = 0
    """Statements, counted once for each subgroup in which any lane ran them."""
    busy: float = 0
    """The same, each weighted by the share of its lanes that were active."""
    used_bytes: float = 0
    fetched_bytes: float = 0
    """Of storage memory, read or written, in whole 32-byte sectors."""
    bank_requests: float = 0
    bank_cycles: float = 0
    """Of workgroup memory. Without a conflict, a request takes one cycle."""

    @property
    def active(self) -> float | None:
        """The share of lanes active."""
        return self.busy / self.issued if self.issued else None

    @property
    def used(self) -> float | None:
        """Bytes used over bytes fetched."""
        return self.used_bytes / self.fetched_bytes if self.fetched_bytes else None

    @property
    def conflicts(self) -> float | None:
        """Cycles for each request: 1 is no conflict, and 32 the worst."""
        return self.bank_cycles / self.bank_requests if self.bank_requests else None

    @property
    def total(self) -> float:
        """Statements, sectors and bank cycles, each counted as one. It ranks kernels, and is no time."""
        return self.issued + self.fetched_bytes / SECTOR_BYTES + self.bank_cycles


SECTOR_BYTES = 32


class SourceLine(NamedTuple):
    number: int
    """It counts from 1 in `Step.wgsl`."""
    origin: Origin | None
    text: str
    cost: Cost | None
    """It is None where nothing ran."""


@dataclass(frozen=True)
class PassCosts:
    step: int
    """Its place in `Plan.steps`."""
    label: str
    lines: tuple[SourceLine, ...]
    """The functions that ran, as rendered. The engine's own, such as `load_x`, count at their callers."""
    cost: Cost


class Hotspot(NamedTuple):
    step: int
    number: int
    """That of its `SourceLine`."""
    origin: Origin | None
    message: str


@dataclass(frozen=True, kw_only=True)
class Costs:
    """A model of where a kernel wastes memory traffic and lanes. Nothing in it is measured."""

    passes: tuple[PassCosts, ...]
    worst: tuple[Hotspot, ...]
    """Up to three, worst first."""
    lanes: int
    notes: tuple[str, ...]
    """The first says that this is a model, and what it assumes. Show them with the figures."""

    @property
    def total(self) -> float:
        return sum(each.cost.total for each in self.passes)
