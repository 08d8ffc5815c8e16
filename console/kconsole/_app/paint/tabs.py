"""A row of tabs on a rule, one line high."""

from __future__ import annotations

from collections.abc import Sequence

from rich.text import Text

from kconsole._app.paint.text import fit, line, link


def tab(
    action: str,
    name: str,
    *,
    before: str = "",
    after: str = "",
    active: bool,
    focused: bool,
    tight: bool = False,
) -> Text:
    """A tab, with a quiet key before its name or a count after it."""
    if active:
        words = " ".join(filter(None, (before, name, after)))
        return link(action, (f" {words} ", "key.chip" if focused else "tab"))
    return link(
        action,
        " ",
        (before and f"{before} ", "muted"),
        name,
        (after and f" {after}", "muted"),
        " " * (not tight),
    )


def tab_rule(tabs: Sequence[Text], active: int, aside: Text, width: int) -> Text:
    """The tabs, from as far left as keeps the active one in view, and `aside` at the right end."""
    aside = line(" ", aside, " ") if aside else aside
    room = width - aside.cell_len - 2
    first = 0
    while first < active and sum(text.cell_len for text in tabs[first : active + 1]) >= room:
        first += 1
    shown = line(*tabs[first:])
    if shown.cell_len > room:
        shown = fit(shown, room)
    rule = "─" * (room - shown.cell_len)
    return line(("…", "muted") if first else ("─", "faint"), shown, (rule, "faint"), aside, ("─", "faint"))
