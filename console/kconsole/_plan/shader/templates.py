"""Renders a template, and remembers the file and line that each line of output came from."""

from __future__ import annotations

import functools
import io
import os
import re
import traceback
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import jinja2
from jinja2.ext import Extension
from jinja2.lexer import Token, TokenStream

from kconsole._base.errors import InputError
from kconsole._base.files import read_text
from kconsole._model.plan import Origin
from kconsole.kit._templates import SCHEME, template_file

_MAX_CHARACTERS = 32 << 20
_MARK = re.compile("\x01([^\x01\x02]*):([0-9]+)\x02")


class TemplateError(Exception):
    """A template is missing or raised. The message begins with its file and line."""


class _MarkLines(Extension):
    """Ends each line of a template's text with a mark of where it stands."""

    def filter_stream(self, stream: TokenStream) -> Iterator[Token]:
        for token in stream:
            if token.type == "data":
                *lines, rest = token.value.split("\n")
                marked = (f"{line}\x01{stream.name}:{n}\x02\n" for n, line in enumerate(lines, token.lineno))
                token = Token(token.lineno, "data", "".join(marked) + rest)
            yield token


class _Environment(jinja2.Environment):
    def join_path(self, template: str, parent: str) -> str:
        named = template.startswith(SCHEME)
        return os.path.normpath(template_file(template) if named else Path(parent).parent / template)


def _load(name: str) -> tuple[str, str, Callable[[], bool]] | None:
    path = Path(name)
    if not path.is_file():
        return None
    text = path.read_text("utf-8-sig")
    note_template(path)
    return text.rstrip("\n") + "\n", name, lambda: path.is_file() and path.read_text("utf-8-sig") == text


@functools.cache
def _environment() -> jinja2.Environment:
    environment = _Environment(
        loader=jinja2.FunctionLoader(_load),
        extensions=[_MarkLines],
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.extend(loaded=set())
    return environment


def note_template(path: Path) -> None:
    _environment().loaded.add(Path(os.path.normpath(path.absolute())))  # type: ignore[attr-defined]


def loaded_templates() -> frozenset[Path]:
    """Every file that a pass has named or rendering has read."""
    return frozenset(_environment().loaded)  # type: ignore[attr-defined]


def forget_templates() -> None:
    """Compile each again. Jinja sees that a file has changed, but not through an import of an import."""
    if cache := _environment().cache:
        cache.clear()


def read_plain(path: Path) -> tuple[list[str], list[Origin | None]]:
    """The lines of a shader that is no template, and the origin of each."""
    name = os.path.normpath(path.absolute())
    try:
        lines = read_text(Path(name))[0].splitlines()
    except InputError as error:
        raise TemplateError(str(error)) from None
    return lines, [Origin(name, number) for number in range(1, len(lines) + 1)]


def _bounded(parts: Iterator[str]) -> str:
    """Stops a template that writes without end before it has used up the memory."""
    text = io.StringIO()
    for part in parts:
        text.write(part)
        if text.tell() > _MAX_CHARACTERS:
            raise OverflowError("the template writes more WGSL than any compiler could take")
    return text.getvalue()


def render(template: Path, context: Mapping[str, Any]) -> tuple[list[str], list[Origin | None]]:
    """The lines of output, and the origin of each."""
    name = os.path.normpath(template.absolute())
    try:
        text = _bounded(_environment().get_template(name).generate(context))
    except jinja2.TemplateSyntaxError as error:
        raise TemplateError(f"{error.filename}:{error.lineno}: {error.message}") from error
    except Exception as error:
        known = {str(path) for path in loaded_templates()}
        frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename in known]
        where = f"{frames[-1].filename}:{frames[-1].lineno}" if frames else name
        what = f"no such template: {error}" if isinstance(error, jinja2.TemplateNotFound) else error
        raise TemplateError(f"{where}: {what}") from error

    lines: list[str] = []
    origins: list[Origin | None] = []
    origin = None
    for marked in reversed(text.splitlines()):  # A line without a mark belongs to the next that has one.
        if mark := _MARK.search(marked):
            origin = Origin(mark[1], int(mark[2]))
        line = _MARK.sub("", marked).rstrip()
        if line or (lines and lines[-1]):
            lines.append(line)
            origins.append(origin)
    return lines[::-1], origins[::-1]
