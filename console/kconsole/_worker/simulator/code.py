"""Compiled expressions: closures that take a mask, with what is known of them before they run."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

from kconsole._wgsl import values
from kconsole._wgsl.arrays import Data, to_data, zeros
from kconsole._wgsl.errors import WgslError
from kconsole._wgsl.types import ABSTRACT_FLOAT, ABSTRACT_INT, Type
from kconsole._wgsl.values import Value, scalar_of
from kconsole._worker.simulator.errors import Lacking
from kconsole._worker.simulator.events import Mask, Space
from kconsole._worker.simulator.locations import Location

MAX_VALUE_BYTES = 1 << 20


class Code(NamedTuple):
    """An expression that gives a value. Only a constant can be of an abstract type."""

    type: Type
    run: Callable[[Mask], Data]
    constant: Value | None = None


class Reference(NamedTuple):
    """An expression that names memory, or a pointer to it."""

    type: Type
    """What is stored there."""
    space: Space
    run: Callable[[Mask], Location]
    writable: bool
    is_pointer: bool = False


class Effect(NamedTuple):
    """A call that gives no value."""

    run: Callable[[Mask], object]


Compiled: TypeAlias = Code | Reference | Effect


def constant(value: Value) -> Code:
    data = functools.cache(lambda: to_data(value))
    return Code(value.type, lambda mask: data(), value)


def value_type(type_: Type) -> Type:
    """The type, if the simulator can hold one of its values in each invocation."""
    if type_.size > MAX_VALUE_BYTES:
        raise Lacking(
            f"{type_} takes {type_.size:,} bytes, past the limit of {MAX_VALUE_BYTES:,} for a value"
        )
    zeros(type_)
    return type_


def loaded(operand: Compiled, line: int) -> Code:
    """The value of an expression, by WGSL's load rule."""
    if isinstance(operand, Code):
        return operand
    if isinstance(operand, Effect):
        raise WgslError("this call gives no value")
    type_, locate = operand.type, operand.run
    if operand.is_pointer:
        raise WgslError("expected a value, found a pointer")
    value_type(type_)

    def load(mask: Mask) -> Data:
        memory, path = locate(mask)
        return memory.load(path, type_, mask, line)

    return Code(type_, load)


def pointer(operand: Compiled, what: str) -> Reference:
    if not isinstance(operand, Reference) or not operand.is_pointer:
        raise WgslError(f"{what} needs a pointer")
    return operand


def converted(code: Code, type_: Type) -> Code:
    """Converts as WGSL does unasked."""
    if code.type == type_:
        return code
    if code.constant is None:
        raise WgslError(f"expected a value of the type {type_}, found {code.type}")
    return constant(values.converted(code.constant, type_))


def is_abstract(type_: Type) -> bool:
    return scalar_of(type_) in (ABSTRACT_INT, ABSTRACT_FLOAT)


@functools.lru_cache(maxsize=64)
def _concrete_constant(code: Code) -> Code:
    """A shader may index a long table in many places."""
    assert code.constant
    return constant(values.concrete(code.constant))


def concrete(code: Code) -> Code:
    return _concrete_constant(code) if is_abstract(code.type) else code


def unknown(type_: Type) -> Value:
    """A stand-in, from which the operations on constants work out a result's type."""
    return values.filled(type_, zero=False)


def folded(function: Callable[..., Value], operands: Sequence[Code]) -> Code | None:
    """The constant result, if there is one.

    Compilers differ in which faults of a constant they refuse, such as an infinity or a division by zero in a
    branch that never runs. The device's has the last word, so such an operation is left to run.
    """
    if any(operand.constant is None for operand in operands):
        return None
    try:
        return constant(function(*(operand.constant for operand in operands)))
    except WgslError:
        if all(is_abstract(operand.type) for operand in operands):
            raise
        return None


def applied(type_: Type, function: Callable[..., Data], operands: Sequence[Code]) -> Code:
    """A function of the operands' data alone."""
    runs = [operand.run for operand in operands]
    if len(runs) == 1:
        [only] = runs
        return Code(type_, lambda mask: function(only(mask)))
    return Code(type_, lambda mask: function(*[run(mask) for run in runs]))
