"""Compiles value constructors and `bitcast`."""

from __future__ import annotations

import functools
from collections.abc import Sequence

from kconsole._wgsl import builtin_functions
from kconsole._wgsl.arrays import DTYPES, Data, stack
from kconsole._wgsl.constructors import construct
from kconsole._wgsl.numeric import reinterpret
from kconsole._wgsl.types import ABSTRACT_INT, U32, Array, CooperativeMatrix, Matrix, Struct, Type, Vector
from kconsole._wgsl.values import scalar_of, with_scalar
from kconsole._worker.simulator.arithmetic import conversion
from kconsole._worker.simulator.code import Code, applied, concrete, converted, folded, unknown, value_type
from kconsole._worker.simulator.machine import Machine
from kconsole._worker.simulator.overflow import watched
from kconsole._worker.simulator.subgroup_matrices import filled_matrix


def _components(*parts: Data) -> Data:
    return stack(*(component for part in parts for component in (part if part.ndim > 1 else [part])))


def constructed(machine: Machine, type_: Type, arguments: Sequence[Code], line: int) -> Code:
    value_type(type_)
    if isinstance(type_, CooperativeMatrix):
        return filled_matrix(type_, arguments)
    if found := folded(lambda *values: construct(type_, values), arguments):
        return found
    construct(type_, [unknown(argument.type) for argument in arguments])
    if isinstance(type_, Struct):
        members = [converted(a, member.type) for a, member in zip(arguments, type_.members, strict=True)]
        return applied(type_, lambda *parts: parts, members)
    if isinstance(type_, Array):
        return applied(type_, stack, [converted(argument, type_.element) for argument in arguments])
    scalar, source = scalar_of(type_), scalar_of(arguments[0].type)
    assert scalar and source
    if len(arguments) == 1 and with_scalar(arguments[0].type, scalar) == type_:
        if source == scalar:
            return arguments[0]
        return watched(machine, str(type_), line, type_, conversion(source, scalar), arguments)
    arguments = [converted(argument, with_scalar(argument.type, scalar)) for argument in arguments]
    if isinstance(type_, Matrix):
        shape = type_.count, type_.element.count, -1
        return applied(type_, lambda *parts: _components(*parts).reshape(shape), arguments)
    assert isinstance(type_, Vector)
    if len(arguments) == 1:
        count = type_.count
        return applied(type_, lambda scalar: scalar[None].repeat(count, axis=0), arguments)
    return applied(type_, _components, arguments)


def bitcast(type_: Type, argument: Code) -> Code:
    if argument.constant and argument.type == ABSTRACT_INT and argument.constant.data >= 0:
        argument = converted(argument, U32)
    argument = concrete(argument)
    if found := folded(functools.partial(builtin_functions.bitcast, type_), [argument]):
        return found
    builtin_functions.bitcast(type_, unknown(argument.type))
    scalar = scalar_of(type_)
    assert scalar
    return applied(type_, functools.partial(reinterpret, dtype=DTYPES[scalar]), [argument])
