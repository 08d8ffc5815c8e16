"""Reads the line and the gist out of wgpu's shader errors."""

from __future__ import annotations

import re

from kconsole._model.plan import Diagnostic

_BOILERPLATE = re.compile(r"Validation Error$|Caused by:|In wgpu\w+$|┌─")
_EXCERPT = re.compile(r"(\d+)? *[│·](.*)")
_PREFIX = re.compile(r"Shader (?:'.*?' parsing|validation) error: ")


def diagnose(step: int, text: str) -> Diagnostic:
    """The line is that of the first caret: naga marks the whole function, then the expression in it."""
    header = re.search(r"┌─ .*?:(\d+):\d+", text)
    shown = marked = None
    words: list[str] = []
    for row in (row.strip() for row in text.splitlines()):
        if excerpt := _EXCERPT.fullmatch(row):
            shown = int(excerpt[1]) if excerpt[1] else shown
            if not excerpt[1] and marked is None and re.search(r"(?<!─)\^", excerpt[2]):
                marked = shown
        elif row and not _BOILERPLATE.match(row):
            words.append(_PREFIX.sub("", row).removeprefix("= "))
    return Diagnostic(step, marked or (int(header[1]) if header else None), ": ".join(dict.fromkeys(words)))
