"""The top of the screen: the device, its copy speed, the counts and the progress."""

from __future__ import annotations

from dataclasses import replace

from rich.filesize import decimal
from rich.text import Text

from kconsole._app.paint.charts import bar
from kconsole._app.paint.text import Part, fit, line, link, shorten, spread
from kconsole._app.paint.verdicts import MARKS
from kconsole._app.state.store import Store
from kconsole._report.figures import rate


def status_lines(store: Store, width: int, height: int) -> list[Text]:
    copy, counts = _copy(store), _counts(store)
    name = line((" kconsole ", "key.chip"), " ")
    device = _device(store, width - name.cell_len - copy.cell_len - 2)
    return [
        spread(line(name, device), copy, width),
        spread(counts, _progress(store, width - counts.cell_len - 1), width),
    ]


def _device(store: Store, width: int) -> Text:
    adapter = store.adapter
    if adapter is None:
        waiting = bool(store.activity)
        return link(
            "app.adapter", ("waiting for the device", "muted") if waiting else ("no adapter", "bad.strong")
        )
    rest: list[Part] = [(f" · {adapter.backend}", "muted")]
    if store.target.profile:
        rest.append((f" · {store.target.profile}", "accent"))
    if len(names := list(store.devices)) > 1:
        rest.append((f" · {names.index(store.device) + 1} of {len(names)}", "accent"))
    if adapter.software:
        rest += [" ", (" software ", "warn.chip")]
    room = max(width - line(*rest).cell_len, 8)
    name = adapter.name if len(adapter.name) <= room else shorten(adapter.name.partition(" (")[0], room)
    return link("app.adapter", (name, "strong"), *rest)


def _copy(store: Store) -> Text:
    result = store.ceiling
    if not (result and result.bytes):
        return line(("copy not yet measured", "muted"))
    speed = rate(replace(result, timing=result.copy, flops=None))
    return line(("copy ", "muted"), (speed, "info.strong"), (f" at {decimal(int(result.bytes))}", "muted"))


def _counts(store: Store) -> Text:
    parts: list[Part] = [" "]
    for status, (glyph, style) in MARKS.items():
        count = store.counts[status]
        text = (f"{glyph} {count:,} {status}", f"{style}.strong" if count else "muted")
        parts += [link("screen.failures", text) if status in ("fail", "error") else text, "  "]
    return line(*parts)


def _progress(store: Store, width: int) -> Text:
    progress, activity = store.queue, store.activity
    if store.adapter is None and not activity:
        return line()
    if store.watching and not activity:
        return link("app.watch", ("◉ watching", "accent.strong"))
    if activity:
        words = line(("◉ " * store.watching, "accent"), (activity, "key"))
    else:
        words = line(
            ("stopped", "warn") if progress.stopped else ("done" if progress.total else "ready", "muted")
        )
    if not progress.total or (activity and activity != "running"):
        return words
    text = line(words, f" {progress.done:,}/{progress.total:,} ")
    style = "key" if activity else "bad" if store.counts["fail"] + store.counts["error"] else "good"
    room = min(width - text.cell_len, 48)
    return line(text, bar(progress.done / progress.total, room, style)) if room > 0 else fit(text, width)
