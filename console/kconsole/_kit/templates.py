"""Finds the kit's WGSL, which any template can import or include by name, as in `kconsole:_kit/reduce`."""

from __future__ import annotations

import re
from pathlib import Path

import jinja2

from kconsole._base.text import suggest

FOLDER = Path(__file__).with_name("wgsl")
SCHEME = "kconsole:"
_PREFIX = f"{SCHEME}_kit/"
_SUFFIX = ".wgsl.jinja"


def _files() -> dict[str, Path]:
    """Return every template, by its name without the prefix."""
    files = FOLDER.rglob(f"*{_SUFFIX}")
    return {file.relative_to(FOLDER).as_posix().removesuffix(_SUFFIX): file for file in files}


def template_file(name: str) -> Path:
    """Return the file that a name stands for, or raise `jinja2.TemplateNotFound`."""
    if not name.startswith(_PREFIX):
        raise jinja2.TemplateNotFound(name)
    rest = name.removeprefix(_PREFIX)
    file = FOLDER / f"{rest}{_SUFFIX}"
    if not file.is_file():
        raise jinja2.TemplateNotFound(name, f"{name}.{suggest(rest, _files())}")
    return file


def mentioned_files(text: str) -> set[Path]:
    """Return the files that a template's text names. The name of a folder stands for all that it holds."""
    mentions = set(re.findall(rf"{_PREFIX}([\w/]*)", text))
    folders = tuple(mention for mention in mentions if f"/{mention}".endswith("/"))
    return {file for name, file in _files().items() if name in mentions or name.startswith(folders)}
