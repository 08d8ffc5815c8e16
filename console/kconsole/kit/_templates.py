"""Finds the kit's WGSL macros, which any template can import by name, as in `kconsole:reduce`."""

from __future__ import annotations

from pathlib import Path

import jinja2

from kconsole._base.text import suggest

FOLDER = Path(__file__).with_name("wgsl")
SCHEME = "kconsole:"
_SUFFIX = ".wgsl.jinja"


def _files() -> dict[str, Path]:
    return {SCHEME + file.name.removesuffix(_SUFFIX): file for file in FOLDER.glob(f"*{_SUFFIX}")}


def template_file(name: str) -> Path:
    """Return the file that a name stands for, or raise `jinja2.TemplateNotFound`."""
    if name not in (files := _files()):
        raise jinja2.TemplateNotFound(name, f"{name}.{suggest(name, files)}")
    return files[name]


def mentioned_files(text: str) -> set[Path]:
    """Return the files that a template's text names."""
    return {file for name, file in _files().items() if name in text}
