"""How a status, a change and a set of tunables look. Each has a shape or a word as well as a colour."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

from rich.text import Text

from kconsole._app.paint.text import from_here, line
from kconsole._base.text import digits
from kconsole._model.results import Result, Status

MARKS: Mapping[Status, tuple[str, str]] = {
    "pass": ("✓", "good"),
    "fail": ("✗", "bad"),
    "error": ("!", "accent"),
    "skip": ("○", "warn"),
}
"""The glyph and the style of each status."""
_LEAST_CHANGE = 0.02


def badge(status: Status) -> Text:
    glyph, style = MARKS[status]
    return line((f" {glyph} {status.upper()} ", f"{style}.chip"))


def status_word(status: Status) -> Text:
    glyph, style = MARKS[status]
    return line((f"{glyph} {status}", style))


def gist(result: Result) -> Text:
    """The reason in one line. That of a compile error would otherwise start with a long path."""
    errors = [diagnostic.message for diagnostic in result.diagnostics if diagnostic.severity == "error"]
    reason = errors[0] if errors else result.reason or ""
    return line((from_here(reason).partition("\n")[0], MARKS[result.status][1]))


def percent(factor: float) -> str:
    return f"{factor - 1:+z.1%}" if factor < 10 else f"{factor:,.0f}x"


def speedup(factor: float | None) -> Text:
    """Against the selector's choice. Above 1 is faster."""
    return line((f"{digits(factor)}x", "good" if factor >= 1 else "warn")) if factor else line()


def ratio(before: Result | None, after: Result | None) -> float | None:
    """The new time over the old."""
    return after.time_us / before.time_us if before and after and before.time_us and after.time_us else None


def change(before: Result | None, after: Result | None) -> Text:
    """The change in verdict, else in time. It gets an arrow where it stands out from the samples' noise."""
    if before and after and before.status != after.status:
        return line((f"was {before.status}", f"{MARKS[after.status][1]}.strong"))
    if not (before and after and before.timing and after.timing):
        return line()
    moved = after.timing.median_us / before.timing.median_us
    if abs(math.log(moved)) < max(2 * math.hypot(before.timing.noise, after.timing.noise), _LEAST_CHANGE):
        return line((percent(moved), "muted"))
    return line((f"▲ {percent(moved)}", "bad") if moved > 1 else (f"▼ {percent(moved)}", "good"))


def share_style(share: float) -> str:
    return "good" if share >= 0.8 else "info" if share >= 0.5 else "warn"


def value_text(value: Any) -> str:
    """As `--set` takes it."""
    return str(value).lower() if isinstance(value, bool) else str(value)


def settings_text(tunables: Mapping[str, Any]) -> str:
    return " ".join(f"{name}={value_text(value)}" for name, value in tunables.items())
