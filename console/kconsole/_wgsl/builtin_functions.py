"""WGSL's built-in functions on constant values."""

from __future__ import annotations

import struct
from collections.abc import Sequence
from typing import Any

import numpy as np

from kconsole._wgsl.arrays import to_constant, to_data
from kconsole._wgsl.errors import WgslError
from kconsole._wgsl.numeric import FUNCTIONS
from kconsole._wgsl.signatures import signature
from kconsole._wgsl.types import BOOL, U32, Scalar, Type, Vector
from kconsole._wgsl.values import FORMATS, Value, concrete, converted, filled, parts, represented, scalar_of

_WORD = (1 << 32) - 1


def is_builtin(name: str) -> bool:
    """Whether `call_builtin` knows the function."""
    return name in FUNCTIONS


def _is_known(data: Any) -> bool:
    return all(map(_is_known, data)) if isinstance(data, tuple) else data is not None


def call_builtin(name: str, arguments: Sequence[Value]) -> Value:
    """What a running shader would leave open, such as an infinite result, is an error in a constant."""
    parameters, result = signature(name, tuple(argument.type for argument in arguments), constant=True)
    arguments = list(map(converted, arguments, parameters))
    if not all(_is_known(argument.data) for argument in arguments):
        return filled(result, zero=False)
    if name in ("extractBits", "insertBits") and arguments[-2].data + arguments[-1].data > 32:
        raise WgslError(f"{arguments[-1].data} bits from bit {arguments[-2].data} do not fit in 32")
    data = list(map(to_data, arguments))
    if name != "clamp" or (data[1] <= data[2]).all():
        try:
            with np.errstate(all="raise", under="ignore", invalid="ignore"):
                return to_constant(result, FUNCTIONS[name](*data))
        except (FloatingPointError, WgslError):
            pass
    raise WgslError(f"{name} has no {result} result for {' and '.join(str(a.data) for a in arguments)}")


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
