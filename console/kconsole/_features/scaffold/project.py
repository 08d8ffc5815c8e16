"""Names a new plugin after its folder, and fills in the files."""

from __future__ import annotations

import os
import re
import unicodedata
from pathlib import Path
from string import Template

from kconsole._base.errors import InputError
from kconsole._base.files import write_atomic

_FILES = {
    "pyproject.toml": "pyproject.toml",
    "README.md": "README.md",
    "gitignore": ".gitignore",
    "plugin.py": "src/$package/__init__.py",
    "vector.wgsl.jinja": "src/$package/vector.wgsl.jinja",
    "scalar.wgsl.jinja": "src/$package/scalar.wgsl.jinja",
    "test.json": "src/$package/cases/test.json",
    "test_cases.py": "tests/test_cases.py",
}
"""From a template in `files`, less its `.in`, to its place in the project."""
_TAKEN = ("kconsole_ops", "kconsole_wgsl", "kconsole_cases")


def write_project(folder: Path) -> tuple[str, list[str]]:
    """Returns the op's name and the files. Nothing that exists is ever replaced."""
    names = _names(folder)
    try:
        occupied = os.path.lexists(folder) and (not folder.is_dir() or any(_in_the_way(folder)))
    except OSError as error:
        raise InputError(f"{folder}: cannot be read: {error.strerror}.") from None
    if occupied:
        raise InputError(f"{folder}: already exists, and is not an empty folder.", "Choose another name.")
    files = [Template(place).substitute(names) for place in _FILES.values()]
    for source, file in zip(_FILES, files, strict=True):
        template = (Path(__file__).parent / "files" / f"{source}.in").read_text("utf-8")
        write_atomic(folder / file, Template(template).substitute(names))
    return names["op"], files


def _in_the_way(folder: Path) -> list[Path]:
    """Hidden entries, such as `.git` and `.venv`, do not count."""
    return [p for p in folder.iterdir() if not p.name.startswith(".") or p.name in _FILES.values()]


def _names(folder: Path) -> dict[str, str]:
    """`my-op` gives the distribution `kconsole-my-op`, its package `kconsole_my_op`, and `my_op.MyOp`."""
    plain = unicodedata.normalize("NFKD", folder.resolve().name).encode("ascii", "ignore").decode()
    words = re.findall("[A-Za-z0-9]+", re.sub("^kconsole[-_]", "", plain))
    slug = "_".join(words).lower()
    if not 0 < len(slug) <= 64:
        raise InputError(f"{folder}: the op is named after the folder, so that needs 1 to 64 of a-z and 0-9.")
    if f"kconsole_{slug}" in _TAKEN:
        raise InputError(
            f"{folder}: its package would be kconsole's own kconsole_{slug}. Choose another name."
        )
    return {
        "slug": slug,
        "distribution": f"kconsole-{slug.replace('_', '-')}",
        "package": f"kconsole_{slug}",
        "op": f"{slug}.{''.join(word[0].upper() + word[1:] for word in words)}",
    }
