"""Variants: the selector's reason for or against each, and their race."""

from __future__ import annotations

from dataclasses import replace

from rich.text import Text

from kconsole._app.detail.strip import pick_link
from kconsole._app.paint.charts import bar
from kconsole._app.paint.text import Part, fit, from_here, grid, heading, hint, line, paragraph
from kconsole._app.paint.verdicts import gist, status_word, value_text
from kconsole._app.state.rows import Row
from kconsole._app.state.store import Store
from kconsole._model.events import Planned
from kconsole._report.figures import timed

_VERDICTS = {
    "fits": ("○ legal", ""),
    "slow": ("◔ slow", "warn"),
    "wrong": ("✗ wrong", "muted"),
    "error": ("! error", "bad"),
}


def unplanned(store: Store) -> list[Text]:
    """What stands in for anything that needs a plan."""
    return [line(("Asking the selector…" if store.adapter else "This needs a device.", "muted"))]


def variant_lines(store: Store, row: Row, width: int, height: int) -> list[Text]:
    planned = store.planned(row)
    if planned is None:
        return unplanned(store)
    lines = paragraph(planned.skip, width, "warn") if planned.skip and not planned.choices else []
    if row.race or len(row.results) > 1:
        how = "Race, timed in turns" if row.race and row.race.turns else "Race"
        lines += [heading(how, width), *_bars(store, row, planned, width), heading("Selector", width)]
    room = min(max((len(choice.variant) for choice in planned.choices), default=0), width // 3)
    for choice in planned.choices:
        chosen = row.choice == choice.variant and choice.verdict != "error"
        verdict, style = ("● chosen", "good.strong") if chosen else _VERDICTS[choice.verdict]
        name = fit(line((choice.variant, "info.strong" if chosen else "info")), room)
        name = name if choice.verdict == "wrong" else pick_link(store, row, choice.variant, name)
        why = "By a saved tuning. " if chosen and planned.tuned else ""
        lead = line((verdict.ljust(9), style), name, "  ")
        lines += paragraph(why + from_here(choice.reason), width, "" if chosen else "muted", lead=lead)
    if planned.choices and not row.race:
        lines.append(hint("v", "race the legal ones"))
    settings: list[list[Part]] = [
        [
            name,
            (value_text(s.value), "strong"),
            (store.automatic(row, name), "info"),
            (s.source, "muted" if s.source == "default" else "accent"),
        ]
        for name, s in planned.tunables.items()
    ]
    if settings:
        lines += [line(), heading("Tunables", width), *grid(settings, "<><<")]
    return lines


def _bars(store: Store, row: Row, planned: Planned, width: int) -> list[Text]:
    """Fastest first. A longer bar is faster."""
    turns = row.race.turns if row.race else {}
    results = {name: replace(r, timing=turns.get(name, r.timing)) for name, r in row.results.items() if name}
    best = min((result.time_us for result in results.values() if result.time_us), default=0.0)
    room = max(width - max((len(choice.variant) for choice in planned.choices), default=0) - 32, 6)
    table: list[list[Part]] = []
    for name, result in sorted(results.items(), key=lambda item: item[1].time_us or float("inf")):
        label = pick_link(
            store, row, name, line(("● " if row.choice == name else "  ", "good"), (name, "info"))
        )
        if time_us := result.time_us:
            behind = ("fastest", "good") if time_us == best else (f"{time_us / best:.2f}x", "muted")
            table.append(
                [
                    label,
                    bar(best / time_us, room, "good" if time_us == best else "key"),
                    timed(result),
                    behind,
                ]
            )
        else:
            table.append([label, fit(line(status_word(result.status), " ", gist(result)), room), "", ""])
    waiting = "waiting" if row.phase != "idle" else "not run"
    for choice in planned.choices:
        if choice.plan and choice.variant not in results and (row.race or choice.variant in planned.chosen):
            table.append([line("  ", (choice.variant, "info")), bar(0, room, ""), (waiting, "muted"), ""])
    return [fit(text, width) for text in grid(table, "<<>>")]
