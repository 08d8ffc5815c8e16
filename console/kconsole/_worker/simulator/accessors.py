"""Compiles indexing, members and swizzles, of references and of values."""

from __future__ import annotations

import operator

from kconsole._wgsl import operators
from kconsole._wgsl.arrays import Data
from kconsole._wgsl.errors import WgslError
from kconsole._wgsl.types import I32, U32, Array, Matrix, Struct, Type, Vector
from kconsole._wgsl.values import Value
from kconsole._worker.simulator.code import Code, Compiled, Reference, applied, concrete, folded, loaded
from kconsole._worker.simulator.events import Mask
from kconsole._worker.simulator.locations import Element, Field, Location
from kconsole._worker.simulator.machine import Machine
from kconsole._worker.simulator.private_memory import part_of


def _element_type(container: Type, index: Code) -> Type:
    if not isinstance(container, Vector | Matrix | Array) or index.type not in (I32, U32):
        raise WgslError(f"{container} cannot be indexed by {index.type}")
    return container.element


def indexed(machine: Machine, base: Compiled, index: Code, line: int) -> Code | Reference:
    index = concrete(index)
    indices = index.run
    if isinstance(base, Reference):
        locate, container = base.run, base.type

        def locate_element(mask: Mask) -> Location:
            memory, path = locate(mask)
            return Location(memory, (*path, Element(container, indices(mask))))

        return Reference(_element_type(container, index), base.space, locate_element, base.writable)
    if found := folded(operators.index, [base := loaded(base, line), index]):
        return found
    whole = concrete(base)

    def run(mask: Mask) -> Data:
        return part_of(machine, None, whole.run(mask), (Element(whole.type, indices(mask)),), mask, line)

    return Code(_element_type(whole.type, index), run)


def _positions(container: Type, name: str) -> Value:
    """The type of a member or swizzle, with its position or positions for data."""
    count = container.count if isinstance(container, Vector) else 0
    numbered = range(len(container.members) if isinstance(container, Struct) else count)
    return operators.access(Value(container, numbered), name)


def accessed(base: Compiled, name: str, line: int) -> Code | Reference:
    if isinstance(base, Reference):
        type_, position = _positions(base.type, name)
        if isinstance(position, int):
            locate, field = base.run, Field(base.type, position, name)

            def locate_field(mask: Mask) -> Location:
                memory, path = locate(mask)
                return Location(memory, (*path, field))

            return Reference(type_, base.space, locate_field, base.writable)
        base = base._replace(is_pointer=False)
    if found := folded(lambda value: operators.access(value, name), [base := loaded(base, line)]):
        return found
    type_, position = _positions(base.type, name)
    return applied(type_, operator.itemgetter(position if isinstance(position, int) else [*position]), [base])
