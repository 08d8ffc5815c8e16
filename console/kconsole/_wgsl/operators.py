"""WGSL's operators on constant values."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

from kconsole._base.text import hint
from kconsole._wgsl.errors import WgslError
from kconsole._wgsl.types import (
    ABSTRACT_INT,
    BOOL,
    FLOATS,
    INTEGERS,
    U32,
    Array,
    Matrix,
    Scalar,
    Struct,
    Vector,
)
from kconsole._wgsl.values import (
    Value,
    cast,
    common_scalar,
    componentwise,
    converted,
    filled,
    mapped,
    parts,
    represented,
    with_scalar,
)

NUMBERS = (*INTEGERS, *FLOATS)
SCALARS = (*NUMBERS, BOOL)
SIGNED = tuple(scalar for scalar in NUMBERS if scalar != U32)


def plain(function: Callable[..., Any]) -> Callable[..., Any]:
    """Fits a function that does not care for the scalar type to `componentwise`."""
    return lambda scalar, *numbers: function(*numbers)


def _divide(scalar: Scalar, a: Any, b: Any) -> Any:
    if scalar in FLOATS:
        return a / b
    return represented(abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1), scalar)


def _remainder(scalar: Scalar, a: Any, b: Any) -> Any:
    return math.fmod(a, b) if scalar in FLOATS else a - b * _divide(scalar, a, b)


_ARITHMETIC: dict[str, tuple[Callable[..., Any], Sequence[Scalar]]] = {
    "+": (plain(operator.add), NUMBERS),
    "-": (plain(operator.sub), NUMBERS),
    "*": (plain(operator.mul), NUMBERS),
    "/": (_divide, NUMBERS),
    "%": (_remainder, NUMBERS),
    "&": (plain(operator.and_), (*INTEGERS, BOOL)),
    "|": (plain(operator.or_), (*INTEGERS, BOOL)),
    "^": (plain(operator.xor), INTEGERS),
    "&&": (plain(operator.and_), (BOOL,)),
    "||": (plain(operator.or_), (BOOL,)),
}
_COMPARISONS = {
    "<": operator.lt,
    ">": operator.gt,
    "<=": operator.le,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}
_PREFIXES: dict[str, tuple[Callable[..., Any], Sequence[Scalar]]] = {
    "-": (operator.neg, SIGNED),
    "~": (operator.invert, INTEGERS),
    "!": (operator.not_, (BOOL,)),
}


def unary(symbol: str, value: Value) -> Value:
    if symbol not in _PREFIXES:
        raise WgslError("a pointer is not a constant expression")
    function, allowed = _PREFIXES[symbol]
    return componentwise(f"'{symbol}'", plain(function), [value], allowed)


def _shift(symbol: str, left: Value, right: Value) -> Value:
    scalar = common_scalar([left], f"'{symbol}'", INTEGERS)
    if not isinstance(left.type, Scalar | Vector):
        raise WgslError(f"'{symbol}' cannot take {left.type}")

    def shift(number: int, bits: int) -> Any:
        if bits >= 32 and scalar != ABSTRACT_INT:
            raise WgslError(f"{scalar} cannot be shifted by {bits} bits")
        return number >> bits if symbol == ">>" else represented(number << min(bits, 64), scalar)

    return Value(left.type, mapped(shift, left.data, converted(right, with_scalar(left.type, U32)).data))


def total(values: Sequence[Value]) -> Value:
    """The sum, from the left."""
    return functools.reduce(functools.partial(binary, "+"), values)


def _with_matrix(symbol: str, left: Value, right: Value) -> Value:
    scalar = common_scalar([left, right], f"'{symbol}'", FLOATS)
    left, right = cast(left, scalar), cast(right, scalar)
    match symbol, left.type, right.type:
        case "+" | "-", a, b if a == b:
            columns = [binary(symbol, *pair) for pair in zip(parts(left), parts(right), strict=True)]
        case "*", Matrix(), Scalar():
            columns = [binary("*", column, right) for column in parts(left)]
        case "*", Scalar() | Matrix(), Matrix():
            columns = [binary("*", left, column) for column in parts(right)]
        case "*", Matrix(count=count), Vector(count=rows) if count == rows:
            return total([binary("*", *pair) for pair in zip(parts(left), parts(right), strict=True)])
        case "*", Vector(), Matrix(count=count):
            sums = [total(parts(binary("*", left, column))).data for column in parts(right)]
            return Value(Vector(scalar, count), tuple(sums))
        case _:
            raise WgslError(f"'{symbol}' cannot take {left.type} and {right.type}")
    column = Vector(scalar, len(columns[0].data))
    return Value(Matrix(column, len(columns)), tuple(value.data for value in columns))


def binary(symbol: str, left: Value, right: Value) -> Value:
    if symbol in ("<<", ">>"):
        return _shift(symbol, left, right)
    if isinstance(left.type, Matrix) or isinstance(right.type, Matrix):
        return _with_matrix(symbol, left, right)
    if symbol in _COMPARISONS:
        return componentwise(f"'{symbol}'", plain(_COMPARISONS[symbol]), [left, right], SCALARS, BOOL)
    function, allowed = _ARITHMETIC[symbol]
    return componentwise(f"'{symbol}'", function, [left, right], allowed)


def index(base: Value, position: Value) -> Value:
    if not isinstance(base.type, Vector | Matrix | Array) or position.type not in INTEGERS:
        raise WgslError(f"{base.type} cannot be indexed by {position.type}")
    if position.data is None:
        return filled(base.type.element, zero=False)
    if not 0 <= position.data < len(base.data):
        raise WgslError(f"the index {position.data} is out of the bounds of {base.type}")
    return Value(base.type.element, base.data[position.data])


def access(base: Value, name: str) -> Value:
    if isinstance(base.type, Struct):
        for member, data in zip(base.type.members, base.data, strict=True):
            if member.name == name:
                return Value(member.type, data)
        names = [member.name for member in base.type.members]
        raise WgslError(f"{base.type} has no member {name}.{hint(name, names, 'members')}")
    if isinstance(base.type, Vector) and len(name) <= 4:
        for letters in ("xyzw", "rgba"):
            if set(name) <= set(letters[: base.type.count]):
                data = tuple(base.data[letters.index(letter)] for letter in name)
                element = base.type.element
                return Value(Vector(element, len(data)), data) if len(data) > 1 else Value(element, data[0])
    raise WgslError(f"{base.type} has no member {name}")
