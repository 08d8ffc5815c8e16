"""WGSL's operators and conversions on `Data`, as a running shader has them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from kconsole._wgsl.arrays import DTYPES, Data, stack
from kconsole._wgsl.numeric import total
from kconsole._wgsl.types import F32, FLOATS, I32, INTEGERS, U32, Matrix, Scalar, Type, Vector
from kconsole._wgsl.values import cast_number, scalar_of

PREFIXES: dict[str, Callable[[Data], Data]] = {"-": np.negative, "~": np.invert, "!": np.logical_not}


def _signed_divisor(a: Data, b: Data) -> Data:
    """WGSL divides by one where the quotient has no value."""
    return np.where((b == 0) | ((b == -1) & (a == -(1 << 31))), 1, b) if b.min() <= 0 else b


def _signed_quotient(a: Data, b: Data) -> Data:
    b = _signed_divisor(a, b)
    floor = a // b
    return floor + ((floor < 0) & (floor * b != a))


def _unsigned_remainder(a: Data, b: Data) -> Data:
    """NumPy has vector instructions for a quotient, and none for a remainder."""
    b = np.maximum(b, 1)
    return a - a // b * b


_INFIXES: dict[str, Callable[[Data, Data], Data]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "%": lambda a, b: a - b * np.trunc(a / b),
    "&": np.bitwise_and,
    "|": np.bitwise_or,
    "^": np.bitwise_xor,
    "<<": lambda a, b: a << (b & 31).view(a.dtype),
    ">>": lambda a, b: a >> (b & 31).view(a.dtype),
    "<": np.less,
    ">": np.greater,
    "<=": np.less_equal,
    ">=": np.greater_equal,
    "==": np.equal,
    "!=": np.not_equal,
}
_INTEGER_INFIXES: dict[tuple[str, Scalar | None], Callable[[Data, Data], Data]] = {
    ("/", U32): lambda a, b: a // np.maximum(b, 1),
    ("%", U32): _unsigned_remainder,
    ("/", I32): _signed_quotient,
    ("%", I32): lambda a, b: np.fmod(a, _signed_divisor(a, b)),
}


def _matrix_times_vector(matrix: Data, vector: Data) -> Data:
    return total(matrix * vector[:, None])


def infix(symbol: str, left: Type, right: Type) -> Callable[[Data, Data], Data]:
    """The operator for operands of those types."""
    match symbol, left, right:
        case "*", Matrix(), Vector():
            return _matrix_times_vector
        case "*", Vector(), Matrix():
            return lambda vector, matrix: _matrix_times_vector(matrix.swapaxes(0, 1), vector)
        case "*", Matrix(), Matrix():
            return lambda a, b: stack(*(_matrix_times_vector(a, column) for column in b))
    return _INTEGER_INFIXES.get((symbol, scalar_of(left))) or _INFIXES[symbol]


def conversion(source: Scalar, target: Scalar) -> Callable[[Data], Data]:
    """What a value constructor such as `u32(x)` does to each number."""
    dtype = DTYPES[target]
    if source not in FLOATS or target not in INTEGERS:
        return lambda x: x.astype(dtype)
    low, high = (np.float32(cast_number(far, F32, target)) for far in (-1e10, 1e10))

    def saturate(x: Any) -> Any:
        return np.where(np.isnan(x), 0, np.minimum(np.maximum(x, low), high)).astype(dtype)

    return saturate
