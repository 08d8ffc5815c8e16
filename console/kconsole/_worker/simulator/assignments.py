"""Compiles what gives a value a name or a place: declarations, assignments and `return`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Literal, TypeAlias

from kconsole._wgsl import tree
from kconsole._wgsl.arrays import Data, zeros
from kconsole._wgsl.errors import WgslError
from kconsole._wgsl.types import ABSTRACT_INT, Type
from kconsole._wgsl.values import Value
from kconsole._worker.simulator.code import Code, Reference, concrete, constant, converted, loaded, value_type
from kconsole._worker.simulator.context import Context
from kconsole._worker.simulator.events import Bound, Mask, Variable
from kconsole._worker.simulator.expressions import expression, reference, value
from kconsole._worker.simulator.globals import reference_to
from kconsole._worker.simulator.locations import Field, Path
from kconsole._worker.simulator.masks import blend, union
from kconsole._worker.simulator.operations import link
from kconsole._worker.simulator.private_memory import PrivateMemory

Run: TypeAlias = Callable[[Mask], Mask | None]
"""A compiled statement. It gives the invocations that go on to the next."""
Bind: TypeAlias = Callable[[Any, Mask], None]
"""Gives a name its data, or its location."""


def _reporter(
    context: Context,
    node: tree.Node,
    kind: Literal["let", "var", "parameter", "assignment", "return"],
    type_: Type,
) -> Callable[[str, Path, Data, Mask], None] | None:
    machine, listeners = context.machine, context.machine.listeners("bound")

    def report(name: str, path: Path, data: Data, mask: Mask) -> None:
        parts = tuple(part.name if isinstance(part, Field) else part.indices for part in path)
        bound = Bound(machine.site(node.line), node, kind, name, parts, type_, data, mask)
        for observer in listeners:
            observer.bound(bound)

    return report if listeners else None


def name_value(context: Context, node: tree.Variable | tree.TypedName, like: Code | Reference) -> Bind:
    """Declares a `let` or a parameter. No function calls itself, so one place holds its value."""
    held: Any = None
    context.locals[node] = like._replace(run=lambda mask: held)
    report = None
    if isinstance(like, Code):
        context.locals[node] = Code(like.type, lambda mask: held)
        context.census.values_bytes += like.type.size
        report = _reporter(
            context, node, "let" if isinstance(node, tree.Variable) else "parameter", like.type
        )

    def bind(data: Any, mask: Mask) -> None:
        nonlocal held
        held = data
        if report:
            report(node.name, (), data, mask)

    return bind


def _name_variable(context: Context, node: tree.Variable, type_: Type) -> Bind:
    memory = PrivateMemory(context.machine, Variable(node.name, "function", type_, node.line, type_.size))
    context.locals[node] = reference_to(memory)
    context.census.values_bytes += type_.size
    report = _reporter(context, node, "var", type_)

    def bind(data: Data, mask: Mask) -> None:
        memory.declare(data, mask)
        if report:
            report(node.name, (), data, mask)

    return bind


def _initial_value(context: Context, node: tree.Variable) -> Code | Reference:
    if node.initializer is None:
        assert node.type
        data = zeros(type_ := value_type(context.type(node.type)))
        return Code(type_, lambda mask: data)
    given = expression(context, node.initializer)
    if isinstance(given, Reference) and given.is_pointer and node.keyword == "let":
        return given
    code = loaded(given, node.initializer.line)
    if node.type:
        return converted(code, context.type(node.type))
    return code if node.keyword == "const" else concrete(code)


def declare_constant(context: Context, node: tree.Variable) -> None:
    code = context.locals[node] = _initial_value(context, node)
    if not isinstance(code, Code) or code.constant is None:
        raise WgslError(f"const {node.name} needs a constant expression")


def declaration(context: Context, node: tree.Variable) -> Run:
    initial = _initial_value(context, node)
    if node.keyword == "var":
        bind = _name_variable(context, node, initial.type)
    else:
        bind = name_value(context, node, initial)
    evaluate = initial.run

    def run(mask: Mask) -> Mask:
        bind(evaluate(mask), mask)
        return mask

    return run


def evaluation(evaluate: Callable[[Mask], object]) -> Run:
    """A statement that discards what it evaluates."""

    def run(mask: Mask) -> Mask:
        evaluate(mask)
        return mask

    return run


def assignment(context: Context, node: tree.Assignment | tree.Increment) -> Run:
    if node.target is None:
        assert isinstance(node, tree.Assignment)
        given = expression(context, node.value)
        is_memory = isinstance(given, Reference) and not given.is_pointer
        return evaluation((loaded(given, node.line) if is_memory else given).run)
    target = reference(context, node.target)
    type_, locate = value_type(target.type), target.run
    if not target.writable:
        raise WgslError(f"this {target.space} memory is read-only")
    if isinstance(node, tree.Increment):
        symbol, right = node.operator[0], constant(Value(ABSTRACT_INT, 1))
    else:
        symbol, right = node.operator[:-1], value(context, node.value)
    line, operation, report = node.line, None, _reporter(context, node, "assignment", type_)
    if symbol:
        _, result, operation = link(context.machine, symbol, type_, right, line)
        right = Code(result, right.run)
    evaluate = converted(right, type_).run

    def run(mask: Mask) -> Mask:
        memory, path = locate(mask)
        data = operation(memory.load(path, type_, mask, line), mask) if operation else evaluate(mask)
        memory.store(path, type_, data, mask, line)
        if report:
            report(memory.variable.name, path, data, mask)
        return mask

    return run


def returning(context: Context, node: tree.Jump) -> Run:
    name, returned, evaluate, report = context.function.name, context.returned, None, None
    if node.value and context.result:
        evaluate = converted(value(context, node.value), context.result).run
        report = _reporter(context, node, "return", context.result)
    elif node.value or context.result:
        raise WgslError(f"{name} returns {context.result or 'no value'}")

    def run(mask: Mask) -> None:
        if evaluate:
            data = evaluate(mask)
            returned.data = data if returned.mask is None else blend(mask, data, returned.data)
            if report:
                report(name, (), data, mask)
        returned.mask = union(returned.mask, mask)

    return run
