"""What a reference or a pointer is while a shader runs: a variable, and a path into it."""

from __future__ import annotations

from typing import NamedTuple, Protocol

import numpy as np

from kconsole._wgsl.arrays import Data
from kconsole._wgsl.types import Type
from kconsole._worker.simulator.events import AccessKind, Mask, OutOfRange, Variable
from kconsole._worker.simulator.machine import Machine
from kconsole._worker.simulator.masks import narrow, without


class Field(NamedTuple):
    """A struct's member, or a vector's component by its letter."""

    container: Type
    position: int
    name: str


class Element(NamedTuple):
    container: Type
    indices: Data


Path = tuple[Field | Element, ...]


class Memory(Protocol):
    """Holds the value of one variable."""

    variable: Variable

    def load(self, path: Path, type_: Type, mask: Mask, line: int) -> Data: ...

    def store(self, path: Path, type_: Type, data: Data, mask: Mask, line: int) -> None: ...


class Location(NamedTuple):
    memory: Memory
    path: Path


def in_range(
    machine: Machine,
    variable: Variable | None,
    element: Element,
    count: int,
    kind: AccessKind,
    mask: Mask | None,
    line: int,
) -> tuple[Data, Mask | None]:
    """The indices, all brought below `count`, and those of `mask` whose index was. It reports the others."""
    indices = element.indices.view(np.uint32)
    if (indices[0] if len(indices) == 1 else indices.max()) < count:
        return indices, mask
    outside = indices >= count
    if mask is not None and (faulty := narrow(mask, outside)) is not None:
        for observer in machine.listeners("out_of_range"):
            given = machine.widened(element.indices.astype(np.int64))
            site = machine.site(line)
            observer.out_of_range(OutOfRange(site, variable, kind, element.container, count, given, faulty))
        mask = without(mask, faulty)
    return indices * ~outside, mask
