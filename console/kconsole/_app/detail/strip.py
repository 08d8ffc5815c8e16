"""The line above the detail that says which variant it shows, where there are several."""

from __future__ import annotations

from rich.text import Text

from kconsole._app.paint.text import fit, line, link, shorten
from kconsole._app.paint.verdicts import MARKS, speedup
from kconsole._app.state.rows import Row
from kconsole._app.state.store import Store
from kconsole._base.text import duration


def pick_link(store: Store, row: Row, variant: str | None, text: Text) -> Text:
    """A click on it picks the variant."""
    names = list(store.ops[row.case.op].variants)
    return link(f"app.pick_variant({names.index(variant)})", text) if variant in names else text


def strip_lines(store: Store, width: int) -> list[Text]:
    row = store.listing.selected
    if row is None:
        return []
    shown, planned = store.shown(row), store.planned(row)
    names = list(dict.fromkeys((*(row.results or (planned.chosen if planned else ())), shown)))
    if len(names) < 2 and not store.following(row).picked:
        return []
    chips = [_chip(store, row, name, active=name == shown) for name in names if name]
    hint = link("app.next_variant", ("V", "key.strong"), (" next ", "muted"))
    room, first = width - hint.cell_len - 1, 0
    while first < names.index(shown) and line(*chips[first : names.index(shown) + 1]).cell_len >= room:
        first += 1
    return [line(fit(line(("…" * bool(first), "muted"), *chips[first:]), room), " ", hint)]


def _chip(store: Store, row: Row, variant: str, *, active: bool) -> Text:
    result = row.results.get(variant)
    glyph = MARKS[result.status] if result else ("·", "muted")
    text = line(" ", glyph, " ", (shorten(variant, 28), "info.strong" if active else "info"), " ")
    if result and result.time_us:
        ratio = speedup(row.speedup(result))
        text = line(text, duration(result.time_us), " ", ratio, " " * bool(ratio))
    if active:
        text.stylize_before("cursor")
    return pick_link(store, row, variant, line(("▌" if active else " ", "key"), text))
