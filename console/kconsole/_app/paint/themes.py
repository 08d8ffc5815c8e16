"""The console's two themes, and the named styles that any Textual theme gives."""

from __future__ import annotations

from functools import lru_cache
from typing import Any

import rich.theme
from rich.console import Console
from rich.style import Style
from textual.app import App
from textual.color import Color
from textual.theme import Theme

DARK = Theme(
    name="kconsole-dark",
    primary="#7aa2f7",
    secondary="#56c8d8",
    accent="#bb9af7",
    success="#73d0a0",
    warning="#e5b567",
    error="#f7768e",
    foreground="#d9dce6",
    background="#16171c",
    surface="#1f2128",
    panel="#2a2d36",
)
LIGHT = Theme(
    name="kconsole-light",
    primary="#2456c4",
    secondary="#0a7285",
    accent="#7a3fc4",
    success="#14753f",
    warning="#925c00",
    error="#c4243f",
    foreground="#1f2433",
    background="#fdfdfd",
    surface="#eff0f2",
    panel="#e0e1e5",
    dark=False,
)
PLAIN = "ansi-dark"
"""Under NO_COLOR: the terminal's own foreground and background."""

_HUES = {
    "good": "success",
    "bad": "error",
    "warn": "warning",
    "key": "primary",
    "info": "secondary",
    "accent": "accent",
}


def theme_console(app: App[Any]) -> Console:
    """A Rich console that knows the style names of the app's current theme."""
    theme = app.current_theme
    names = ("foreground", "background", *_HUES.values())
    return _theme_console(
        tuple((name, app.theme_variables[name]) for name in names), theme.ansi or app.no_color
    )


@lru_cache(maxsize=4)
def _theme_console(variables: tuple[tuple[str, str], ...], plain: bool) -> Console:
    colours = {name: Color.parse(value) for name, value in variables}
    background, foreground = colours["background"], colours["foreground"]
    styles = {"strong": Style(bold=True)}
    for name, variable in _HUES.items():
        hue = colours[variable].rich_color
        styles[name] = Style(color=hue)
        styles[f"{name}.strong"] = Style(color=hue, bold=True)
        styles[f"{name}.chip"] = (
            Style(color=hue, bold=True, reverse=True)
            if plain
            else Style(color=background.rich_color, bgcolor=hue, bold=True)
        )
    if plain:
        styles["muted"] = styles["faint"] = Style(dim=True)
        styles["cursor"] = Style(reverse=True)
        styles["cursor.idle"] = styles["marked"] = styles["tab"] = Style(bold=True, underline=True)
    else:
        styles["muted"] = Style(color=background.blend(foreground, 0.68).rich_color)
        styles["faint"] = Style(color=background.blend(foreground, 0.26).rich_color)
        styles["cursor"] = Style(bgcolor=background.blend(foreground, 0.15).rich_color)
        styles["cursor.idle"] = Style(bgcolor=background.blend(foreground, 0.07).rich_color)
        styles["tab"] = styles["key.strong"] + styles["cursor"]
        styles["marked"] = Style(bgcolor=background.blend(colours["error"], 0.2).rich_color)
    return Console(theme=rich.theme.Theme(styles))
