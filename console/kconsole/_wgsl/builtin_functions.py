"""WGSL's built-in functions on constant values."""

from __future__ import annotations

import functools
import math
import struct
from collections.abc import Callable, Sequence
from typing import Any

from kconsole._wgsl.errors import WgslError
from kconsole._wgsl.operators import NUMBERS, SCALARS, SIGNED, binary, plain, total
from kconsole._wgsl.types import BOOL, F16, F32, FLOATS, I32, U32, Scalar, Type, Vector
from kconsole._wgsl.values import (
    FORMATS,
    Value,
    componentwise,
    concrete,
    converted,
    filled,
    mapped,
    parts,
    represented,
    scalar_of,
    with_scalar,
)

_WORD = (1 << 32) - 1


def _clamp(number: Any, low: Any, high: Any) -> Any:
    if low > high:
        raise ValueError
    return min(max(number, low), high)


def _smoothstep(low: float, high: float, x: float) -> Any:
    t = _clamp((x - low) / (high - low), 0.0, 1.0)
    return t * t * (3 - 2 * t)


def _first_trailing_bit(number: int) -> int:
    return (number & -number).bit_length() - 1


_ON_FLOATS: dict[str, Callable[[float], Any]] = {
    **{name: getattr(math, name) for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh", "sqrt", "trunc")},
    **{name: getattr(math, name) for name in ("asin", "acos", "atan", "asinh", "acosh", "atanh", "degrees")},
    **{name: getattr(math, name) for name in ("ceil", "floor", "exp", "exp2", "log", "log2", "radians")},
    "round": round,
    "fract": lambda x: x - math.floor(x),
    "inverseSqrt": lambda x: 1 / math.sqrt(x),
    "saturate": lambda x: _clamp(x, 0.0, 1.0),
}
_ON_BITS: dict[str, Callable[[int], int]] = {
    "countLeadingZeros": lambda n: 32 - (n & _WORD).bit_length(),
    "countTrailingZeros": lambda n: _first_trailing_bit(n | 1 << 32),
    "countOneBits": lambda n: (n & _WORD).bit_count(),
    "firstLeadingBit": lambda n: (~n if n < 0 else n).bit_length() - 1,
    "firstTrailingBit": _first_trailing_bit,
    "reverseBits": lambda n: int(f"{n & _WORD:032b}"[::-1], 2),
}
_COMPONENTWISE: dict[str, tuple[int, Sequence[Scalar], Callable[..., Any]]] = {
    **{name: (1, FLOATS, function) for name, function in _ON_FLOATS.items()},
    **{name: (1, (I32, U32), function) for name, function in _ON_BITS.items()},
    "abs": (1, NUMBERS, abs),
    "sign": (1, SIGNED, lambda x: (x > 0) - (x < 0)),
    "quantizeToF16": (1, (F32,), lambda x: represented(x, F16)),
    "min": (2, NUMBERS, min),
    "max": (2, NUMBERS, max),
    "pow": (2, FLOATS, math.pow),
    "atan2": (2, FLOATS, math.atan2),
    "step": (2, FLOATS, lambda edge, x: edge <= x),
    "clamp": (3, NUMBERS, _clamp),
    "fma": (3, FLOATS, lambda a, b, c: a * b + c),
    "mix": (3, FLOATS, lambda a, b, t: a * (1 - t) + b * t),
    "smoothstep": (3, FLOATS, _smoothstep),
}


def _select(if_false: Value, if_true: Value, condition: Value) -> Value:
    no = componentwise("select", plain(lambda a, b: a), [if_false, if_true], SCALARS)
    yes = converted(if_true, no.type)
    if condition.type not in (BOOL, with_scalar(no.type, BOOL)):
        raise WgslError(f"select cannot choose {no.type} by {condition.type}")
    return Value(no.type, mapped(lambda a, b, which: b if which else a, no.data, yes.data, condition.data))


def _fold_bools(symbol: str, value: Value) -> Value:
    return functools.reduce(functools.partial(binary, symbol), [converted(p, BOOL) for p in parts(value)])


def _dot(a: Value, b: Value) -> Value:
    return total(parts(binary("*", a, b)))


def _length(value: Value) -> Value:
    return call_builtin("sqrt", [_dot(value, value)])


def _bit_field(offset: Value, count: Value) -> tuple[Any, Any]:
    start, bits = converted(offset, U32).data, converted(count, U32).data
    if (start or 0) + (bits or 0) > 32:
        raise WgslError(f"{bits} bits from bit {start} do not fit in 32")
    return (0, 0) if start is None or bits is None else (start, bits)


def _extract_bits(value: Value, offset: Value, count: Value) -> Value:
    start, bits = _bit_field(offset, count)

    def extract(scalar: Scalar, number: int) -> int:
        field: int = number >> start & (1 << bits) - 1
        return field - (1 << bits) if scalar == I32 and field.bit_length() == bits > 0 else field

    return _known_with(componentwise("extractBits", extract, [value], (I32, U32)), offset, count)


def _insert_bits(value: Value, field: Value, offset: Value, count: Value) -> Value:
    start, bits = _bit_field(offset, count)
    mask = (1 << bits) - 1 << start
    insert = plain(lambda number, new: number & ~mask | new << start & mask)
    return _known_with(componentwise("insertBits", insert, [value, field], (I32, U32)), offset, count)


def _known_with(result: Value, *scalars: Value) -> Value:
    return filled(result.type, zero=False) if any(value.data is None for value in scalars) else result


def _ldexp(fraction: Value, exponent: Value) -> Value:
    fraction = componentwise("ldexp", plain(float), [fraction], FLOATS)
    exponent = converted(exponent, with_scalar(fraction.type, I32))
    scale = plain(lambda x, power: math.ldexp(x, int(power)))
    return componentwise("ldexp", scale, [fraction, Value(fraction.type, exponent.data)], FLOATS)


_OTHERS: dict[str, tuple[int, Callable[..., Value]]] = {
    "all": (1, functools.partial(_fold_bools, "&")),
    "any": (1, functools.partial(_fold_bools, "|")),
    "length": (1, _length),
    "normalize": (1, lambda value: binary("/", value, _length(value))),
    "distance": (2, lambda a, b: _length(binary("-", a, b))),
    "dot": (2, _dot),
    "ldexp": (2, _ldexp),
    "select": (3, _select),
    "extractBits": (3, _extract_bits),
    "insertBits": (4, _insert_bits),
}


def is_builtin(name: str) -> bool:
    """Whether `call_builtin` knows the function."""
    return name in _COMPONENTWISE or name in _OTHERS


def call_builtin(name: str, arguments: Sequence[Value]) -> Value:
    count = (_COMPONENTWISE.get(name) or _OTHERS[name])[0]
    if len(arguments) != count:
        raise WgslError(f"{name} takes {count} argument{'s' * (count > 1)}, not {len(arguments)}")
    if name in _OTHERS:
        return _OTHERS[name][1](*arguments)
    _, allowed, function = _COMPONENTWISE[name]
    return componentwise(name, plain(function), arguments, allowed)


def bitcast(target: Type, value: Value) -> Value:
    if scalar_of(target) == U32 and isinstance(value.data, int) and value.data > _WORD >> 1:
        value = converted(value, U32)
    value = concrete(value)
    source, scalar = scalar_of(value.type), scalar_of(target)
    shaped = isinstance(target, Scalar | Vector) and isinstance(value.type, Scalar | Vector)
    if not (shaped and source and scalar) or BOOL in (source, scalar) or target.size != value.type.size:
        raise WgslError(f"bitcast cannot turn {value.type} into {target}")
    if None in (numbers := [part.data for part in parts(value)]):
        return filled(target, zero=False)
    raw = b"".join(struct.pack(FORMATS[source], number) for number in numbers)
    data = tuple(represented(number, scalar) for (number,) in struct.iter_unpack(FORMATS[scalar], raw))
    return Value(target, data if isinstance(target, Vector) else data[0])
