"""Compiles operators."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable
from typing import TypeAlias

from kconsole._wgsl import operators
from kconsole._wgsl.arrays import Data
from kconsole._wgsl.errors import WgslError
from kconsole._wgsl.types import BOOL, U32, Matrix, Scalar, Type, Vector
from kconsole._wgsl.values import Value, common_scalar, with_scalar
from kconsole._worker.simulator.arithmetic import PREFIXES, infix
from kconsole._worker.simulator.code import Code, applied, concrete, converted, folded, unknown
from kconsole._worker.simulator.events import Mask
from kconsole._worker.simulator.machine import Machine
from kconsole._worker.simulator.masks import narrow
from kconsole._worker.simulator.overflow import watch

Link: TypeAlias = Callable[[Data, Mask], Data]
"""An operator with its right operand. It takes the left operand's data."""


def prefixed(symbol: str, operand: Code) -> Code:
    if found := folded(functools.partial(operators.unary, symbol), [operand]):
        return found
    return applied(operators.unary(symbol, unknown(operand.type)).type, PREFIXES[symbol], [operand])


@functools.lru_cache(maxsize=1024)
def _types(symbol: str, left: Type, right: Type) -> tuple[Type, Type, Type]:
    """Those that the operands are converted to, and the result's."""
    if not (isinstance(left, Scalar | Vector | Matrix) and isinstance(right, Scalar | Vector | Matrix)):
        raise WgslError(f"'{symbol}' cannot take {left} and {right}")
    result = operators.binary(symbol, unknown(left), unknown(right)).type
    if symbol in ("<<", ">>"):
        return left, with_scalar(right, U32), result
    scalar = common_scalar([Value(left, None), Value(right, None)], f"'{symbol}'", operators.SCALARS)
    return with_scalar(left, scalar), with_scalar(right, scalar), result


def _short_circuit(symbol: str, right: Code) -> Link:
    run = converted(right, BOOL).run

    def both(left: Data, mask: Mask) -> Data:
        return left if (undecided := narrow(mask, left)) is None else left & run(undecided)

    def either(left: Data, mask: Mask) -> Data:
        return left if (undecided := narrow(mask, ~left)) is None else left | run(undecided)

    return both if symbol == "&&" else either


def link(machine: Machine, symbol: str, left: Type, right: Code, line: int) -> tuple[Type, Type, Link]:
    """The type that the left operand must be given, that of the result, and the operation."""
    if symbol in ("&&", "||"):
        return BOOL, BOOL, _short_circuit(symbol, right)
    left, right_type, result = _types(symbol, left, right.type)
    function, run = infix(symbol, left, right_type), converted(right, right_type).run
    if (check := watch(machine, symbol, result, line)) is None:
        return left, result, lambda data, mask: function(data, run(mask))

    def checked(data: Data, mask: Mask) -> Data:
        operands = data, run(mask)
        check(data := function(*operands), operands, mask)
        return data

    return left, result, checked


def chained(machine: Machine, first: Code, rest: Iterable[tuple[str, Code, int]]) -> Code:
    """Applies each operator, with its right operand and line, in a loop: a chain can be very long."""
    links: list[Link] = []
    type_ = first.type
    for symbol, right, line in rest:
        if not links:
            if found := folded(functools.partial(operators.binary, symbol), [first, right]):
                first, type_ = found, found.type
                continue
            first = concrete(first) if symbol in ("<<", ">>") else first
            wanted, type_, operation = link(machine, symbol, first.type, right, line)
            first = converted(first, wanted)
        else:
            _, type_, operation = link(machine, symbol, type_, right, line)
        links.append(operation)
    start = first.run

    def run(mask: Mask) -> Data:
        data = start(mask)
        for operation in links:
            data = operation(data, mask)
        return data

    return Code(type_, run) if links else first
