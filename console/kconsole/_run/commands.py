"""Writes the headless command line that repeats a run."""

from __future__ import annotations

import shlex
from collections.abc import Mapping
from typing import Any

from kconsole._model.case import Case
from kconsole._model.options import RunOptions, Selection, Target
from kconsole._model.plan import EMPTY


def _selecting(selection: Selection, case: Case | None) -> list[str]:
    paths = [case.file] if case and case.file and selection.paths else selection.paths
    words = [f"./{path}" if str(path).startswith("-") else str(path) for path in paths]
    for preset in [case.preset] if case else selection.presets:
        words += ["--preset", preset]
    for op in [case.op] if case else selection.ops:
        words += ["--op", op]
    if pattern := case.id if case else selection.pattern:
        words += ["-k", pattern]
    for plugin in selection.plugins:
        words += ["--plugin", str(plugin)]
    return words


def command_line(
    selection: Selection,
    target: Target,
    options: RunOptions,
    *,
    case: Case | None = None,
    variant: str | None = None,
    tunables: Mapping[str, Any] | None = None,
) -> str:
    """`case` narrows the selection to itself; `tunables` then stands for every override."""
    words = ["kconsole", "--headless", *_selecting(selection, case)]
    layers = [] if case else [layer.everywhere for layer in options.overrides]
    for name, value in {k: v for layer in (*layers, tunables or {}) for k, v in layer.items()}.items():
        words += ["--set", f"{name}={str(value).lower() if isinstance(value, bool) else value}"]
    variant = variant or options.variant
    flags = {
        "--variant": None if variant == EMPTY else variant,
        "--adapter": target.adapter,
        "--profile": target.profile,
        "--cache": None if options.cache == RunOptions.cache else options.cache,
        "--timeout": None if options.timeout == RunOptions.timeout else f"{options.timeout:g}",
        "--tuning": "none" if case and options.tuning and options.tuning.exists() else None,
    }
    words += [word for flag, value in flags.items() if value for word in (flag, value)]
    if options.sampling is None:
        words.append("--check-only")
    return shlex.join(words)
