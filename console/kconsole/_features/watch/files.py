"""The files that a session depends on."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, TypeAlias

from kconsole._features.session import Session
from kconsole._load.cases.discovery import case_files
from kconsole._load.plugins.sources import Source
from kconsole._plan.shader.templates import loaded_templates

Role: TypeAlias = Literal["shader", "python", "cases"]

_ROLES: dict[str, Role] = {".py": "python", ".jinja": "shader", ".wgsl": "shader"}


def watched_files(session: Session) -> dict[Path, Role]:
    """By absolute path. A file that is named but missing is among them."""
    files: dict[Path, Role] = {}
    for source in {plugin.source.home: plugin.source for plugin in session.registry.plugins}.values():
        files |= {file: _ROLES[file.suffix] for file in _code(source) if file.suffix in _ROLES}
        if source.search:
            files[Path(source.declared)] = "python"
    files |= dict.fromkeys(loaded_templates(), "shader")
    for root in session.selection.paths or session.registry.case_roots:
        found = case_files(root, lambda error: None) if root.is_dir() else [root]
        files |= {file.absolute(): "cases" for file in found}
    return files


def _code(source: Source) -> Iterator[Path]:
    """All of a package, or what lies beside a lone file that was given by path."""
    if source.home is None:
        return
    if source.home.is_dir():
        for parent, folders, names in os.walk(source.home):
            folders[:] = [name for name in folders if not name.startswith((".", "__pycache__"))]
            yield from (Path(parent, name) for name in names if not name.startswith("."))
    else:
        yield source.home
        yield from source.home.parent.glob("[!.]*") if source.search else ()
