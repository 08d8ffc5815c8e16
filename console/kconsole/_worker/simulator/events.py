"""What the simulator tells its observers.

Lines count from 1 in `Step.wgsl`. A mask has one bool for each invocation of the batch, and at least one is
true. No array of an event changes later, so an observer may keep it, and must not write to it. Data means
nothing where the mask is false.
"""

from __future__ import annotations

import functools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from kconsole._model.plan import Extent3, Origin, Slot, Step
from kconsole._wgsl import Module, tree
from kconsole._wgsl.arrays import Data as Data
from kconsole._wgsl.types import Array, Matrix, Struct, Type, stride

Mask: TypeAlias = NDArray[np.bool_]
Indices: TypeAlias = NDArray[np.int64]
Space: TypeAlias = Literal["storage", "uniform", "workgroup", "private", "function"]
AccessKind: TypeAlias = Literal["read", "write", "update"]
"""An `update` is an atomic read-modify-write."""


def value_at(type_: Type, data: Data, invocation: int) -> Any:
    """One invocation's value: a NumPy scalar or array, a dict for a struct, a list for an array of those."""

    def take(part: Data, index: Any) -> Data:
        return tuple(take(member, index) for member in part) if isinstance(part, tuple) else part[index]

    if not isinstance(data, tuple):
        return data[..., invocation if data.shape[-1] > 1 else 0].copy()[()]
    if isinstance(type_, Array):
        return [value_at(type_.element, take(data, n), invocation) for n in range(type_.count or 0)]
    assert isinstance(type_, Struct)
    return {m.name: value_at(m.type, part, invocation) for m, part in zip(type_.members, data, strict=True)}


class Site(NamedTuple):
    """A place in the running shader."""

    line: int
    callers: tuple[int, ...]
    """The lines of the calls that led here, the entry point's first."""

    def author_line(self, step: Step) -> int:
        """The innermost of these lines that the author wrote: for one in `load_x`, the line that calls it."""
        return next((n for n in (self.line, *reversed(self.callers)) if step.origins[n - 1]), self.line)

    def origin(self, step: Step) -> Origin | None:
        """The file and line of `author_line`."""
        return step.origins[self.author_line(step) - 1]


@dataclass(frozen=True, eq=False)
class Variable:
    """A `var`. There is one object for each in a dispatch, so it can key a table."""

    name: str
    space: Space
    type: Type
    line: int
    nbytes: int
    """The size of its binding, which can hold guard bytes, or else of its type."""
    slot: Slot | None = None
    """For a storage variable: its offset 0 is byte `slot.offset` of the buffer `slot.buffer`."""


@dataclass(frozen=True, eq=False)
class Dispatch:
    step: Step
    module: Module
    grid: Extent3
    """The workgroups, also of an indirect dispatch."""
    workgroups: Indices
    """Those that run, in order, each as `x + grid[0] * (y + grid[1] * z)`."""
    lanes: int
    """The subgroup size. Invocation `i` of a workgroup is lane `i % lanes` of its subgroup `i // lanes`."""
    variables: Mapping[str, Variable]
    """The storage, uniform and workgroup variables that the entry point uses."""
    statements: frozenset[tree.Node]
    """All that `Observer.statement` could be told of: those of the entry point and of what it calls."""


@dataclass(frozen=True, eq=False)
class Batch:
    """Whole workgroups that run together, in lockstep. Batches run one after another.

    Invocation `i` of the batch has the `local_invocation_index` `i % size` in `workgroups[i // size]`.
    """

    workgroups: Indices
    size: int
    """The invocations of one workgroup."""

    @property
    def count(self) -> int:
        return len(self.workgroups) * self.size

    @functools.cached_property
    def ids(self) -> Indices:
        """Each invocation's number in the whole dispatch: `workgroup * size + local_invocation_index`."""
        return (self.workgroups[:, None] * self.size + np.arange(self.size)).ravel()


def spans(type_: Type, start: int = 0) -> Iterator[tuple[int, int]]:
    """The offset and size of each run of bytes that a value of that type occupies, without its padding."""
    if isinstance(type_, Struct):
        for member in type_.members:
            yield from spans(member.type, start + member.offset)
    elif isinstance(type_, Array | Matrix) and [*spans(type_.element)] != [(0, stride(type_.element))]:
        for n in range(type_.count or 0):
            yield from spans(type_.element, start + n * stride(type_.element))
    else:
        yield start, type_.size


class Access(NamedTuple):
    """A load or store of storage, uniform or workgroup memory. `a[i] += x` is a read and then a write."""

    site: Site
    variable: Variable
    kind: AccessKind
    atomic: str | None
    """The built-in, such as `atomicLoad` or `atomicAdd`, if the access is atomic."""
    type: Type
    """What is moved: `a[i].x` moves a scalar, and `a[i].xy` the whole vector. See `spans`."""
    offsets: Indices
    """For each invocation, bytes from the variable's start. Each workgroup has its own workgroup memory."""
    mask: Mask
    """It leaves out the invocations whose index was out of range."""
    data: Data
    """What was read or written. For an `update` it is the operand."""


class OutOfRange(NamedTuple):
    """An access through an index that is out of range, in any address space. It reads zero, or is dropped."""

    site: Site
    variable: Variable | None
    """It is None where a value, such as a `let` or a `const`, is indexed."""
    kind: AccessKind
    indexed: Type
    """The array, matrix or vector."""
    length: int
    """Its elements. For a runtime-sized array they are those of the binding."""
    indices: Indices
    """One for each invocation. A u32 that wrapped below zero is near 2**32."""
    mask: Mask
    """The invocations whose index is out of range."""


class Bound(NamedTuple):
    """A value was given a name, stored or returned."""

    site: Site
    node: tree.Node
    """The declaration, assignment, increment, parameter or `return`."""
    kind: Literal["let", "var", "parameter", "assignment", "return"]
    name: str
    """An assignment through a pointer names the variable behind it, and a `return` its function."""
    path: tuple[str | Data, ...]
    """The members and indices from that name to what was assigned: `a[i].x` has `i`'s data and "x"."""
    type: Type
    data: Data
    mask: Mask
