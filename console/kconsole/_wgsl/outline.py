"""What reflection needs of one declaration, worked out once for each text wherever that stands.

Most of a shader is function bodies, and their tokens nearly always tell which names they use. A body is
parsed only when one of its own declarations might hide a name that matters.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from collections.abc import Set as AbstractSet
from dataclasses import dataclass

from kconsole._wgsl import tree
from kconsole._wgsl.errors import WgslError
from kconsole._wgsl.parser import parse_tokens
from kconsole._wgsl.scopes import free_names, walk
from kconsole._wgsl.source import Span
from kconsole._wgsl.tokens import Token, tokenize

_CACHED_DECLARATIONS = 8192


@dataclass(frozen=True)
class Outline:
    head: tree.Declaration | tree.Directive
    """The tree, with lines that count from the declaration's first. A function's body is left empty."""
    uses: frozenset[str]
    """The module-scope and predeclared names that it is sure to use."""
    may_use: frozenset[str]
    """The names of which only the whole tree can tell."""
    has_f16_literal: bool
    builtin_values: frozenset[str]
    """The names in its `@builtin` attributes."""


def _split_body(tokens: list[Token]) -> tuple[list[Token], list[Token]]:
    """The tokens with a function's body left empty, and those of that body."""
    kinds = [token[0] for token in tokens]
    if "fn" not in kinds or "{" not in kinds:
        return tokens, []
    start = kinds.index("{") + 1
    return [*tokens[:start], tokens[-1]], tokens[start:-1]


def _body_names(body: Sequence[Token]) -> tuple[set[str], set[str]]:
    """The names that a body mentions, and those of them that may mean something of its own."""
    mentioned, own = set(), set()
    previous, declaring, in_template, has_attribute = "", False, False, False
    for kind, text, _ in body:
        if kind == "NAME" and previous != ".":
            mentioned.add(text)
            if declaring and not in_template:
                own.add(text)
                declaring = False
        elif kind in ("let", "var", "const"):
            declaring = True
        elif kind in ("TEMPLATE_START", "TEMPLATE_END"):
            in_template = kind == "TEMPLATE_START"
        elif kind == "@":
            has_attribute = True  # Its name and arguments can be plain words, which mean no declaration.
        previous = kind
    return mentioned, mentioned if has_attribute else own


@functools.lru_cache(maxsize=_CACHED_DECLARATIONS)
def _parse_head(tokens: tuple[Token, ...]) -> tuple[tree.Declaration | tree.Directive, frozenset[str]]:
    head = parse_tokens(tokens)
    return head, free_names(head)


@functools.lru_cache(maxsize=_CACHED_DECLARATIONS)
def _outline(text: str) -> Outline:
    tokens = tokenize(text)
    header, body = _split_body(tokens)
    head, uses = _parse_head(tuple(header))
    mentioned, own = _body_names(body)
    parameters = (
        {parameter.name for parameter in head.parameters} if isinstance(head, tree.Function) else set()
    )
    marks = [n for n in walk(head) if isinstance(n, tree.Attribute)] if "builtin" in text else []
    return Outline(
        head,
        uses | (mentioned - own - parameters),
        frozenset(own - parameters - uses),
        any(kind == "LITERAL" and word[-1] == "h" for kind, word, _ in tokens),
        frozenset(
            a.name
            for m in marks
            if m.name == "builtin"
            for a in m.arguments
            if isinstance(a, tree.Identifier)
        ),
    )


@functools.lru_cache(maxsize=_CACHED_DECLARATIONS)
def _free_names(text: str) -> frozenset[str]:
    return free_names(parse_tokens(tokenize(text)))


@functools.lru_cache(maxsize=_CACHED_DECLARATIONS)
def _placed_head(text: str, line: int) -> tree.Declaration | tree.Directive:
    return _parse_head(tuple(_split_body(tokenize(text, line))[0]))[0]


def _placed(error: WgslError, span: Span) -> WgslError:
    return WgslError(error.message, span.line + (error.line or 1) - 1)


class Item:
    """A declaration or directive at its place in a module. Its trees and errors have the module's lines."""

    __slots__ = ("outline", "span")

    def __init__(self, span: Span) -> None:
        self.span = span
        try:
            self.outline = _outline(span.text)
        except WgslError as error:
            raise _placed(error, span) from None

    def head(self) -> tree.Declaration | tree.Directive:
        """The tree, in which a function's body is left empty."""
        text = self.span.text
        if isinstance(self.outline.head, tree.Function):
            text = text[: text.index("{")] + "{}"
        return _placed_head(text, self.span.line)

    def whole(self) -> tree.Declaration | tree.Directive:
        """The whole tree."""
        return parse_tokens(tokenize(self.span.text, self.span.line))

    def uses(self, names: AbstractSet[str]) -> frozenset[str]:
        """Those of the module-scope or predeclared `names` that it uses."""
        if self.outline.may_use.isdisjoint(names):
            return self.outline.uses.intersection(names)
        try:
            return _free_names(self.span.text).intersection(names)
        except WgslError as error:
            raise _placed(error, self.span) from None
