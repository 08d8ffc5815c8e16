"""WGSL's predeclared types, and the value constructors that have their names."""

from __future__ import annotations

from collections.abc import Sequence

from kconsole._wgsl.errors import WgslError
from kconsole._wgsl.operators import SCALARS
from kconsole._wgsl.types import (
    ABSTRACT_INT,
    BOOL,
    F16,
    F32,
    FLOATS,
    I32,
    U32,
    Array,
    Matrix,
    Struct,
    Type,
    Vector,
    array_of,
)
from kconsole._wgsl.values import (
    Value,
    cast,
    common_scalar,
    converted,
    filled,
    parts,
    scalar_of,
    with_scalar,
)

SHAPES: dict[str, Type] = {
    **{f"vec{n}": Vector(F32, n) for n in (2, 3, 4)},
    **{f"mat{c}x{r}": Matrix(Vector(F32, r), c) for c in (2, 3, 4) for r in (2, 3, 4)},
}
"""The vectors and matrices by their names without a scalar type, for which f32 stands in."""
PREDECLARED: dict[str, Type] = {
    **{scalar.name: scalar for scalar in (BOOL, I32, U32, F32, F16)},
    **{
        name + suffix: with_scalar(shape, scalar)
        for name, shape in SHAPES.items()
        for suffix, scalar in {"i": I32, "u": U32, "f": F32, "h": F16}.items()
        if isinstance(shape, Vector) or scalar in FLOATS
    },
}


def inferred_type(name: str, arguments: Sequence[Value]) -> Type:
    """The type that `array`, or one of `SHAPES`, constructs when it has no template list."""
    if name != "array":
        allowed = FLOATS if isinstance(SHAPES[name], Matrix) else SCALARS
        return with_scalar(
            SHAPES[name], common_scalar(arguments, name, allowed) if arguments else ABSTRACT_INT
        )
    if not arguments:
        raise WgslError("array() needs a type or some elements")
    element = arguments[0].type
    if scalar_of(element):
        element = with_scalar(element, common_scalar(arguments, name, SCALARS))
    return array_of(element, len(arguments))


def construct(type_: Type, arguments: Sequence[Value]) -> Value:
    if not arguments:
        return filled(type_, zero=True)
    scalar = scalar_of(type_)
    converts = scalar and len(arguments) == 1 and not isinstance(type_, Array)
    if scalar and converts and with_scalar(arguments[0].type, scalar) == type_:
        return cast(arguments[0], scalar)
    match type_:
        case Vector():
            arguments = [part for argument in arguments for part in parts(argument)]
            arguments *= type_.count if len(arguments) == 1 else 1
            wanted: Sequence[Type] = [type_.element] * type_.count
        case Matrix(element=column) if len(arguments) == type_.count * column.count:
            starts = range(0, len(arguments), column.count)
            return construct(type_, [construct(column, arguments[n : n + column.count]) for n in starts])
        case Matrix(count=count) | Array(count=int(count)):
            wanted = [type_.element] * count
        case Struct():
            wanted = [member.type for member in type_.members]
        case _:
            given = " and ".join(str(argument.type) for argument in arguments[:4])
            raise WgslError(f"{type_} cannot be constructed from {given}")
    if len(arguments) != len(wanted):
        raise WgslError(f"{type_} is made of {len(wanted)} values, not {len(arguments)}")
    return Value(type_, tuple(converted(*pair).data for pair in zip(arguments, wanted, strict=True)))
