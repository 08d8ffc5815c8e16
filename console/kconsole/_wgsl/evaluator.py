"""Works out the types and constant expressions of a module, each when it is first asked for."""

from __future__ import annotations

from collections.abc import Generator, Mapping
from typing import Any, TypeAlias

from kconsole._base.text import suggest
from kconsole._wgsl import operators, tree
from kconsole._wgsl.builtin_functions import bitcast, call_builtin, is_builtin
from kconsole._wgsl.constructors import PREDECLARED, SHAPES, construct, inferred_type
from kconsole._wgsl.errors import WgslError
from kconsole._wgsl.outline import Item
from kconsole._wgsl.types import (
    BOOL,
    FLOATS,
    I32,
    INTEGERS,
    MATRIX_USES,
    U32,
    Array,
    Atomic,
    CooperativeMatrix,
    Opaque,
    Scalar,
    Struct,
    Type,
    Vector,
    array_of,
    struct_of,
)
from kconsole._wgsl.values import Value, concrete, converted, represented, with_scalar

MAX_CONSTANT_BYTES = 4 << 20
"""The limit on all the arrays and structs that one evaluator makes."""

_Task: TypeAlias = Generator[tuple["_Task", tree.Node], Any, Any]
"""A step of evaluation. It yields each step that it needs, with that step's node, and is sent the result.

Declarations can depend on each other in chains far longer than Python's stack allows calls to be.
"""


class Evaluator:
    """An override that is not in `overrides` takes its initializer. Without `overrides`, all are unknown."""

    def __init__(self, items: Mapping[str, Item], overrides: Mapping[str, Value] | None = None) -> None:
        self._items = items
        self._specialized = overrides is not None
        self._known: dict[str, Value | Type] = dict(overrides or {})
        self._begun: dict[str, None] = {}
        self._bytes_left = MAX_CONSTANT_BYTES
        self._locals: dict[tree.Identifier, Value] = {}

    def bind(self, use: tree.Identifier, value: Value) -> None:
        """Says that this identifier, in a function, names a local constant of that value."""
        self._locals[use] = value

    def value(self, expression: tree.Expression) -> Value:
        """The value of an expression at module scope."""
        value: Value = self._run(self._value(expression), expression)
        return value

    def integer(self, expression: tree.Expression) -> int:
        """The value of an expression at module scope that must be a known integer."""
        return int(self._run(self._integer(expression), expression))

    def type(self, expression: tree.Expression) -> Type:
        """The type that an expression at module scope names."""
        type_: Type = self._run(self._type(expression), expression)
        return type_

    def _run(self, task: _Task, node: tree.Node) -> Any:
        stack, result = [(task, node)], None
        try:
            while stack:
                try:
                    stack.append(stack[-1][0].send(result))
                    result = None
                except StopIteration as finished:
                    stack.pop()
                    result = finished.value
        except WgslError as error:
            self._begun.clear()
            raise WgslError(error.message, error.line or stack[-1][1].line) from None
        return result

    def _spend(self, type_: Type) -> None:
        if isinstance(type_, Array | Struct):
            self._bytes_left -= type_.size or MAX_CONSTANT_BYTES
            if self._bytes_left < 0:
                raise WgslError(f"the constants that sizes need take more than {MAX_CONSTANT_BYTES:,} bytes")

    def _declared(self, use: tree.Identifier) -> _Task:
        if use.template:
            raise WgslError(f"{use.name} takes no template list")
        if use.name not in self._known:
            if use.name in self._begun:
                cycle = [*self._begun][[*self._begun].index(use.name) :]
                raise WgslError(f"{use.name} depends on itself: {' -> '.join([*cycle[:20], use.name])}")
            self._begun[use.name] = None
            node = self._items[use.name].head()
            match node:
                case tree.Alias():
                    task = self._type(node.type)
                case tree.Struct():
                    task = self._struct(node)
                case tree.Variable(keyword="const" | "override"):
                    task = self._constant(node)
                case _:
                    what = "function" if isinstance(node, tree.Function) else "variable"
                    raise WgslError(f"{use.name} is a {what}, so this is not a constant expression")
            self._known[use.name] = yield task, node
            del self._begun[use.name]
        return self._known[use.name]

    def _constant(self, node: tree.Variable) -> _Task:
        type_ = (yield self._type(node.type), node.type) if node.type else None
        is_override = node.keyword == "override"
        if node.initializer and not (is_override and type_ and not self._specialized):
            value = yield self._value(node.initializer), node.initializer
            self._spend(value.type)
            value = converted(value, type_) if type_ else concrete(value) if is_override else value
            if self._specialized or not is_override:
                return value
            type_ = value.type
        if not isinstance(type_, Scalar):
            raise WgslError(f"the override {node.name} must be a scalar, not {type_}")
        return Value(type_, None)

    def _struct(self, node: tree.Struct) -> _Task:
        fields = []
        for member in node.members:
            type_ = yield self._type(member.type), member.type
            size, align = (tree.attribute(member.attributes, name) for name in ("size", "align"))
            nbytes = (yield self._integer(sole_argument(size)), size) if size else None
            alignment = (yield self._integer(sole_argument(align)), align) if align else None
            fields.append((member.name, type_, nbytes, alignment))
        return struct_of(node.name, fields)

    def _type(self, node: tree.Expression) -> _Task:
        if not isinstance(node, tree.Identifier):
            raise WgslError("expected a type, found an expression")
        name, template = node.name, node.template
        if name in self._items:
            if isinstance(type_ := (yield from self._declared(node)), Value):
                raise WgslError(f"{name} is a value, not a type")
            return type_
        if name in PREDECLARED and not template:
            return PREDECLARED[name]
        if name == "array" and len(template) in (1, 2):
            element = yield self._type(template[0]), node
            return array_of(element, (yield self._integer(template[1]), node) if template[1:] else None)
        if (name in SHAPES or name == "atomic") and len(template) == 1:
            scalar = yield self._type(template[0]), node
            if name == "atomic" and scalar in (I32, U32):
                return Atomic(scalar)
            shape = SHAPES.get(name)
            if shape and isinstance(scalar, Scalar) and (isinstance(shape, Vector) or scalar in FLOATS):
                return with_scalar(shape, scalar)
            raise WgslError(f"there is no type {name}<{scalar}>")
        if name in PREDECLARED or name in SHAPES or name in ("array", "atomic"):
            raise WgslError(f"{name} cannot have {len(template)} template arguments")
        if name in MATRIX_USES and len(template) == 3:
            first = template[0]
            packed = first.name if isinstance(first, tree.Identifier) and first.name in ("i8", "u8") else None
            component = packed or str((yield self._type(first), node))
            columns, rows = (yield self._integer(template[1]), node), (yield self._integer(template[2]), node)
            return CooperativeMatrix.of(MATRIX_USES[name], component, columns, rows)
        if template or name.startswith(("texture_", "sampler")):
            return (yield from self._opaque(node))
        raise WgslError(f"there is no type {name}.{suggest(name, [*self._items, *PREDECLARED])}")

    def _opaque(self, node: tree.Identifier) -> _Task:
        words = []
        for argument in node.template:
            if not isinstance(argument, tree.Identifier):
                word = (yield self._value(argument), argument).data
            elif argument.name in self._items:
                word = yield self._declared(argument), argument
            else:
                word = (yield self._type(argument), argument) if argument.template else argument.name
            words.append(str(word.data if isinstance(word, Value) else word)[:200])
        return Opaque(f"{node.name}<{', '.join(words)}>" if words else node.name)

    def _integer(self, node: tree.Expression) -> _Task:
        value = yield self._value(node), node
        if value.type not in INTEGERS:
            raise WgslError(f"expected an integer, found {value.type}")
        if value.data is None:
            raise WgslError("this depends on an override, so it is not a constant expression")
        return value.data

    def _value(self, node: tree.Expression) -> _Task:
        match node:
            case tree.Literal():
                return Value(Scalar(node.scalar), represented(node.value, Scalar(node.scalar)))
            case tree.Identifier() if node in self._locals:
                return self._locals[node]
            case tree.Identifier(name=name):
                if name not in self._items:
                    raise WgslError(f"there is no constant {name}.{suggest(name, self._items)}")
                if not isinstance(value := (yield from self._declared(node)), Value):
                    raise WgslError(f"{name} is a type, not a value")
                return value
            case tree.Unary():
                return operators.unary(node.operator, (yield self._value(node.operand), node.operand))
            case tree.Binary():
                left = yield self._value(node.operands[0]), node
                for symbol, operand in zip(node.operators, node.operands[1:], strict=True):
                    if symbol in ("&&", "||") and left == Value(BOOL, symbol == "||"):
                        break
                    left = operators.binary(symbol, left, (yield self._value(operand), operand))
                return left
            case tree.Index():
                base = yield self._value(node.base), node
                return operators.index(base, (yield self._value(node.index), node.index))
            case tree.Access():
                return operators.access((yield self._value(node.base), node), node.member)
            case tree.Call():
                return (yield from self._call(node))

    def _call(self, node: tree.Call) -> _Task:
        name, template = node.callee.name, node.callee.template
        arguments = []
        for argument in node.arguments:
            arguments.append((yield self._value(argument), argument))
        if name in self._items or name in PREDECLARED or (template and name != "bitcast"):
            type_ = yield self._type(node.callee), node
        elif name == "array" or name in SHAPES:
            type_ = inferred_type(name, arguments)
        elif name == "bitcast" and len(template) == len(arguments) == 1:
            return bitcast((yield self._type(template[0]), node), arguments[0])
        elif is_builtin(name):
            return call_builtin(name, arguments)
        else:
            raise WgslError(f"this call of {name} is not a constant expression that kconsole can work out")
        self._spend(type_)
        return construct(type_, arguments)


def sole_argument(attribute: tree.Attribute) -> tree.Expression:
    """The argument of an attribute that must have just one."""
    if len(attribute.arguments) != 1:
        raise WgslError(f"@{attribute.name} takes one argument", attribute.line)
    return attribute.arguments[0]
