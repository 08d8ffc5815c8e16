"""WGSL in colour."""

from __future__ import annotations

from functools import lru_cache

from rich.text import Text

from kconsole._app.paint.text import printable

_TOKENS = {
    "Comment": "muted",
    "Keyword": "accent",
    "Name.Builtin": "key",
    "Name.Decorator": "warn",
    "Literal": "good",
    "Operator": "info",
}


@lru_cache(maxsize=32)
def highlighted(wgsl: str) -> list[Text]:
    """The lines, with spans named after the theme's styles, so that they follow a change of theme."""
    from pygments.lexers.wgsl import WgslLexer

    lines = [Text()]
    for kind, token in WgslLexer(stripnl=False).get_tokens(printable(wgsl.removesuffix("\n"))):
        style = next(
            (style for name, style in _TOKENS.items() if str(kind).startswith(f"Token.{name}")), None
        )
        first, *others = token.split("\n")
        lines[-1].append(first, style)
        lines += [Text.assemble((piece, style or "")) for piece in others]
    return lines[:-1]
