"""Turns text without comments into tokens, with WGSL's template list discovery and the limits on nesting."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import TypeAlias

from kconsole._base.text import show
from kconsole._wgsl.errors import WgslError

MAX_BRACE_DEPTH = 127
MAX_EXPRESSION_DEPTH = 256
"""Each bracket, template list, prefix operator, member and index is a level. Binary operators are none."""
MAX_CHAIN_LENGTH = 10_000
"""The limit on binary operators in a row. An `else` counts as two. Longer chains can crash wgpu."""

Token: TypeAlias = tuple[str, str, int]
"""Its kind, text and line. The kind is a terminal that the grammar declares, or else the text itself."""

_TOKEN = re.compile(
    r"""[ \t]*+(
        0[xX][0-9a-fA-F.]*+(?:[pP][+-]?[0-9]+)?\w*
      | \.?[0-9][0-9.]*+(?:[eE][+-]?[0-9]+)?\w*
      | [^\x00-/:-@\[-^`{-\x7f]+
      | <<=? | >>=? | && | \|\| | \+\+ | --(?=\s*+[;)]) | -> | [-+*/%&|^<>=!]=
      | .
    )""",
    re.VERBOSE | re.DOTALL | re.ASCII,
)
_LITERAL_KINDS = """
    alias break case const const_assert continue continuing default diagnostic discard else enable fn for if
    let loop override requires return struct switch var while ( ) [ ] { } , . : ; = @ _ ->
"""
_KINDS = {
    text: kind or text
    for kind, texts in {
        "": _LITERAL_KINDS,
        "LITERAL": "true false",
        "PREFIX": "! ~",
        "PREFIX_OR_INFIX": "- * &",
        "INFIX": "+ / % | ^ && || << >> < > <= >= == !=",
        "COMPOUND_ASSIGN": "+= -= *= /= %= &= |= ^= <<= >>=",
        "INCREMENT": "++ --",
    }.items()
    for text in texts.split()
}
_OPERAND_ENDS = frozenset({"NAME", "LITERAL", ")", "]", "TEMPLATE_END"})
_EXPRESSION_ENDS = frozenset({";", "{", "}", ":", "=", "COMPOUND_ASSIGN"})


@dataclass(slots=True)
class _Candidate:
    """A `<` behind a name, which starts a template list if a `>` follows within the same brackets."""

    position: int
    brackets: int
    depth: int = 1


def _kind(text: str, line: int) -> str:
    if text[0] in "0123456789.":
        return "LITERAL"
    if not text.isidentifier():
        stray = next(c for c in text if not f"a{c}".isidentifier() or not text[0].isidentifier())
        raise WgslError(f"the character {show(stray)} has no meaning here", line)
    return "NAME"


def _too_deep(line: int) -> WgslError:
    return WgslError(f"this expression is nested more than {MAX_EXPRESSION_DEPTH} deep", line)


def _close_template(tokens: list[Token], candidates: list[_Candidate], line: int) -> None:
    closed = candidates.pop()
    if closed.depth > MAX_EXPRESSION_DEPTH:
        raise _too_deep(line)
    if candidates:
        candidates[-1].depth = max(candidates[-1].depth, closed.depth + 1)
    tokens[closed.position] = ("TEMPLATE_START", "<", tokens[closed.position][2])
    tokens.append(("TEMPLATE_END", ">", line))


def _discover(code: str, line: int) -> list[Token]:
    tokens: list[Token] = []
    candidates: list[_Candidate] = []
    brackets, previous = 0, ""
    for text in _TOKEN.findall(code.rstrip(" \t")):
        if text == "\n":
            line += 1
            continue
        while candidates and text[:1] == ">" and candidates[-1].brackets == brackets:
            _close_template(tokens, candidates, line)
            text, previous = text[1:], "TEMPLATE_END"
        if not text:
            continue
        kind = _KINDS.get(text) or _kind(text, line)
        if previous == "@" and text.isidentifier():
            kind = "NAME"
        elif text == "<" and previous in ("NAME", "var"):
            candidates.append(_Candidate(len(tokens), brackets))
        elif kind in ("(", "["):
            brackets += 1
        elif text in (")", "]", "&&", "||"):
            while candidates and candidates[-1].brackets >= brackets:
                candidates.pop()
            brackets -= kind != "INFIX"
        elif kind in _EXPRESSION_ENDS:
            candidates.clear()
        tokens.append((kind, text, line))
        previous = kind
    return tokens


def _check_depth(tokens: list[Token]) -> None:
    enclosing = [0]
    depth, braces, previous = 0, 0, ""
    for kind, _, line in tokens:
        if kind in ("(", "[", "TEMPLATE_START"):
            enclosing.append(depth := depth + 1)
        elif kind in (")", "]", "TEMPLATE_END"):
            depth = enclosing.pop() - (kind != "]") if len(enclosing) > 1 else 0
        elif kind in (".", "PREFIX") or (kind == "PREFIX_OR_INFIX" and previous not in _OPERAND_ENDS):
            depth += 1
        elif kind not in _OPERAND_ENDS:
            depth = enclosing[-1]
            braces += (kind == "{") - (kind == "}")
            if braces > MAX_BRACE_DEPTH:
                raise WgslError(f"this block is nested more than {MAX_BRACE_DEPTH} deep", line)
        if depth > MAX_EXPRESSION_DEPTH:
            raise _too_deep(line)
        previous = kind


def _check_chains(tokens: list[Token]) -> None:
    """A chain is as long as its own links and the longest chain in any of its brackets together."""
    enclosing: list[tuple[int, int, int]] = []
    links, inner, earlier, previous = 0, 0, 0, ""
    for kind, _, line in tokens:
        if kind in ("(", "[", "{"):
            enclosing.append((links, inner, earlier))
            links, inner, earlier = 0, 0, 0
        elif kind in (")", "]", "}") and enclosing:
            longest = max(earlier, links + inner)
            links, inner, earlier = enclosing.pop()
            inner = max(inner, longest)
        elif kind in (",", ";") or (previous == "}" and kind != "else"):
            links, inner, earlier = 0, 0, max(earlier, links + inner)
        elif kind in ("INFIX", "else") or (kind == "PREFIX_OR_INFIX" and previous in _OPERAND_ENDS):
            links += 2 if kind == "else" else 1
        if links + inner > MAX_CHAIN_LENGTH:
            limits = f"{MAX_CHAIN_LENGTH:,} operators or {MAX_CHAIN_LENGTH // 2:,} 'else' branches"
            raise WgslError(f"this is a chain of more than {limits}", line)
        previous = kind


def tokenize(code: str, line: int = 1) -> list[Token]:
    """The tokens of blanked source that starts on `line`."""
    tokens = _discover(code, line)
    if len(tokens) > MAX_BRACE_DEPTH:
        _check_depth(tokens)
    if len(tokens) > MAX_CHAIN_LENGTH // 2:
        _check_chains(tokens)
    return tokens
