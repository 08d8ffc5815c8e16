"""Says whose code raised."""

from __future__ import annotations

import functools
import inspect
import traceback
from importlib import metadata
from pathlib import Path
from typing import Any

_ENGINE = Path(__file__).parent.parent


def unwrap(function: Any) -> Any:
    """The function behind any partials."""
    while isinstance(function, functools.partial):
        function = function.func
    return function


def _distribution(module: str) -> str:
    package = module.partition(".")[0]
    for entry in metadata.entry_points(group="kconsole"):
        if entry.dist and entry.module.partition(".")[0] == package:
            return entry.dist.name
    return package


def locate(function: Any) -> str:
    """The distribution, file and line that define a function."""
    function = unwrap(function)
    owner = _distribution(getattr(function, "__module__", None) or "?")
    code = getattr(function, "__code__", None)
    return f"{owner}, {code.co_filename}:{code.co_firstlineno}" if code else owner


def blame(error: BaseException, function: Any) -> str:
    """The distribution of `function`, the last line of its package that ran, and the error."""
    function = unwrap(function)
    what = f"{type(error).__name__}: {error}"
    module = inspect.getmodule(function)
    home = Path(getattr(module, "__file__", None) or "?").parent
    frames = traceback.extract_tb(error.__traceback__)
    foreign = [f for f in frames if not Path(f.filename).is_relative_to(_ENGINE) and f.filename[0] != "<"]
    own = [f for f in foreign if Path(f.filename).is_relative_to(home)] or foreign
    if not own:
        return f"{locate(function)}: {what}"
    owner = _distribution(getattr(function, "__module__", None) or "?")
    return f"{owner}, {own[-1].filename}:{own[-1].lineno}: {what}"
