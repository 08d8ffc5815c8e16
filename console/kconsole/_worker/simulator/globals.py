"""The module-scope constants and variables of one dispatch, each set up when the compiler first meets it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from kconsole._wgsl import Module, Resource, tree
from kconsole._wgsl.arrays import Data, to_data, zeros
from kconsole._wgsl.errors import WgslError
from kconsole._wgsl.module import space_and_access
from kconsole._wgsl.values import concrete, converted
from kconsole._worker.simulator.code import Code, Reference, constant, value_type
from kconsole._worker.simulator.errors import Lacking
from kconsole._worker.simulator.events import Variable
from kconsole._worker.simulator.locations import Location, Memory
from kconsole._worker.simulator.machine import Machine
from kconsole._worker.simulator.private_memory import PrivateMemory
from kconsole._worker.simulator.shared_memory import SharedMemory

Buffers: TypeAlias = Mapping[str, NDArray[np.uint8]]
"""The bytes of each buffer of a plan, by its name."""


def reference_to(memory: Memory) -> Reference:
    whole, variable = Location(memory, ()), memory.variable
    writable = variable.slot.writable if variable.slot else variable.space != "uniform"
    return Reference(variable.type, variable.space, lambda mask: whole, writable)


class Globals:
    def __init__(self, machine: Machine, module: Module, buffers: Buffers) -> None:
        self.module = module
        names = {str(o.id): o.name for o in module.overrides.values() if o.id is not None}
        overrides = {names.get(key, key): value for key, value in machine.step.overrides}
        self.entry_point = module.entry_point(machine.step.entry_point, overrides)
        self.evaluator = module.evaluator(overrides)
        self.shared: dict[str, SharedMemory] = {}
        self.private: list[tuple[PrivateMemory, Data]] = []
        """Each with its initial value."""
        self._machine = machine
        self._buffers = buffers
        self._workgroup_types = dict(self.entry_point.workgroup_variables)
        self._known: dict[str, Code | Reference] = {}

    def named(self, use: tree.Identifier) -> Code | Reference:
        if use.name not in self._known:
            node = self.module.head(use.name) if use.name in self.module.names else None
            if isinstance(node, tree.Variable) and node.keyword == "var":
                self._known[use.name] = reference_to(self._memory(node))
            else:
                self._known[use.name] = constant(self.evaluator.value(use))
        return self._known[use.name]

    def begin_batch(self) -> None:
        for shared in self.shared.values():
            if shared.variable.space == "workgroup":
                shared.clear()
        for private, data in self.private:
            private.declare(data, self._machine.everyone)

    def _memory(self, node: tree.Variable) -> Memory:
        space = space_and_access(node)[0]
        if space == "private":
            return self._private(node)
        if space == "workgroup":
            type_ = self._workgroup_types[node.name]
            memory = SharedMemory(
                self._machine, Variable(node.name, "workgroup", type_, node.line, type_.size)
            )
        elif space in ("storage", "uniform"):
            memory = self._bound(self.module.resources[node.name])
        else:
            what = self.module.resources[node.name].type if space == "handle" else f"var<{space}>"
            raise Lacking(f"{node.name} is a {what}, which the simulator lacks")
        self.shared[node.name] = memory
        return memory

    def _private(self, node: tree.Variable) -> PrivateMemory:
        type_ = value_type(self.evaluator.type(node.type)) if node.type else None
        if node.initializer:
            value = self.evaluator.value(node.initializer)
            value = converted(value, type_) if type_ else concrete(value)
            type_, data = value.type, to_data(value)
        else:
            assert type_
            data = zeros(type_)
        memory = PrivateMemory(self._machine, Variable(node.name, "private", type_, node.line, type_.size))
        self.private.append((memory, data))
        return memory

    def _bound(self, resource: Resource) -> SharedMemory:
        step, place = self._machine.step, (resource.group, resource.binding)
        slot = next((slot for slot in step.slots if (slot.group, slot.binding) == place), None)
        if slot:
            contents = self._buffers[slot.buffer][slot.offset : slot.offset + slot.nbytes]
        else:
            data = next((each.data for each in step.uniforms if (each.group, each.binding) == place), b"")
            contents = np.frombuffer(bytearray(data), np.uint8)
        name, type_ = resource.name, resource.type
        if len(contents) < type_.size:
            raise WgslError(f"{name} needs {type_.size} bytes, and {len(contents)} are bound", resource.line)
        assert resource.space != "handle"
        variable = Variable(name, resource.space, type_, resource.line, len(contents), slot)
        return SharedMemory(self._machine, variable, contents)
