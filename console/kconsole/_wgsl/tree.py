"""The syntax tree of WGSL. A type is written as an `Identifier`, as in the language's own grammar.

Runs of binary operators and of `else if` are flat, so only nesting makes a tree deep. A node is equal only
to itself, so it can key a table. Its `repr` leaves out lines, and is the same for code of the same structure.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal as OneOf
from typing import TypeAlias


@dataclass(frozen=True, eq=False, repr=False)
class Node:
    """One `__repr__` serves all nodes, because generating one for each class would slow every start."""

    line: int

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(repr(v) for k, v in vars(self).items() if k != 'line')})"


@dataclass(frozen=True, eq=False, repr=False)
class Literal(Node):
    value: bool | int | float
    scalar: str
    """The name of its type, which is `abstract-int` or `abstract-float` for a number without a suffix."""


@dataclass(frozen=True, eq=False, repr=False)
class Identifier(Node):
    name: str
    template: tuple[Expression, ...] = ()


@dataclass(frozen=True, eq=False, repr=False)
class Call(Node):
    """A call of a function or of a value constructor. It is a statement too."""

    callee: Identifier
    arguments: tuple[Expression, ...]


@dataclass(frozen=True, eq=False, repr=False)
class Index(Node):
    base: Expression
    index: Expression


@dataclass(frozen=True, eq=False, repr=False)
class Access(Node):
    """A struct's member, or a swizzle."""

    base: Expression
    member: str


@dataclass(frozen=True, eq=False, repr=False)
class Unary(Node):
    operator: str
    operand: Expression


@dataclass(frozen=True, eq=False, repr=False)
class Binary(Node):
    """Operators of one precedence, applied from the left. There is one more operand than operators."""

    operators: tuple[str, ...]
    operands: tuple[Expression, ...]


@dataclass(frozen=True, eq=False, repr=False)
class Attribute(Node):
    name: str
    arguments: tuple[Expression, ...]


@dataclass(frozen=True, eq=False, repr=False)
class Variable(Node):
    """A variable or value declaration, in a function or at module scope."""

    attributes: Attributes
    keyword: OneOf["var", "let", "const", "override"]
    template: tuple[Expression, ...]
    """The address space and access mode of a `var`, as far as they are written."""
    name: str
    type: Identifier | None
    initializer: Expression | None


@dataclass(frozen=True, eq=False, repr=False)
class Assignment(Node):
    target: Expression | None
    """It is None in the phony assignment `_ = value`."""
    operator: str
    value: Expression


@dataclass(frozen=True, eq=False, repr=False)
class Increment(Node):
    target: Expression
    operator: OneOf["++", "--"]


@dataclass(frozen=True, eq=False, repr=False)
class Jump(Node):
    keyword: OneOf["break", "continue", "discard", "return"]
    value: Expression | None


@dataclass(frozen=True, eq=False, repr=False)
class ConstAssert(Node):
    condition: Expression


@dataclass(frozen=True, eq=False, repr=False)
class Block(Node):
    attributes: Attributes
    statements: tuple[Statement, ...]


@dataclass(frozen=True, eq=False, repr=False)
class Branch(Node):
    condition: Expression
    body: Block


@dataclass(frozen=True, eq=False, repr=False)
class If(Node):
    attributes: Attributes
    branches: tuple[Branch, ...]
    otherwise: Block | None


@dataclass(frozen=True, eq=False, repr=False)
class Case(Node):
    selectors: tuple[Expression | None, ...]
    """None stands for `default`."""
    body: Block


@dataclass(frozen=True, eq=False, repr=False)
class Switch(Node):
    attributes: Attributes
    selector: Expression
    body_attributes: Attributes
    cases: tuple[Case, ...]


@dataclass(frozen=True, eq=False, repr=False)
class Loop(Node):
    """The scope of `body` reaches over `continuing`, and that of `continuing` over `break_if`."""

    attributes: Attributes
    body: Block
    continuing: Block | None
    break_if: Expression | None


@dataclass(frozen=True, eq=False, repr=False)
class For(Node):
    attributes: Attributes
    initializer: Statement | None
    condition: Expression | None
    update: Statement | None
    body: Block


@dataclass(frozen=True, eq=False, repr=False)
class While(Node):
    attributes: Attributes
    condition: Expression
    body: Block


@dataclass(frozen=True, eq=False, repr=False)
class TypedName(Node):
    """A function's parameter, or a struct's member."""

    attributes: Attributes
    name: str
    type: Identifier


@dataclass(frozen=True, eq=False, repr=False)
class Function(Node):
    attributes: Attributes
    name: str
    parameters: tuple[TypedName, ...]
    result_attributes: Attributes
    result: Identifier | None
    body: Block


@dataclass(frozen=True, eq=False, repr=False)
class Struct(Node):
    name: str
    members: tuple[TypedName, ...]


@dataclass(frozen=True, eq=False, repr=False)
class Alias(Node):
    name: str
    type: Identifier


@dataclass(frozen=True, eq=False, repr=False)
class Directive(Node):
    kind: OneOf["enable", "requires", "diagnostic"]
    names: tuple[str, ...]
    """The extensions, or a diagnostic's severity and rule."""


Attributes: TypeAlias = tuple[Attribute, ...]
Expression: TypeAlias = Literal | Identifier | Call | Index | Access | Unary | Binary
Statement: TypeAlias = (
    Variable | Assignment | Increment | Call | Jump | ConstAssert | Block | If | Switch | Loop | For | While
)
Declaration: TypeAlias = Variable | Function | Struct | Alias | ConstAssert


def attribute(attributes: Attributes, name: str) -> Attribute | None:
    """The attribute of that name, if there is one."""
    return next((found for found in attributes if found.name == name), None)
