"""The keys along the bottom."""

from __future__ import annotations

from collections.abc import Iterable

from rich.text import Text

from kconsole._app.keys import COMMANDS, Command
from kconsole._app.paint.text import line, link, spread
from kconsole._app.state.store import Store


def key_hint(key: str, label: str, action: str) -> Text:
    return link(action, (key, "key.strong"), f" {label}")


def key_row(hints: Iterable[Text], width: int) -> Text:
    """As many as fit."""
    row = line()
    for hint in hints:
        longer = line(row, "  ", hint) if row else hint
        if longer.cell_len > width:
            break
        row = longer
    return row


def footer_lines(store: Store, width: int, height: int) -> list[Text]:
    def hint(command: Command) -> Text:
        on = {"w": store.watching, "f": store.listing.failures_only}.get(command.key)
        text = key_hint(command.shown, command.brief, command.action)
        if on:
            text.stylize("accent.strong", len(command.shown))
            text.append(" ✓", "accent.strong")
        return text

    hints = {command.key: hint(command) for command in COMMANDS if command.brief}
    last = key_row([hints.pop("?"), hints.pop("q")], width)
    del hints["enter" if store.activity else "s"]
    return [spread(key_row(hints.values(), width - last.cell_len - 2), last, width)]
