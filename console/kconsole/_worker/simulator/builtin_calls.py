"""Compiles the calls of built-in functions."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from kconsole._wgsl.arrays import Data
from kconsole._wgsl.builtin_functions import call_builtin
from kconsole._wgsl.errors import WgslError
from kconsole._wgsl.numeric import FUNCTIONS
from kconsole._wgsl.signatures import signature
from kconsole._wgsl.types import U32, Array, Atomic, runtime_array
from kconsole._worker.simulator.atomics import ATOMICS, atomic
from kconsole._worker.simulator.code import (
    Code,
    Compiled,
    Effect,
    Reference,
    converted,
    folded,
    loaded,
    pointer,
    value_type,
)
from kconsole._worker.simulator.events import Mask
from kconsole._worker.simulator.machine import Machine
from kconsole._worker.simulator.overflow import watched
from kconsole._worker.simulator.shared_memory import SharedMemory
from kconsole._worker.simulator.subgroups import SUBGROUP_FUNCTIONS, subgroup_call

_BARRIERS = ("workgroupBarrier", "storageBarrier", "textureBarrier", "subgroupBarrier")
_ARGUMENT_COUNTS = {
    **dict.fromkeys(_BARRIERS, 0),
    **{name: 1 + operands for name, operands in ATOMICS.items()},
    **SUBGROUP_FUNCTIONS,
    "workgroupUniformLoad": 1,
    "arrayLength": 1,
}
BUILTIN_FUNCTIONS = frozenset({*FUNCTIONS, *_ARGUMENT_COUNTS})


def _barrier(machine: Machine, name: str, line: int) -> Callable[[Mask], None]:
    """The invocations run in lockstep, so a barrier has nothing to wait for."""
    listeners = machine.listeners("barrier")

    def run(mask: Mask) -> None:
        for observer in listeners:
            observer.barrier(machine.site(line), name, mask)

    return run


def _uniform_load(machine: Machine, source: Reference, line: int) -> Code:
    if source.space != "workgroup":
        raise WgslError("workgroupUniformLoad needs a pointer to workgroup memory")
    type_ = value_type(source.type.element if isinstance(source.type, Atomic) else source.type)
    barrier = _barrier(machine, "workgroupUniformLoad", line)

    def run(mask: Mask) -> Data:
        memory, path = source.run(mask)
        barrier(mask)
        data = memory.load(path, type_, mask, line)
        barrier(mask)
        return data

    return Code(type_, run)


def _array_length(array: Reference) -> Code:
    if not isinstance(array.type, Array) or array.type.count is not None:
        raise WgslError(f"arrayLength needs a runtime-sized array, not {array.type}")

    def run(mask: Mask) -> Data:
        memory = array.run(mask).memory
        tail = runtime_array(memory.variable.type)
        assert isinstance(memory, SharedMemory) and tail
        return np.array([memory.length(tail[1].element, tail[0])], np.uint32)

    return Code(U32, run)


def _numeric(machine: Machine, name: str, arguments: Sequence[Code], line: int) -> Code:
    if found := folded(lambda *values: call_builtin(name, values), arguments):
        return found
    parameters, result = signature(name, tuple(argument.type for argument in arguments), constant=False)
    return watched(machine, name, line, result, FUNCTIONS[name], list(map(converted, arguments, parameters)))


def builtin_call(machine: Machine, name: str, arguments: Sequence[Compiled], line: int) -> Code | Effect:
    """`name` is one of `BUILTIN_FUNCTIONS`."""
    if name in FUNCTIONS:
        return _numeric(machine, name, [loaded(argument, line) for argument in arguments], line)
    count = _ARGUMENT_COUNTS[name]
    if len(arguments) != count and (arguments or name != "subgroupBallot"):
        raise WgslError(f"{name} takes {count} argument{'s' * (count != 1)}, not {len(arguments)}")
    if name in _BARRIERS:
        return Effect(_barrier(machine, name, line))
    if name in SUBGROUP_FUNCTIONS:
        return subgroup_call(machine, name, [loaded(argument, line) for argument in arguments], line)
    first = pointer(arguments[0], name)
    if name in ATOMICS:
        return atomic(machine, name, first, [loaded(argument, line) for argument in arguments[1:]], line)
    return _array_length(first) if name == "arrayLength" else _uniform_load(machine, first, line)
