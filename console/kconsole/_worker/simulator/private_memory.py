"""The variables of which each invocation has its own: those of the function and private address spaces."""

from __future__ import annotations

from typing import Any

import numpy as np

from kconsole._wgsl.arrays import Data, each_array
from kconsole._wgsl.types import Array, Matrix, Struct, Type, Vector
from kconsole._worker.simulator.events import AccessKind, Mask, Variable
from kconsole._worker.simulator.locations import Field, Path, in_range
from kconsole._worker.simulator.machine import Machine
from kconsole._worker.simulator.masks import blend, zeroed


def _follow(
    machine: Machine,
    variable: Variable | None,
    data: Data,
    path: Path,
    kind: AccessKind,
    mask: Mask,
    line: int,
) -> tuple[Data, tuple[Any, ...], Mask | None]:
    """The member that a path leads into, the indices into its first axes, and who kept within them."""
    keys: list[Any] = []
    valid: Mask | None = mask
    for part in path:
        if not isinstance(part, Field):
            assert isinstance(part.container, Array | Matrix | Vector)
            indices, valid = in_range(machine, variable, part, part.container.count or 0, kind, valid, line)
            keys.append(int(indices[0]) if len(indices) == 1 else indices)
        elif isinstance(part.container, Struct):
            data = data[part.position]
        else:
            keys.append(part.position)
    return data, tuple(keys), valid


def _vary(keys: tuple[Any, ...]) -> bool:
    return any(type(key) is not int for key in keys)


def part_of(
    machine: Machine, variable: Variable | None, whole: Data, path: Path, mask: Mask, line: int
) -> Data:
    """What a path leads to in a value. It may be a view of that value."""
    data, keys, valid = _follow(machine, variable, whole, path, "read", mask, line)

    def gather(array: Any) -> Any:
        own = machine.invocations if array.shape[-1] > 1 else 0
        return np.ascontiguousarray(np.moveaxis(array[(*keys, ..., own)], 0, -1))

    data = each_array(gather if _vary(keys) else lambda array: array[keys], data)
    return data if valid is mask else zeroed(data, valid)


class PrivateMemory:
    """Its data is shared with the values that were stored or loaded, and copied before a part is written."""

    def __init__(self, machine: Machine, variable: Variable) -> None:
        self.variable = variable
        self._machine = machine

    def declare(self, data: Data, mask: Mask) -> None:
        """The variable's life begins in those invocations. What it holds in the others does not matter."""
        self._data, self._holders, self._shared = data, mask, True

    def load(self, path: Path, type_: Type, mask: Mask, line: int) -> Data:
        if not path:
            self._shared = True
            return self._data
        data = part_of(self._machine, self.variable, self._data, path, mask, line)
        return data if self._shared else each_array(np.ndarray.copy, data)

    def store(self, path: Path, type_: Type, data: Data, mask: Mask, line: int) -> None:
        if not path:
            self._data = data if mask is self._holders else blend(mask, data, self._data)
            self._shared = True
            return
        if self._shared:
            self._data, self._shared = each_array(self._copy, self._data), False
        member, keys, valid = _follow(self._machine, self.variable, self._data, path, "write", mask, line)
        if valid is None:
            return
        if _vary(keys):
            active = self._machine.active(valid)
            places = (*(key if type(key) is int else key[active] for key in keys), ..., active)

            def scatter(array: Any, new: Any) -> None:
                array[places] = np.moveaxis(new[..., active] if new.shape[-1] > 1 else new, -1, 0)

            each_array(scatter, member, data)
        else:
            where = True if valid is self._holders else valid
            each_array(lambda array, new: np.copyto(array[keys], new, where=where), member, data)

    def _copy(self, array: Any) -> Any:
        copy = np.empty((*array.shape[:-1], len(self._holders)), array.dtype)
        copy[...] = array
        return copy
