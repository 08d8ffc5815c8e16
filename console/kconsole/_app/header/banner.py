"""Notices: the most severe unread one under the header, and all of them on request."""

from __future__ import annotations

from rich.text import Text

from kconsole._app.paint.text import fit, from_here, line, link, paragraph
from kconsole._app.state.store import Store
from kconsole._base.errors import Kind, Notice

_KINDS: dict[Kind, tuple[str, str, str]] = {
    "adapter": ("no adapter", "bad", "Press a to choose another."),
    "plugin": ("plugin", "bad", "Fix or uninstall it, then press L to load the plugins again."),
    "input": ("bad input", "bad", "Fix the file, then press L to read it again."),
    "warning": ("warning", "warn", ""),
    "info": ("note", "info", ""),
}
"""Most severe first: the label, the style, and the remedy for a notice that brings none."""
_ORDER = tuple(_KINDS)
_MOST_LISTED = 100


def _severity(notice: Notice) -> int:
    return _ORDER.index(notice.kind)


def _message(notice: Notice, width: int) -> list[Text]:
    label, style, _ = _KINDS[notice.kind]
    return paragraph(from_here(notice.message), width, style, lead=line((f" {label} ", f"{style}.chip"), " "))


def _remedy(notice: Notice, width: int) -> list[Text]:
    remedy = notice.remedy or _KINDS[notice.kind][2]
    return paragraph(remedy, width, lead=(" → ", "muted")) if remedy else []


def banner_lines(store: Store, width: int, height: int) -> list[Text]:
    unread = [notice for notice, seen in store.notices.items() if not seen or notice.kind == "adapter"]
    if not unread:
        return []
    notice = min(unread, key=_severity)
    more = line(("n", "key.strong"), (f" {len(unread) - 1:,} more" if len(unread) > 1 else " read", "muted"))
    room = width - more.cell_len - 1
    lines = _first(_message(notice, room), 2, room)
    lines += _first(_remedy(notice, width), 7 if notice.kind == "adapter" else 1, width)
    lines[0] = line(fit(lines[0], room + 1), more)
    return [link("app.notices", text) for text in lines]


def _first(lines: list[Text], count: int, width: int) -> list[Text]:
    if len(lines) <= count:
        return lines
    return [*lines[: count - 1], fit(line(lines[count - 1], ("…", "muted")), width)]


def notice_lines(store: Store, width: int, height: int) -> list[Text]:
    lines: list[Text] = []
    for notice in sorted(store.notices, key=_severity)[:_MOST_LISTED]:
        lines += [*_message(notice, width), *_remedy(notice, width), line()]
    if (left := len(store.notices) - _MOST_LISTED) > 0:
        return [*lines, line((f"And {left:,} more. `kconsole --headless` prints them all.", "muted"))]
    return lines[:-1] or [line(("Nothing to report.", "muted"))]
