"""The standard streams, as Rich consoles that take text as text."""

from __future__ import annotations

import sys

from rich.console import Console
from rich.text import Text

from kconsole._base.errors import Notice
from kconsole._base.text import printable

_LABELS = {"info": ("note", "cyan"), "warning": ("warning", "yellow")}


def console(stderr: bool = False) -> Console:
    """It styles only a terminal, and never wraps."""
    terminal = (sys.stderr if stderr else sys.stdout).isatty()
    return Console(
        stderr=stderr, force_terminal=terminal, markup=False, emoji=False, highlight=False, soft_wrap=True
    )


def notice_text(notice: Notice) -> Text:
    label, colour = _LABELS.get(notice.kind, ("error", "red"))
    return Text.assemble((f"{label}: ", f"bold {colour}"), printable(str(notice)))


def print_notice(notice: Notice) -> None:
    console(stderr=True).print(notice_text(notice))
