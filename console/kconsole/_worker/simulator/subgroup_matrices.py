"""Compiles the built-ins of subgroup matrices.

Every lane holds the whole matrix, by rows. The lanes take turns at the array's elements in a load or a store,
so each check of memory sees them as it does any other access.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from kconsole._api.tensor import ceil_div
from kconsole._wgsl.arrays import DTYPES, Data
from kconsole._wgsl.errors import WgslError
from kconsole._wgsl.types import I32, U32, Array, CooperativeMatrix, Scalar, Type, Vector, stride
from kconsole._wgsl.values import scalar_of
from kconsole._worker.simulator.code import (
    Code,
    Compiled,
    Effect,
    Reference,
    applied,
    concrete,
    converted,
    loaded,
    pointer,
)
from kconsole._worker.simulator.errors import Lacking
from kconsole._worker.simulator.events import Mask
from kconsole._worker.simulator.locations import Element, Location
from kconsole._worker.simulator.machine import Machine
from kconsole._worker.simulator.masks import narrow

_SCALAR_OPERATIONS = {"ScalarAdd": np.add, "ScalarSubtract": np.subtract, "ScalarMultiply": np.multiply}
_SIGNATURES = {"Load": (2, 3), "Store": (1, 4), "Multiply": (1, 2), "MultiplyAccumulate": (0, 3)}
MATRIX_FUNCTIONS = {
    f"subgroupMatrix{name}": counts
    for name, counts in (_SIGNATURES | dict.fromkeys(_SCALAR_OPERATIONS, (0, 2))).items()
}
"""The template arguments and the arguments that each takes."""
_STORED = {
    "f16": np.float16,
    "f32": np.float32,
    "i32": np.int32,
    "u32": np.uint32,
    "i8": np.int8,
    "u8": np.uint8,
}


def _matrix(type_: Type, name: str) -> CooperativeMatrix:
    if not isinstance(type_, CooperativeMatrix):
        raise WgslError(f"{name} needs a subgroup matrix, not {type_}")
    return type_


def _of_first_lanes(machine: Machine, data: Data) -> Any:
    """Each subgroup's value, with the subgroups as the first axis."""
    return data[..., :: machine.lanes].T


def _for_all_lanes(machine: Machine, values: Any) -> Data:
    """The reverse of `_of_first_lanes`, for matrices."""
    data = values.reshape(len(values), -1).T
    return data if len(values) == 1 else data.repeat(machine.lanes, axis=-1)


def _collective(machine: Machine, name: str, line: int) -> Callable[..., None]:
    """What tells the observers of a call, and of the subgroups that did not make it as one."""
    if machine.step.workgroup_size[0] % machine.lanes:
        raise Lacking(f"{name} needs a workgroup whose x extent is a multiple of the {machine.lanes} lanes")
    listeners = machine.listeners("subgroup")

    def report(mask: Mask, *numbers: Data) -> None:
        if listeners:
            lanes = [data.reshape(-1, machine.lanes) for data in (mask, *numbers) if len(data) > 1]
            split = np.any([(each != each[:, :1]).any(axis=1) for each in lanes], axis=0)
            undefined = narrow(mask, split.repeat(machine.lanes))
            for observer in listeners:
                observer.subgroup(machine.site(line), name, mask, undefined)

    return report


class _Placement:
    """Where a matrix lies in an array: as `lines` rows or columns, each in `span` of the array's elements."""

    def __init__(
        self,
        machine: Machine,
        name: str,
        matrix: CooperativeMatrix,
        order: str,
        given: Sequence[Compiled],
        line: int,
    ) -> None:
        self.array: Reference = pointer(given[0], name)
        array = self.array.type
        if self.array.space not in ("storage", "workgroup") or not isinstance(array, Array):
            raise WgslError(f"{name} needs a pointer to an array in storage or workgroup memory")
        scalar = scalar_of(array)
        if (
            not scalar
            or not isinstance(array.element, Scalar | Vector)
            or array.element.size % array.element.alignment
        ):
            raise Lacking(f"the simulator has no {name} for {array}")
        if order not in ("row_major", "col_major"):
            raise WgslError(f"{name} takes row_major or col_major, not {order}")
        self._numbers = [concrete(loaded(number, line)) for number in (given[1], given[-1])]
        if any(number.type not in (I32, U32) for number in self._numbers):
            raise WgslError(f"the offset and the stride of {name} must be integers")
        self._machine, self._report = machine, _collective(machine, name, line)
        self.element, self.dtype, self.stored = array.element, DTYPES[scalar], _STORED[matrix.component]
        self.by_columns = order == "col_major"
        self.lines, self.length = (matrix.rows, matrix.columns)[:: -1 if self.by_columns else 1]
        self.line_bytes = self.length * np.dtype(self.stored).itemsize
        self.span = ceil_div(self.line_bytes, stride(self.element))

    def turns(self, mask: Mask) -> Iterator[tuple[Location, Mask]]:
        """In each turn, the element of each lane, and the lanes that have one."""
        machine, (memory, path) = self._machine, self.array.run(mask)
        offset, step = (number.run(mask).view(np.uint32) for number in self._numbers)
        self._report(mask, offset, step)
        lane, count = (machine.local % machine.lanes).astype(np.uint32), self.lines * self.span
        for first in range(0, count, machine.lanes):
            line, within = np.divmod(lane + first, self.span)
            element = Element(self.array.type, offset + line * step + within)
            takers = narrow(mask, lane + first < count)
            yield Location(memory, (*path, element)), machine.nobody if takers is None else takers


def _load(machine: Machine, matrix: CooperativeMatrix, at: _Placement, line: int) -> Code:
    def run(mask: Mask) -> Data:
        turns = [memory.load(path, at.element, takers, line) for (memory, path), takers in at.turns(mask)]
        subgroups = len(mask) // machine.lanes
        elements = np.concatenate([turn.T.reshape(subgroups, machine.lanes, -1) for turn in turns], axis=1)
        lines = np.ascontiguousarray(elements[:, : at.lines * at.span]).reshape(subgroups, at.lines, -1)
        values = lines.view(at.stored)[..., : at.length].astype(DTYPES[matrix.scalar])
        return _for_all_lanes(machine, values.swapaxes(1, 2) if at.by_columns else values)

    return Code(matrix, run)


def _store(machine: Machine, value: Code, matrix: CooperativeMatrix, at: _Placement, line: int) -> Effect:
    if not at.array.writable:
        raise WgslError("subgroupMatrixStore needs a pointer to an array that it may write")
    if at.line_bytes % stride(at.element):
        raise Lacking(f"the simulator cannot store a part of a {at.element}")

    def run(mask: Mask) -> None:
        subgroups, count = len(mask) // machine.lanes, at.lines * at.span
        values = _of_first_lanes(machine, value.run(mask)).reshape(-1, matrix.rows, matrix.columns)
        lines = np.ascontiguousarray(values.swapaxes(1, 2) if at.by_columns else values, at.stored)
        given = lines.view(at.dtype).reshape(len(lines), count, -1)
        elements = np.zeros((subgroups, count + machine.lanes, given.shape[-1]), at.dtype)
        elements[:, :count] = given
        for turn, ((memory, path), takers) in enumerate(at.turns(mask)):
            data = elements[:, turn * machine.lanes :][:, : machine.lanes].reshape(len(mask), -1).T
            memory.store(path, at.element, data if isinstance(at.element, Vector) else data[0], takers, line)

    return Effect(run)


def _multiply(
    machine: Machine, name: str, operands: Sequence[Code], component: str | None, line: int
) -> Code:
    """The sums have the result's precision, or float32's where that is more."""
    left, right, *sums = (_matrix(operand.type, name) for operand in operands)
    result = CooperativeMatrix.of("result", component or sums[0].component, right.columns, left.rows)
    fits = (left.use, right.use, left.columns, left.component) == (
        "left",
        "right",
        right.rows,
        right.component,
    )
    if not fits or sums not in ([], [result]):
        raise WgslError(f"{name} cannot take {' and '.join(str(operand.type) for operand in operands)}")
    report, dtype = _collective(machine, name, line), DTYPES[result.scalar]
    wide = np.float32 if dtype is np.float16 else dtype

    def run(mask: Mask) -> Data:
        a, b, *added = (
            _of_first_lanes(machine, operand.run(mask)).reshape(-1, each.rows, each.columns).astype(wide)
            for operand, each in zip(operands, (left, right, result), strict=False)
        )
        report(mask)
        return _for_all_lanes(machine, np.asarray(sum(added, a @ b), dtype))

    return Code(result, run)


def filled_matrix(matrix: CooperativeMatrix, arguments: Sequence[Code]) -> Code:
    """The constructor, which takes the value of every element, or else nothing for zeros."""
    if len(arguments) > 1:
        raise WgslError(f"{matrix} is made of one value, not {len(arguments)}")
    zeros = np.zeros((matrix.rows * matrix.columns, 1), DTYPES[matrix.scalar])
    return applied(matrix, lambda *given: sum(given, zeros), [converted(a, matrix.scalar) for a in arguments])


def matrix_call(
    machine: Machine, name: str, template: Sequence[Type | str], arguments: Sequence[Compiled], line: int
) -> Code | Effect:
    """`name` is one of `MATRIX_FUNCTIONS`. `template` has the types, and as text the order in memory."""
    if (len(template), len(arguments)) != (counts := MATRIX_FUNCTIONS[name]):
        raise Lacking(f"the simulator's {name} takes {counts[0]} template arguments and {counts[1]} others")
    operation = name.removeprefix("subgroupMatrix")
    if operation == "Load":
        if isinstance(template[0], str):
            raise WgslError(f"{name} takes a type first, not {template[0]}")
        matrix = _matrix(template[0], name)
        return _load(
            machine, matrix, _Placement(machine, name, matrix, str(template[1]), arguments, line), line
        )
    if operation == "Store":
        value = loaded(arguments[2], line)
        matrix = _matrix(value.type, name)
        at = _Placement(machine, name, matrix, str(template[0]), arguments, line)
        return _store(machine, value, matrix, at, line)
    operands = [loaded(argument, line) for argument in arguments]
    if operation in _SCALAR_OPERATIONS:
        matrix = _matrix(operands[0].type, name)
        return applied(
            matrix, _SCALAR_OPERATIONS[operation], [operands[0], converted(operands[1], matrix.scalar)]
        )
    return _multiply(machine, name, operands, str(template[0]) if template else None, line)
