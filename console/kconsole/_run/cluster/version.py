"""Tells two builds of kconsole apart. A client of any release calls this, so its name and its form stay."""

from __future__ import annotations

import functools
import hashlib
import importlib.metadata
import importlib.util
from pathlib import Path

_PACKAGES = ("kconsole", "kconsole_ops", "kconsole_wgsl")
_SUFFIXES = (".py", ".jinja", ".wgsl", ".js", ".lark")


@functools.cache
def version() -> str:
    """The number, and a digest of the code and the kernels, as two commits can have one number."""
    digest = hashlib.sha256()
    for spec in filter(None, map(importlib.util.find_spec, _PACKAGES)):
        for folder in map(Path, spec.submodule_search_locations or ()):
            files = (file for file in folder.rglob("[!.]*") if file.suffix in _SUFFIXES)
            for file in sorted(files, key=Path.as_posix):
                digest.update(file.read_bytes().replace(b"\r\n", b"\n"))  # As git checks out on Windows.
    return f"{importlib.metadata.version('kconsole')} ({digest.hexdigest()[:8]})"
