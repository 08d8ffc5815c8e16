"""Finding case files, and the op that a file's folder names."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Collection, Iterator
from pathlib import Path

_CASE_FILE = re.compile(r"([^.].*\.)?(test|bench)\.(json|toml)", re.IGNORECASE)
_OP_NAME = re.compile(r"[a-z]\w*(\.\w+)+\.[A-Z]\w*")


def is_case_file(name: str) -> bool:
    """Whether the search of a folder takes a file of this name."""
    return _CASE_FILE.fullmatch(name) is not None


def case_files(folder: Path, unreadable: Callable[[OSError], None]) -> Iterator[Path]:
    """The case files under a folder, in a fixed order. Hidden folders and virtual environments are left."""
    seen: set[str] = set()
    for parent, folders, files in os.walk(folder, onerror=unreadable, followlinks=True):
        real = os.path.realpath(parent)
        if real in seen or ("pyvenv.cfg" in files and seen):
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        yield from (Path(parent, name) for name in sorted(files) if is_case_file(name))


def folder_op(file: Path, ops: Collection[str]) -> str | None:
    """The name of the nearest enclosing folder that is named after an op, known or not."""
    domains = {op.rpartition(".")[0] for op in ops} - {""}
    short = {op.rpartition(".")[2] for op in ops}
    for folder in Path(os.path.abspath(file)).parents:  # noqa: PTH100 - a link counts where it stands
        name = folder.name
        domain, _, last = name.rpartition(".")
        if name in ops or name in short or _OP_NAME.fullmatch(name):
            return name
        if domain in domains and last[:1].isupper():
            return name
    return None
