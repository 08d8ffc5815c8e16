"""Says whose code raised: the distribution, the file and the line."""

from __future__ import annotations

import functools
import importlib.util
import inspect
import sys
import traceback
from pathlib import Path
from typing import Any

from kconsole._api.op import Op
from kconsole._base.errors import PluginError
from kconsole._load.plugins.modules import distribution_of

_CALLERS = ("kconsole", "pluggy", "jinja2")
"""The packages that run a plugin's code, and so have frames around and within it."""


def unwrap(function: Any) -> Any:
    """The function behind any partials."""
    while isinstance(function, functools.partial):
        function = function.func
    return function


def locate(function: Any) -> str:
    """The distribution, file and line that define a function or a class."""
    function = unwrap(function)
    owner = distribution_of(_module_name(function))
    if code := getattr(inspect.unwrap(function), "__code__", None):
        return f"{owner}, {code.co_filename}:{code.co_firstlineno}"
    kind = function if inspect.isclass(function) else type(function)
    try:
        return f"{owner}, {inspect.getsourcefile(kind)}:{inspect.getsourcelines(kind)[1]}"
    except (OSError, TypeError):
        return owner


def blame(error: BaseException, function: Any) -> str:
    """The distribution of `function`, the last line of its package that ran, and the error."""
    name = _module_name(unwrap(function))
    package = sys.modules.get(name.partition(".")[0])
    file = getattr(package, "__file__", None) or "?"
    place = last_line(error, Path(file).parent if hasattr(package, "__path__") else Path(file))
    return f"{f'{distribution_of(name)}, {place}' if place else locate(function)}: {describe(error)}"


def broken(op: Op, part: str, function: Any, error: BaseException) -> PluginError:
    """The error for a part of an op that raised, or returned the wrong thing."""
    return PluginError(f"The `{part}` of {op.name} failed: {blame(error, function)}")


def last_line(error: BaseException, home: Path | None) -> str | None:
    """`file:line` of the innermost frame at or under `home`, else of the first one outside kconsole."""
    if isinstance(error, SyntaxError) and error.filename and not error.filename.startswith("<"):
        return f"{error.filename}:{error.lineno}"
    frames = [(Path(f.f_code.co_filename), line) for f, line in traceback.walk_tb(error.__traceback__)]
    foreign = [(file, line) for file, line in frames if is_foreign(file)]
    own = [(file, line) for file, line in foreign if home and file.is_relative_to(home)]
    return next((f"{file}:{line}" for file, line in (*reversed(own), *foreign)), None)


def is_foreign(file: Path) -> bool:
    """Whether a frame's file is neither of what runs a plugin, nor of the standard library."""
    specs = map(importlib.util.find_spec, _CALLERS)
    ours = [Path(spec.origin).parent for spec in specs if spec and spec.origin]
    stdlib = Path(traceback.__file__).parent
    return file.is_absolute() and not any(map(file.is_relative_to, ours)) and stdlib not in file.parents[:2]


def describe(error: BaseException) -> str:
    message = error.msg if isinstance(error, SyntaxError) else str(error)
    return f"{type(error).__name__}: {message}" if message else type(error).__name__


def _module_name(function: Any) -> str:
    return getattr(function, "__module__", None) or type(function).__module__
