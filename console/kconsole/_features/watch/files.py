"""The files that a session depends on."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, TypeAlias

from kconsole._features.session import Session
from kconsole._load.cases.discovery import case_files
from kconsole._load.project import FILE_NAME, find_project
from kconsole._model.manifest import PluginInfo

Role: TypeAlias = Literal["shader", "python", "cases", "project", "kernel"]

_ROLES: dict[str, Role] = {".py": "python", ".jinja": "shader", ".wgsl": "shader"}


def watched_files(session: Session) -> dict[Path, Role]:
    """By absolute path. A file that is named but missing is among them."""
    here = Path.cwd()
    files: dict[Path, Role] = {file: "project" for file in (here / FILE_NAME, find_project(here)) if file}
    for plugin in {plugin.home: plugin for plugin in session.manifest.plugins}.values():
        files |= {file: _ROLES[file.suffix] for file in _code(plugin) if file.suffix in _ROLES}
        if plugin.search:
            files[Path(plugin.declared)] = "python"
    files |= dict.fromkeys(session.engine.templates, "shader")
    for kernel in (kernel for op in session.manifest.ops.values() for kernel in op.kernels.values()):
        files |= {kernel.path: "kernel", **dict.fromkeys(kernel.shaders, "shader")}
    for root in session.selection.case_paths or session.manifest.case_roots:
        found = case_files(root, lambda error: None) if root.is_dir() else [root]
        files |= {file.absolute(): "cases" for file in found}
    return files | {file: "cases" for case in session.catalog.cases for file in case.data_files}


def _code(plugin: PluginInfo) -> Iterator[Path]:
    """All of a package, or what lies beside a lone file that was given by path."""
    if plugin.home is None:
        return
    if plugin.home.is_dir():
        for parent, folders, names in os.walk(plugin.home):
            folders[:] = [name for name in folders if not name.startswith((".", "__pycache__"))]
            yield from (Path(parent, name) for name in names if not name.startswith("."))
    else:
        yield plugin.home
        yield from plugin.home.parent.glob("[!.]*") if plugin.search else ()
