"""The values of constant expressions, and WGSL's conversions between their types."""

from __future__ import annotations

import math
import struct
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from kconsole._base.text import show
from kconsole._wgsl.errors import WgslError
from kconsole._wgsl.types import (
    ABSTRACT_FLOAT,
    ABSTRACT_INT,
    BOOL,
    F16,
    F32,
    FLOATS,
    I32,
    INTEGERS,
    U32,
    Array,
    Matrix,
    Scalar,
    Struct,
    Type,
    Vector,
)

RANGES = {
    ABSTRACT_INT: range(-(1 << 63), 1 << 63),
    I32: range(-(1 << 31), 1 << 31),
    U32: range(1 << 32),
}
FORMATS = {BOOL: "<I", I32: "<i", U32: "<I", F32: "<f", F16: "<e", ABSTRACT_FLOAT: "<d"}
_AUTOMATIC = {ABSTRACT_INT: (I32, U32, *FLOATS), ABSTRACT_FLOAT: (F32, F16)}
_CONCRETE = {ABSTRACT_INT: I32, ABSTRACT_FLOAT: F32}


class Value(NamedTuple):
    type: Type
    data: Any
    """A number or a bool, or a tuple of the data of its parts. A number that awaits an override is None."""


def scalar_of(type_: Type) -> Scalar | None:
    """The scalar type of which a vector, matrix or array is made."""
    while isinstance(type_, Vector | Matrix | Array):
        type_ = type_.element
    return type_ if isinstance(type_, Scalar) else None


def with_scalar(type_: Type, scalar: Scalar) -> Type:
    """A type of the same shape, made of another scalar type."""
    match type_:
        case Vector():
            return Vector(scalar, type_.count)
        case Matrix():
            return Matrix(Vector(scalar, type_.element.count), type_.count)
        case Array():
            return Array(with_scalar(type_.element, scalar), type_.count)
    return scalar


def filled(type_: Type, zero: bool) -> Value:
    """The zero value of a type, or else a value of which nothing is known yet."""
    match type_:
        case Scalar():
            return Value(type_, cast_number(0, I32, type_) if zero else None)
        case Vector(count=count) | Matrix(count=count) | Array(count=int(count)):
            return Value(type_, (filled(type_.element, zero).data,) * count)
        case Struct():
            return Value(type_, tuple(filled(member.type, zero).data for member in type_.members))
    raise WgslError(f"there is no constant of the type {type_}")


def mapped(function: Callable[..., Any], *data: Any) -> Any:
    """Applies a function to corresponding numbers. A lone number goes with each of a composite's."""
    if count := next((len(part) for part in data if isinstance(part, tuple)), 0):
        columns = (part if isinstance(part, tuple) else (part,) * count for part in data)
        return tuple(mapped(function, *numbers) for numbers in zip(*columns, strict=True))
    return None if None in data else function(*data)


def represented(number: Any, scalar: Scalar) -> Any:
    """The number as that type holds it. A float is rounded, and a number out of range is an error."""
    if scalar == BOOL:
        return bool(number)
    if scalar in INTEGERS:
        if int(number) in RANGES[scalar]:
            return int(number)
    else:
        try:
            [rounded] = struct.unpack(FORMATS[scalar], struct.pack(FORMATS[scalar], float(number)))
            if math.isfinite(rounded):
                return rounded
        except OverflowError:
            pass
    raise WgslError(f"{show(number)} is out of the range of {scalar}")


def wrapped(number: Any, scalar: Scalar) -> Any:
    """The result of arithmetic in that type: a concrete integer wraps around."""
    if scalar in (I32, U32):
        return (number - RANGES[scalar].start) % (1 << 32) + RANGES[scalar].start
    return represented(number, scalar)


def cast_number(number: Any, source: Scalar, target: Scalar) -> Any:
    """Converts as a value constructor such as `u32(x)` does."""
    if source in FLOATS and target in INTEGERS:
        limits = RANGES[target]
        # A float stops at the largest integer that its own type holds too.
        largest = limits.stop - (limits.stop >> 24 if source == F32 else 1)
        return max(limits.start, min(int(number), largest))
    return represented(number, target) if source == ABSTRACT_INT else wrapped(number, target)


def cast(value: Value, scalar: Scalar) -> Value:
    """Converts each number as a value constructor does."""
    if (source := scalar_of(value.type)) is None:
        raise WgslError(f"{value.type} cannot be converted to {scalar}")
    return Value(
        with_scalar(value.type, scalar), mapped(lambda n: cast_number(n, source, scalar), value.data)
    )


def converts(source: Type, target: Type) -> bool:
    """Whether WGSL takes the one type for the other unasked, which it does only with an abstract type."""
    if source == target:
        return True
    old, new = scalar_of(source), scalar_of(target)
    return bool(old and new and new in _AUTOMATIC.get(old, ()) and with_scalar(source, new) == target)


def converted(value: Value, type_: Type) -> Value:
    """Converts as WGSL does unasked."""
    if value.type == type_:
        return value
    if converts(value.type, type_) and (scalar := scalar_of(type_)):
        return cast(value, scalar)
    raise WgslError(f"expected a value of the type {type_}, found {value.type}")


def concrete(value: Value) -> Value:
    """An abstract integer becomes an i32, and an abstract float an f32."""
    scalar = scalar_of(value.type)
    return cast(value, _CONCRETE[scalar]) if scalar in _CONCRETE else value


def common_scalar(values: Iterable[Value], what: str, allowed: Sequence[Scalar]) -> Scalar:
    """The first of the `allowed` types to which the numbers of all the values convert unasked."""
    types = [value.type for value in values]
    sources = set(map(scalar_of, types))
    for target in allowed:
        if all(s is not None and (s == target or target in _AUTOMATIC.get(s, ())) for s in sources):
            return target
    raise WgslError(f"{what} cannot take {' and '.join(dict.fromkeys(map(str, types)))}")


def componentwise(
    what: str,
    function: Callable[..., Any],
    values: Sequence[Value],
    allowed: Sequence[Scalar],
    result: Scalar | None = None,
) -> Value:
    """Applies `function(scalar type, *numbers)` across scalars and vectors, once they have a common type."""
    scalar = common_scalar(values, what, allowed)
    shapes = {with_scalar(value.type, scalar) for value in values} - {scalar}
    if len(shapes) > 1 or not all(isinstance(shape, Vector) for shape in shapes):
        raise WgslError(f"{what} cannot take {' and '.join(str(value.type) for value in values)}")

    def apply(*numbers: Any) -> Any:
        try:
            return wrapped(function(scalar, *numbers), result or scalar)
        except (ArithmeticError, ValueError):
            raise WgslError(f"{what} has no {scalar} result for {' and '.join(map(str, numbers))}") from None

    data = mapped(apply, *(cast(value, scalar).data for value in values))
    return Value(with_scalar(shapes.pop() if shapes else scalar, result or scalar), data)


def parts(value: Value) -> list[Value]:
    """The components of a vector, or the columns of a matrix. Any other value is its own one part."""
    if isinstance(value.type, Vector | Matrix):
        return [Value(value.type.element, data) for data in value.data]
    return [value]
