"""Parses the tokens of one declaration with lark's LALR parser."""

from __future__ import annotations

import functools
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from kconsole._base.text import show
from kconsole._wgsl import tree
from kconsole._wgsl.builder import Builder
from kconsole._wgsl.errors import WgslError
from kconsole._wgsl.tokens import Token

if TYPE_CHECKING:
    from lark import Lark

_MEANINGS = {"struct": "a declaration", "return": "a statement", "LITERAL": "an expression", "NAME": "a name"}
_PUNCTUATION = (";", ")", "]", "TEMPLATE_END", ",", ":", "=", "{", "}", "(", "fn", "var", "case", "if")


@functools.cache
def _lark() -> tuple[Lark, Mapping[str, str]]:
    """The parser, and its name for each keyword and punctuation mark."""
    from lark import Lark

    grammar = Path(__file__).with_name("grammar.lark").read_text(encoding="utf-8")
    parser = Lark(grammar, parser="lalr", lexer="basic", keep_all_tokens=True, transformer=Builder())
    return parser, {terminal.pattern.value: terminal.name for terminal in parser.terminals}


def _expectation(kinds: Collection[str]) -> str:
    if meaning := next((meaning for kind, meaning in _MEANINGS.items() if kind in kinds), None):
        return meaning
    return " or ".join("'>'" if k == "TEMPLATE_END" else f"'{k}'" for k in _PUNCTUATION if k in kinds)


def _syntax_error(tokens: Sequence[Token], position: int) -> WgslError:
    """An LALR parser may reduce before it finds a fault, so this parses again to ask what could follow."""
    import lark

    parser, names = _lark()
    state = parser.parse_interactive("")
    for kind, text, line in tokens[:position]:
        state.feed_token(lark.Token(names.get(kind, kind), text, line=line))
    accepted = state.accepts()  # type: ignore[no-untyped-call]
    kinds = [kind for kind in (*_MEANINGS, *_PUNCTUATION) if names.get(kind, kind) in accepted]
    expected = f"expected {_expectation(kinds)}"
    if position == len(tokens):
        return WgslError(f"{expected} at the end of the shader", tokens[-1][2])
    _, text, line = tokens[position]
    if text == "<" and "TEMPLATE_START" in accepted:
        return WgslError("this '<' is never closed by a '>'", line)
    if ";" in kinds and tokens[position - 1][2] < line:
        return WgslError(f"{expected} after {show(tokens[position - 1][1])}", tokens[position - 1][2])
    return WgslError(f"{expected}, found {show(text)}", line)


def parse_tokens(tokens: Sequence[Token]) -> tree.Declaration | tree.Directive:
    """The tree of one declaration or directive."""
    import lark

    parser, names = _lark()
    state = parser.parse_interactive("")
    position = 0
    try:
        for kind, text, line in tokens:
            state.feed_token(lark.Token(names.get(kind, kind), text, line=line))
            position += 1
        node: tree.Declaration | tree.Directive = state.feed_token(lark.Token("$END", ""))
    except lark.UnexpectedToken:
        raise _syntax_error(tokens, position) from None
    return node
