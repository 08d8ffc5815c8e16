"""Writes the headless command line that repeats a run."""

from __future__ import annotations

import re
import shlex
import subprocess
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from kconsole._load.given import model_flags, to_flags
from kconsole._model.case import Case
from kconsole._model.options import LANES, RunOptions, Selection, Target
from kconsole._model.plan import EMPTY


def shell_line(words: Iterable[str], platform: str = sys.platform) -> str:
    """The words as that platform's shell reads them back."""
    return " ".join(map(_windows_word if platform == "win32" else shlex.quote, words))


def _windows_word(word: str) -> str:
    """For PowerShell. cmd reads it too, unless it holds what one of the two expands in double quotes."""
    if re.fullmatch(r"[\w./\\:=+-]+", word):
        return word
    if re.search('[$`%"\u201c-\u201e]', word):
        return "'" + re.sub("['\u2018-\u201b]", r"\g<0>\g<0>", word) + "'"
    return '"' + subprocess.list2cmdline([f" {word}"])[2:]  # The space makes it quote.


def path_word(path: Path) -> str:
    """The path in a form that no command takes for an option."""
    return f"./{path}" if str(path).startswith("-") else str(path)


def _selecting(selection: Selection, case: Case | None) -> list[str]:
    paths = (
        [*selection.kernels, case.file] if case and case.file and selection.case_paths else selection.paths
    )
    words = list(map(path_word, paths))
    for preset in [case.preset] if case else selection.presets:
        words += ["--preset", preset]
    for op in [case.op] if case and not case.nodes else () if case else selection.ops:
        words += ["--op", op]
    if pattern := case.id if case else selection.pattern:
        words += ["-k", pattern]
    for plugin in selection.plugins:
        words += ["--plugin", str(plugin)]
    if selection.model and selection.model.path in paths:
        words += model_flags(selection.model)
    return words + (to_flags(selection.given) if selection.given else [])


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
        "--cluster": target.cluster,
        "--adapter": target.adapter,
        "--profile": target.profile,
        "--cache": None if options.cache == RunOptions.cache else options.cache,
        "--timeout": None if options.timeout == RunOptions.timeout else f"{options.timeout:g}",
        "--tuning": "none" if case and options.tuning and options.tuning.exists() else None,
    }
    words += [word for flag, value in flags.items() if value for word in (flag, value)]
    if options.sampling is None:
        words.append("--check-only")
    if options.lanes:
        words.append("--sanitize")
    if options.lanes != LANES:
        words += [word for count in options.lanes for word in ("--lanes", str(count))]
    return shell_line(words)
