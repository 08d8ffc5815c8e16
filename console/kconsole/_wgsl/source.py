"""Cuts source into its module-scope declarations, so that each can be read once however often it recurs."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from kconsole._wgsl.errors import WgslError

MAX_CHARACTERS = 2 << 20

_BLANKS = {"\r\n": " \n", **dict.fromkeys("\r\v\f\x85\u2028\u2029", "\n"), "\u200e": " ", "\u200f": " "}
_COMMENT = re.compile(r"/(?:/.*|\*)")
_BLOCK_COMMENT_MARK = re.compile(r"/\*|\*/")
_HEAD = re.compile(r"[ \t\n;]*([^{};]*)")


class Span(NamedTuple):
    """A declaration or directive: its text without comments, and the offset and line where it starts."""

    text: str
    start: int
    line: int


def _block_comment_end(source: str, start: int) -> int:
    depth = 0
    for mark in _BLOCK_COMMENT_MARK.finditer(source, start):
        depth += 1 if mark[0] == "/*" else -1
        if depth == 0:
            return mark.end()
    raise WgslError("this comment is never closed", source.count("\n", 0, start) + 1)


def blanked(source: str) -> str:
    """The source with spaces for its comments and a line feed for each line break, all offsets kept."""
    for blank, plain in _BLANKS.items():
        if blank[0] in source:
            source = source.replace(blank, plain)
    parts, done = [], 0
    while comment := _COMMENT.search(source, done):
        start = comment.start()
        parts.append(source[done:start])
        done = _block_comment_end(source, start) if comment[0] == "/*" else comment.end()
        parts.append("\n".join([" " * len(line) for line in source[start:done].split("\n")]))
    return "".join(parts) + source[done:]


def _block_end(code: str, start: int) -> int:
    depth, stop = 0, start
    while (close := code.find("}", stop)) >= 0:
        depth += code.count("{", stop, close) - 1
        stop = close + 1
        if depth == 0:
            return stop
    raise WgslError("this '{' is never closed", code.count("\n", 0, start) + 1)


def split(source: str) -> Iterator[Span]:
    """Each declaration ends at a semicolon, or at the brace that closes its first."""
    if len(source) > MAX_CHARACTERS:
        raise WgslError(f"the shader has {len(source):,} characters, past the limit of {MAX_CHARACTERS:,}")
    code = blanked(source)
    start, stop, line = 0, 0, 1
    while (head := _HEAD.match(code, stop)) and head.start(1) < len(code):
        line += code.count("\n", start, head.start(1))
        start, stop = head.span(1)
        stop = _block_end(code, stop) if code.startswith("{", stop) else stop + 1
        yield Span(code[start:stop], start, line)
