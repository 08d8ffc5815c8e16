"""Compiles the shader's functions, each once, and their calls."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple, cast

from kconsole._wgsl import tree
from kconsole._wgsl.arrays import Data
from kconsole._wgsl.errors import WgslError
from kconsole._wgsl.scopes import resolve
from kconsole._wgsl.types import Type
from kconsole._worker.simulator.assignments import Bind, Run, name_value
from kconsole._worker.simulator.code import (
    Code,
    Compiled,
    Effect,
    Reference,
    converted,
    loaded,
    pointer,
    value_type,
)
from kconsole._worker.simulator.context import Census, Context, Jumped, at_line
from kconsole._worker.simulator.events import Mask, Space
from kconsole._worker.simulator.globals import Globals
from kconsole._worker.simulator.machine import Machine
from kconsole._worker.simulator.statements import block


class Function(NamedTuple):
    node: tree.Function
    parameters: list[Code | Reference]
    binders: list[Bind]
    result: Type | None
    body: Run
    returned: Jumped
    has_storage_atomics: bool

    def run(self, arguments: Sequence[Any], mask: Mask) -> Data:
        for bind, argument in zip(self.binders, arguments, strict=True):
            bind(argument, mask)
        self.returned.mask = None
        if self.body(mask) is not None and self.result:
            raise WgslError(f"{self.node.name} ends without returning a value", self.node.line)
        return self.returned.data


def _unset(mask: Mask) -> Any:
    raise AssertionError("a parameter has only the value that a call binds")


def _parameter(context: Context, node: tree.TypedName) -> Code | Reference:
    module, spelt = context.globals.module, node.type
    context.globals.evaluator.type(spelt)
    while spelt.name in module.names and isinstance(alias := module.head(spelt.name), tree.Alias):
        spelt = alias.type
    match spelt:
        case tree.Identifier(name="ptr", template=(tree.Identifier(name=space), stored, *mode)):
            writable = space not in ("storage", "uniform") or [getattr(m, "name", "") for m in mode] == [
                "read_write"
            ]
            return Reference(context.type(stored), cast(Space, space), _unset, writable, is_pointer=True)
    return Code(value_type(context.type(spelt)), _unset)


def _argument(given: Compiled, parameter: Code | Reference, name: str, line: int) -> Code | Reference:
    if isinstance(parameter, Code):
        return converted(loaded(given, line), parameter.type)
    found = pointer(given, name)
    if (found.space, found.type) != (parameter.space, parameter.type) or parameter.writable > found.writable:
        raise WgslError(f"{name} needs a pointer to {parameter.type} in {parameter.space} memory")
    return found


class Functions:
    def __init__(self, machine: Machine, globals_: Globals) -> None:
        self.census = Census()
        self._machine = machine
        self._globals = globals_
        self._compiled: dict[str, Function | None] = {}

    def named(self, name: str) -> Function:
        if name not in self._compiled:
            self._compiled[name] = None
            self._compiled[name] = self._compile(self._globals.module.functions[name])
        if (function := self._compiled[name]) is None:
            raise WgslError(f"{name} calls itself")
        return function

    def _compile(self, node: tree.Function) -> Function:
        context = Context(self._machine, self._globals, self.census, self._call, node, dict(resolve(node)))
        atomics = self.census.storage_atomics
        with at_line(node.line):
            context.result = context.type(node.result) if node.result else None
            parameters = [_parameter(context, parameter) for parameter in node.parameters]
        binders = [name_value(context, *pair) for pair in zip(node.parameters, parameters, strict=True)]
        body = block(context, *node.body.statements)
        has_atomics = self.census.storage_atomics > atomics
        return Function(node, parameters, binders, context.result, body, context.returned, has_atomics)

    def _call(self, name: str, arguments: Sequence[Compiled], line: int) -> Code | Effect:
        function, machine = self.named(name), self._machine
        if len(arguments) != (count := len(function.parameters)):
            raise WgslError(f"{name} takes {count} argument{'s' * (count != 1)}, not {len(arguments)}")
        runs = [_argument(a, p, name, line).run for a, p in zip(arguments, function.parameters, strict=True)]
        self.census.storage_atomics += function.has_storage_atomics
        on_call, on_end = machine.listeners("call"), machine.listeners("end_call")

        def run(mask: Mask) -> Data:
            given = [argument(mask) for argument in runs]
            machine.take_step(line, "call", mask)
            for observer in on_call:
                observer.call(machine.site(line), function.node, mask)
            callers = machine.callers
            machine.callers = (*callers, line)
            data = function.run(given, mask)
            machine.callers = callers
            for observer in on_end:
                observer.end_call(machine.site(line), function.node, mask)
            return data

        return Code(function.result, run) if function.result else Effect(run)
