"""Numbers the scalars and vectors of a variable in order. Each is one cell.

WGSL lets a write to one component of a vector touch the whole vector, so a vector is the unit of a race.
"""

from __future__ import annotations

import functools

import numpy as np

from kconsole._wgsl.types import Array, Matrix, Struct, Type, runtime_array, stride
from kconsole._worker.simulator.events import Indices, Variable


@functools.lru_cache(maxsize=256)
def cell_count(type_: Type) -> int:
    """A runtime-sized array counts as one element."""
    if isinstance(type_, Array | Matrix):
        return (type_.count or 1) * cell_count(type_.element)
    return sum(cell_count(member.type) for member in type_.members) if isinstance(type_, Struct) else 1


def cells_of(variable: Variable) -> int:
    """Those of the whole variable, or of its whole binding."""
    if not (tail := runtime_array(variable.type)):
        return cell_count(variable.type)
    offset, array = tail
    elements = (variable.nbytes - offset) // stride(array.element)
    return cell_count(variable.type) + (elements - 1) * cell_count(array.element)


def cell_at(type_: Type, offsets: Indices) -> Indices:
    """The cell in which each of those bytes lies."""
    if isinstance(type_, Array | Matrix):
        indices, each = offsets // stride(type_.element), cell_count(type_.element)
        if each == 1:
            return indices
        return indices * each + cell_at(type_.element, offsets - indices * stride(type_.element))
    cells, before = np.zeros_like(offsets), 0
    for member in type_.members if isinstance(type_, Struct) else ():
        inside = offsets >= member.offset
        cells[inside] = before + cell_at(member.type, offsets[inside] - member.offset)
        before += cell_count(member.type)
    return cells


def locate(type_: Type, cell: int, start: int = 0) -> tuple[int, Type]:
    """The first byte of a cell, and its type."""
    if isinstance(type_, Array | Matrix):
        index, rest = divmod(cell, cell_count(type_.element))
        return locate(type_.element, rest, start + index * stride(type_.element))
    if not isinstance(type_, Struct):
        return start, type_
    for member in type_.members:
        if cell < cell_count(member.type) or member is type_.members[-1]:
            break
        cell -= cell_count(member.type)
    return locate(member.type, cell, start + member.offset)
