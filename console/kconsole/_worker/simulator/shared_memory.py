"""The variables that invocations share, as bytes in WGSL's layout: storage, uniform and workgroup memory."""

from __future__ import annotations

import functools
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kconsole._wgsl.arrays import DTYPES, Data, each_array
from kconsole._wgsl.errors import WgslError
from kconsole._wgsl.types import Array, Atomic, Matrix, Scalar, Struct, Type, Vector, round_up, stride
from kconsole._worker.simulator.events import Access, AccessKind, Indices, Mask, Variable
from kconsole._worker.simulator.locations import Field, Path, in_range
from kconsole._worker.simulator.machine import Machine
from kconsole._worker.simulator.masks import zeroed


class _Numbers:
    """Where the numbers of one array of a value's data lie, in units of their size from the value's start."""

    def __init__(self, scalar: Scalar, offsets: Indices) -> None:
        self.dtype = DTYPES[scalar]
        self.stored = np.uint32 if self.dtype is np.bool_ else self.dtype
        self._shift = scalar.size.bit_length() - 1
        self._places = offsets[..., None] >> self._shift if offsets.any() or offsets.ndim else None

    def places(self, addresses: Indices) -> Indices:
        first = addresses >> self._shift
        return first if self._places is None else first + self._places


def _lay_out(type_: Type, offsets: Any) -> Any:
    match type_:
        case (Scalar() as scalar) | Atomic(element=scalar):
            return _Numbers(scalar, np.asarray(offsets))
        case Struct():
            return tuple(_lay_out(member.type, offsets + member.offset) for member in type_.members)
        case Vector(count=count) | Matrix(count=count) | Array(count=int(count)):
            return _lay_out(type_.element, np.add.outer(offsets, np.arange(count) * stride(type_.element)))
    raise WgslError(f"{type_} cannot be loaded or stored whole")


@functools.lru_cache(maxsize=256)
def layout(type_: Type) -> Any:
    """It is built as the type's data is, with a `_Numbers` for each array."""
    return _lay_out(type_, 0)


class Target(NamedTuple):
    """Where an access goes."""

    offsets: Indices
    """Bytes from the variable's start, as data."""
    valid: Mask | None
    """The invocations that kept within range."""


class SharedMemory:
    def __init__(
        self, machine: Machine, variable: Variable, contents: NDArray[np.uint8] | None = None
    ) -> None:
        """Without `contents`, each workgroup has its own."""
        self.variable = variable
        self._machine = machine
        self._listeners = machine.listeners("access")
        self._starts: Indices | None = None
        if contents is not None:
            self._hold(contents)

    def _hold(self, contents: NDArray[np.uint8]) -> None:
        whole = contents[: len(contents) // 4 * 4]
        self.views = {dtype: whole.view(dtype) for dtype in (np.uint32, np.int32, np.float32, np.float16)}

    def clear(self) -> None:
        """Gives each workgroup of a new batch its zeros."""
        nbytes, count = round_up(self.variable.nbytes, 4), len(self._machine.batch.workgroups)
        self._hold(np.zeros(nbytes * count, np.uint8))
        self._starts = self._machine.group * nbytes if count > 1 else None

    def length(self, element: Type, offset: int) -> int:
        """The length of the runtime-sized array at that offset."""
        return (self.variable.nbytes - offset) // stride(element)

    def target(self, path: Path, kind: AccessKind, mask: Mask, line: int) -> Target:
        fixed, varying = 0, None
        valid: Mask | None = mask
        for part in path:
            container = part.container
            if isinstance(part, Field) and isinstance(container, Struct):
                fixed += container.members[part.position].offset
                continue
            assert isinstance(container, Array | Matrix | Vector)
            if isinstance(part, Field):
                fixed += part.position * container.element.size
                continue
            count = container.count or self.length(container.element, fixed)
            indices, valid = in_range(self._machine, self.variable, part, count, kind, valid, line)
            if len(indices) == 1:
                fixed += int(indices[0]) * stride(container.element)
            else:
                offsets = indices.astype(np.int64)
                offsets *= stride(container.element)
                varying = offsets if varying is None else varying + offsets
        return Target(np.array([fixed]) if varying is None else varying + fixed if fixed else varying, valid)

    def addresses(self, offsets: Indices) -> Indices:
        """Bytes from the start of `views`, as data."""
        return offsets if self._starts is None else offsets + self._starts

    def report(
        self, target: Target, kind: AccessKind, atomic: str | None, type_: Type, data: Data, line: int
    ) -> None:
        if self._listeners and target.valid is not None:
            site, offsets = self._machine.site(line), self._machine.widened(target.offsets)
            access = Access(site, self.variable, kind, atomic, type_, offsets, target.valid, data)
            for observer in self._listeners:
                observer.access(access)

    def load(self, path: Path, type_: Type, mask: Mask, line: int, atomic: str | None = None) -> Data:
        target = self.target(path, "read", mask, line)
        addresses = self.addresses(target.offsets)

        def gather(numbers: _Numbers) -> Any:
            stored = self.views[numbers.stored].take(numbers.places(addresses), mode="clip")
            return stored.astype(numbers.dtype, copy=False)

        data = each_array(gather, layout(type_))
        if target.valid is not mask:
            data = zeroed(data, target.valid)
        self.report(target, "read", atomic, type_, data, line)
        return data

    def store(
        self, path: Path, type_: Type, data: Data, mask: Mask, line: int, atomic: str | None = None
    ) -> None:
        target = self.target(path, "write", mask, line)
        if target.valid is None:
            return
        addresses = self._machine.widened(self.addresses(target.offsets))
        active = None if target.valid is self._machine.everyone else self._machine.active(target.valid)
        if active is not None:
            addresses = addresses[active]

        def scatter(numbers: _Numbers, new: Any) -> None:
            whole = active is None or new.shape[-1] == 1
            self.views[numbers.stored][numbers.places(addresses)] = new if whole else new.take(active, -1)

        each_array(scatter, layout(type_), data)
        self.report(target, "write", atomic, type_, data, line)
