"""Builds the syntax tree as the parser reduces the rules of grammar.lark."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple, TypeAlias

from kconsole._wgsl import tree
from kconsole._wgsl.errors import WgslError
from kconsole._wgsl.literals import read_literal
from kconsole._wgsl.precedence import group

Parts: TypeAlias = list[Any]
"""All that a rule matched: lark's tokens, what its rules built, and None for each absent `[part]`."""


class _Continuing(NamedTuple):
    line: int
    body: tree.Block


class _BreakIf(NamedTuple):
    line: int
    condition: tree.Expression


def _nodes(parts: Parts) -> tuple[Any, ...]:
    return tuple(part for part in parts if not isinstance(part, str))


def _checked(block: tree.Block) -> tree.Block:
    """The grammar takes these two as statements anywhere. A loop has by now removed those in their place."""
    statements: Iterable[object] = block.statements
    for statement in statements:
        if isinstance(statement, _Continuing):
            raise WgslError("'continuing' must come last in a 'loop'", statement.line)
        if isinstance(statement, _BreakIf):
            raise WgslError("'break if' must come last in 'continuing'", statement.line)
    return block


def _without_last(block: tree.Block, kind: type) -> tuple[tree.Block, Any]:
    if block.statements and isinstance(block.statements[-1], kind):
        return _checked(replace(block, statements=block.statements[:-1])), block.statements[-1]
    return _checked(block), None


def _target(expression: tree.Expression) -> tree.Expression:
    root = expression
    while isinstance(root, tree.Index | tree.Access) or (
        isinstance(root, tree.Unary) and root.operator in "*&"
    ):
        root = root.operand if isinstance(root, tree.Unary) else root.base
    if not isinstance(root, tree.Identifier) or root.template:
        raise WgslError("this expression cannot be assigned to", expression.line)
    return expression


def _dotted(name: tree.Expression) -> str:
    match name:
        case tree.Identifier(template=()):
            return name.name
        case tree.Access(base=tree.Identifier(template=()) as base):
            return f"{base.name}.{name.member}"
    raise WgslError("a directive takes only names", name.line)


class Builder:
    """Lark calls the method that is named as the rule or its alias."""

    def first(self, parts: Parts) -> Any:
        return parts[0]

    def empty(self, parts: Parts) -> None:
        return None

    def global_variable(self, parts: Parts) -> tree.Variable:
        variable: tree.Variable = parts[1]
        if variable.keyword == "let":
            raise WgslError("'let' is for functions; use 'const' at module scope", variable.line)
        return replace(variable, attributes=parts[0])

    def function(self, parts: Parts) -> tree.Function:
        attributes, keyword, name, _, parameters, _, (marks, result), body = parts
        return tree.Function(
            keyword.line, attributes, name.value, parameters or (), marks, result, _checked(body)
        )

    def struct(self, parts: Parts) -> tree.Struct:
        return tree.Struct(parts[0].line, parts[1].value, parts[3])

    def alias(self, parts: Parts) -> tree.Alias:
        return tree.Alias(parts[0].line, parts[1].value, parts[3])

    def const_assert(self, parts: Parts) -> tree.ConstAssert:
        return tree.ConstAssert(parts[0].line, parts[1])

    def directive(self, parts: Parts) -> tree.Directive:
        return tree.Directive(parts[0].line, parts[0].value, tuple(map(_dotted, parts[1])))

    def attribute(self, parts: Parts) -> tree.Attribute:
        return tree.Attribute(parts[0].line, parts[1].value, parts[2] or ())

    def attributes(self, parts: Parts) -> tuple[Any, ...]:
        return _nodes(parts)

    typed_names = expressions = attributes

    def typed_name(self, parts: Parts) -> tree.TypedName:
        return tree.TypedName(parts[1].line, parts[0], parts[1].value, parts[3])

    def result(self, parts: Parts) -> tuple[tree.Attributes, tree.Identifier | None]:
        return parts[1] or (), parts[2]

    def keyword(self, parts: Parts) -> tuple[Any, tuple[tree.Expression, ...]]:
        return parts[0], parts[1] or () if parts[0].value == "var" else ()

    def annotation(self, parts: Parts) -> Any:
        return parts[1]

    initializer = parenthesized = annotation

    def variable(self, parts: Parts) -> tree.Variable:
        (keyword, template), name, type_, initializer = parts
        if initializer is None and (type_ is None or keyword.value in ("let", "const")):
            lack = "an initializer" if keyword.value in ("let", "const") else "a type or an initializer"
            raise WgslError(f"{keyword.value} {name.value} needs {lack}", keyword.line)
        return tree.Variable(keyword.line, (), keyword.value, template, name.value, type_, initializer)

    def block(self, parts: Parts) -> tree.Block:
        return tree.Block(parts[1].line, parts[0], parts[2])

    def statements(self, parts: Parts) -> tuple[tree.Statement, ...]:
        return tuple(_checked(s) if isinstance(s, tree.Block) else s for s in parts if s is not None)

    def local_variable(self, parts: Parts) -> tree.Variable:
        variable: tree.Variable = parts[0]
        if variable.keyword == "override":
            raise WgslError("'override' is for module scope", variable.line)
        return variable

    def jump(self, parts: Parts) -> tree.Jump:
        return tree.Jump(parts[0].line, parts[0].value, None)

    def return_(self, parts: Parts) -> tree.Jump:
        return tree.Jump(parts[0].line, "return", parts[1])

    def break_if(self, parts: Parts) -> _BreakIf:
        return _BreakIf(parts[0].line, parts[2])

    def continuing(self, parts: Parts) -> _Continuing:
        return _Continuing(parts[0].line, parts[1])

    def branch(self, parts: Parts) -> tree.Branch:
        return tree.Branch(parts[0].line, parts[1], _checked(parts[2]))

    def if_(self, parts: Parts) -> tree.If:
        return tree.If(parts[1].line, parts[0], _nodes(parts[1:-2]), parts[-1] and _checked(parts[-1]))

    def case(self, parts: Parts) -> tree.Case:
        return tree.Case(parts[0].line, _nodes(parts[:-1]) or (None,), _checked(parts[-1]))

    def switch(self, parts: Parts) -> tree.Switch:
        return tree.Switch(parts[1].line, parts[0], parts[2], parts[3], _nodes(parts[4:]))

    def loop(self, parts: Parts) -> tree.Loop:
        body, tail = _without_last(parts[2], _Continuing)
        continuing, exit_ = _without_last(tail.body, _BreakIf) if tail else (None, None)
        return tree.Loop(parts[1].line, parts[0], body, continuing, exit_ and exit_.condition)

    def while_(self, parts: Parts) -> tree.While:
        return tree.While(parts[1].line, parts[0], parts[2], _checked(parts[3]))

    def for_(self, parts: Parts) -> tree.For:
        attributes, keyword, _, initializer, _, condition, _, update, _, body = parts
        if isinstance(update, tree.Variable):
            raise WgslError("the last part of a 'for' header cannot be a declaration", update.line)
        return tree.For(keyword.line, attributes, initializer, condition, update, _checked(body))

    def call_statement(self, parts: Parts) -> tree.Call:
        if not isinstance(parts[0], tree.Call):
            raise WgslError("an expression is no statement, unless it is a call", parts[0].line)
        return parts[0]

    def increment(self, parts: Parts) -> tree.Increment:
        return tree.Increment(parts[0].line, _target(parts[0]), parts[1].value)

    def assignment(self, parts: Parts) -> tree.Assignment:
        target = None if isinstance(parts[0], str) else _target(parts[0])
        return tree.Assignment(parts[0].line, target, parts[1].value, parts[2])

    def expression(self, parts: Parts) -> tree.Expression:
        return group([operator.value for operator in parts[1::2]], parts[::2])

    def prefixed(self, parts: Parts) -> tree.Unary:
        return tree.Unary(parts[0].line, parts[0].value, parts[1])

    def literal(self, parts: Parts) -> tree.Literal:
        return read_literal(parts[0].value, parts[0].line)

    def call(self, parts: Parts) -> tree.Call:
        return tree.Call(parts[0].line, parts[0], parts[1])

    def index(self, parts: Parts) -> tree.Index:
        return tree.Index(parts[0].line, parts[0], parts[2])

    def access(self, parts: Parts) -> tree.Access:
        return tree.Access(parts[0].line, parts[0], parts[2].value)

    def identifier(self, parts: Parts) -> tree.Identifier:
        return tree.Identifier(parts[0].line, parts[0].value, parts[1] or ())

    def enclosed(self, parts: Parts) -> tuple[tree.Expression, ...]:
        return parts[1] or ()
