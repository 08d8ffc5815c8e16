"""WGSL values as NumPy arrays, with one value for each of many invocations."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from kconsole._wgsl.errors import WgslError
from kconsole._wgsl.types import (
    ABSTRACT_FLOAT,
    ABSTRACT_INT,
    BOOL,
    F16,
    F32,
    I32,
    U32,
    Array,
    Matrix,
    Scalar,
    Struct,
    Type,
    Vector,
)
from kconsole._wgsl.values import Value, represented, scalar_of

Data: TypeAlias = Any
"""A WGSL value in each of many invocations.

It is an array whose last axis is the invocations, or has length 1 where all have the same value. A vector has
one axis before that, a matrix two (column, row), and an array one more than its element. A struct is a tuple
of its members' data, and so is an array of structs, with the array's axis first in each member.
"""

DTYPES: dict[Scalar, Any] = {
    BOOL: np.bool_,
    I32: np.int32,
    U32: np.uint32,
    F32: np.float32,
    F16: np.float16,
    ABSTRACT_INT: np.int64,
    ABSTRACT_FLOAT: np.float64,
}


def each_array(function: Callable[..., Any], *data: Data) -> Data:
    """Applies a function to the corresponding arrays of values of one type."""
    if isinstance(data[0], tuple):
        return tuple(each_array(function, *members) for members in zip(*data, strict=True))
    return function(*data)


def _stack(*arrays: Any) -> Any:
    stacked = np.empty(
        (len(arrays), *arrays[0].shape[:-1], max(a.shape[-1] for a in arrays)), arrays[0].dtype
    )
    for n, array in enumerate(arrays):
        stacked[n] = array
    return stacked


def stack(*parts: Data) -> Data:
    """The vector, matrix or array of those parts."""
    return each_array(_stack, *parts)


def zeros(type_: Type, counts: tuple[int, ...] = ()) -> Data:
    """The zero value of a type, or of arrays of it."""
    match type_:
        case Scalar():
            return np.zeros((*counts, 1), DTYPES[type_])
        case Vector(count=count) | Matrix(count=count) | Array(count=int(count)):
            return zeros(type_.element, (*counts, count))
        case Struct():
            return tuple(zeros(member.type, counts) for member in type_.members)
    raise WgslError(f"there is no value of the type {type_}")


def to_data(value: Value) -> Data:
    """A constant, as all invocations have it."""
    if scalar := scalar_of(value.type):
        return np.array(value.data, DTYPES[scalar])[..., None]
    match type_ := value.type:
        case Struct():
            return tuple(to_data(Value(m.type, d)) for m, d in zip(type_.members, value.data, strict=True))
        case Array():
            return stack(*(to_data(Value(type_.element, part)) for part in value.data))
    raise WgslError(f"there is no value of the type {type_}")


def to_constant(type_: Type, data: Data) -> Value:
    """The first invocation's value. Raises `WgslError` where that is not finite."""
    match type_:
        case Scalar():
            return Value(type_, represented(data[0].item(), type_))
        case Struct():
            members = zip(type_.members, data, strict=True)
            return Value(type_, tuple(to_constant(member.type, part).data for member, part in members))
        case Vector() | Matrix():
            return Value(type_, tuple(to_constant(type_.element, part).data for part in data))
    raise WgslError(f"no built-in function gives {type_}")
