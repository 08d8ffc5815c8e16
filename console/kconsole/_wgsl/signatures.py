"""The types that the built-in functions of `numeric` take and give."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

from kconsole._wgsl.errors import WgslError
from kconsole._wgsl.operators import NUMBERS, SCALARS, SIGNED
from kconsole._wgsl.types import (
    ABSTRACT_FLOAT,
    ABSTRACT_INT,
    BOOL,
    F16,
    F32,
    FLOATS,
    I32,
    U32,
    Matrix,
    Scalar,
    Type,
    Vector,
    struct_of,
)
from kconsole._wgsl.values import Value, common_scalar, converts, scalar_of, with_scalar

_Pattern: TypeAlias = Type | Callable[[Type], Type]
"""A type, or how it follows from the generic type, which has the shape of the first argument."""


class Signature(NamedTuple):
    parameters: tuple[Type, ...]
    result: Type


def _same(type_: Type) -> Type:
    return type_


def _component(type_: Type) -> Type:
    return scalar_of(type_) or type_


def _exponents(type_: Type) -> Type:
    return with_scalar(type_, I32)


def _conditions(type_: Type) -> Type:
    return with_scalar(type_, BOOL)


def _transposed(type_: Type) -> Type:
    assert isinstance(type_, Matrix)
    return Matrix(Vector(type_.element.element, type_.count), type_.element.count)


def _split(name: str, second: str, pattern: Callable[[Type], Type]) -> _Pattern:
    return lambda t: struct_of(
        f"__{name}_result<{t}>", [("fract", t, None, None), (second, pattern(t), None, None)]
    )


class _Overload(NamedTuple):
    scalars: Sequence[Scalar]
    parameters: tuple[_Pattern, ...]
    result: _Pattern = _same
    takes: Callable[[Type], bool] = lambda type_: isinstance(type_, Scalar | Vector)


def _is_vector(type_: Type) -> bool:
    return isinstance(type_, Vector)


def _is_square(type_: Type) -> bool:
    return isinstance(type_, Matrix) and type_.count == type_.element.count


_ONE, _TWO, _THREE = (_same,), (_same, _same), (_same, _same, _same)
_WORDS = (I32, U32)
_PACKED = {
    **dict.fromkeys(("4x8snorm", "4x8unorm"), Vector(F32, 4)),
    **dict.fromkeys(("2x16snorm", "2x16unorm", "2x16float"), Vector(F32, 2)),
    "4xI8": Vector(I32, 4),
    "4xU8": Vector(U32, 4),
}
_OVERLOADS: list[tuple[str, _Overload]] = [
    ("acos acosh asin asinh atan atanh cos cosh sin sinh tan tanh degrees radians", _Overload(FLOATS, _ONE)),
    ("ceil floor fract round trunc saturate exp exp2 log log2 sqrt inverseSqrt", _Overload(FLOATS, _ONE)),
    ("atan2 pow step", _Overload(FLOATS, _TWO)),
    ("fma mix smoothstep", _Overload(FLOATS, _THREE)),
    ("mix", _Overload(FLOATS, (*_TWO, _component))),
    ("abs", _Overload(NUMBERS, _ONE)),
    ("sign", _Overload(SIGNED, _ONE)),
    ("min max", _Overload(NUMBERS, _TWO)),
    ("clamp", _Overload(NUMBERS, _THREE)),
    ("quantizeToF16", _Overload((F32,), _ONE)),
    ("ldexp", _Overload(FLOATS, (_same, _exponents))),
    ("frexp", _Overload((F32, F16), _ONE, _split("frexp", "exp", _exponents))),
    ("modf", _Overload((F32, F16), _ONE, _split("modf", "whole", _same))),
    ("length", _Overload(FLOATS, _ONE, _component)),
    ("distance", _Overload(FLOATS, _TWO, _component)),
    ("dot", _Overload(NUMBERS, _TWO, _component, _is_vector)),
    ("normalize", _Overload(FLOATS, _ONE, takes=_is_vector)),
    ("reflect", _Overload(FLOATS, _TWO, takes=_is_vector)),
    ("refract", _Overload(FLOATS, (*_TWO, _component), takes=_is_vector)),
    ("faceForward", _Overload(FLOATS, _THREE, takes=_is_vector)),
    ("cross", _Overload(FLOATS, _TWO, takes=lambda t: isinstance(t, Vector) and t.count == 3)),
    ("determinant", _Overload(FLOATS, _ONE, _component, _is_square)),
    ("transpose", _Overload(FLOATS, _ONE, _transposed, lambda t: isinstance(t, Matrix))),
    ("all any", _Overload((BOOL,), _ONE, BOOL)),
    ("select", _Overload(SCALARS, (*_TWO, BOOL))),
    ("select", _Overload(SCALARS, (*_TWO, _conditions))),
    ("countLeadingZeros countTrailingZeros countOneBits", _Overload(_WORDS, _ONE)),
    ("firstLeadingBit firstTrailingBit reverseBits", _Overload(_WORDS, _ONE)),
    ("extractBits", _Overload(_WORDS, (_same, U32, U32))),
    ("insertBits", _Overload(_WORDS, (*_TWO, U32, U32))),
    ("dot4I8Packed", _Overload((U32,), (U32, U32), I32)),
    ("dot4U8Packed", _Overload((U32,), (U32, U32), U32)),
    *((f"pack{name}", _Overload(SCALARS, (vector,), U32)) for name, vector in _PACKED.items()),
    *((f"pack{name}Clamp", _Overload(SCALARS, (_PACKED[name],), U32)) for name in ("4xI8", "4xU8")),
    *((f"unpack{name}", _Overload(SCALARS, (U32,), vector)) for name, vector in _PACKED.items()),
]


@functools.lru_cache(maxsize=1024)
def signature(name: str, arguments: tuple[Type, ...], constant: bool) -> Signature:
    """The overload for arguments of those types. Only a `constant` call can stay abstract."""
    overloads = [overload for names, overload in _OVERLOADS if name in names.split()]
    if len(arguments) != (count := len(overloads[0].parameters)):
        raise WgslError(f"{name} takes {count} argument{'s' * (count > 1)}, not {len(arguments)}")
    for scalars, patterns, result, takes in overloads:
        generic = [
            Value(t, None) for t, p in zip(arguments, patterns, strict=True) if p in (_same, _component)
        ]
        allowed = [s for s in scalars if constant or s not in (ABSTRACT_INT, ABSTRACT_FLOAT)]
        type_ = with_scalar(arguments[0], common_scalar(generic, name, allowed))
        parameters = tuple(pattern(type_) if callable(pattern) else pattern for pattern in patterns)
        if takes(type_) and all(map(converts, arguments, parameters)):
            return Signature(parameters, result(type_) if callable(result) else result)
    raise WgslError(f"{name} cannot take {' and '.join(map(str, arguments))}")
