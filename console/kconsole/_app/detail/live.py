"""Live: the samples as they stream, and the case's earlier runs."""

from __future__ import annotations

from rich.text import Text

from kconsole._app.cases.changes import baseline_lines
from kconsole._app.paint.charts import bar, plot
from kconsole._app.paint.text import Part, fit, from_here, grid, heading, hint, line, paragraph
from kconsole._app.paint.verdicts import (
    MARKS,
    badge,
    change,
    settings_text,
    share_style,
    speedup,
    status_word,
)
from kconsole._app.state.rows import Row
from kconsole._app.state.store import Store
from kconsole._base.text import duration
from kconsole._model.results import Result
from kconsole._report.figures import ceiling_name, pass_name, rate, timed

_TALLEST_PLOT = 16


def live_lines(store: Store, row: Row, width: int, height: int) -> list[Text]:
    shown = store.shown(row)
    now, history = row.reading(shown), _history(row, shown, width)
    lines = [fit(text, width) for text in (_headline(store, row, now), *_why(store, row, now))]
    lines += [fit(line((warning, "warn")), width) for warning in (now.warnings[:1] if now else ())]
    if now and now.timing:
        lines += _against(row, now, width) + baseline_lines(store, row.results.get(shown), width)
        history = _passes(now, width) + history
        room = height - len(lines) - min(len(history), max(height // 3, 3) + len(now.passes))
        lines += plot(now.timing.samples_us, width, max(min(room, _TALLEST_PLOT), 3), duration)
    elif now and now.reason:
        lines += paragraph(from_here(now.reason), width, MARKS[now.status][1])
    elif now:
        lines.append(line(("Checked, and not timed.", "muted")))
    elif row.phase == "idle":
        lines += [line(), hint("enter", "run this case"), hint("r", "run all that are listed")]
    return lines + history


def _headline(store: Store, row: Row, now: Result | None) -> Text:
    if row.phase == "running":
        state = line((f" ▶ {store.activity.upper()} ", "key.chip"))
    else:
        state = (
            badge(now.status)
            if now and row.results
            else line((" QUEUED " if row.phase == "queued" else " NOT RUN ", "tab"))
        )
    if not (now and now.timing):
        return line(state, "  ", (row.case.id, "strong"))
    parts: list[Part] = [state, "  ", (duration(now.timing.median_us), "strong"), (" median ", "muted")]
    parts += [
        f"±{now.timing.noise:.1%}",
        (f" of {len(now.timing.samples_us)}  ", "muted"),
        (rate(now), "strong"),
    ]
    if share := now.of_ceiling:
        parts += [
            "  ",
            (f"{share:.0%}", f"{share_style(share)}.strong"),
            (f" of {ceiling_name(now)}", "muted"),
        ]
    return line(*parts, ("  software" if store.adapter and store.adapter.software else "", "warn"))


def _why(store: Store, row: Row, now: Result | None) -> list[Text]:
    """The kernel, and the selector's reason for it."""
    planned = store.planned(row)
    if planned and planned.skip and not now:
        return [line((planned.skip, "warn"))]
    variant = now.variant if now else store.shown(row)
    reason = next((c.reason for c in planned.choices if c.variant == variant), "") if planned else ""
    reason = "" if now and reason == now.reason else reason
    tuned = " ◆ tuned" if now and now.tuned else ""
    return (
        [line((variant or "", "info"), (tuned, "accent"), (f"  {reason}", "muted"))]
        if variant or not now
        else []
    )


def _against(row: Row, now: Result, width: int) -> list[Text]:
    factor = row.speedup(now)
    if not (factor and now.time_us):
        return []
    words = f" the speed of {row.choice}, the selector's choice, which takes {duration(now.time_us * factor)}"
    return [fit(line(speedup(factor), (words, "muted")), width)]


def _passes(now: Result, width: int) -> list[Text]:
    """Where there are several: the time of each, against the longest."""
    longest = max((each.time_us or 0 for each in now.passes), default=0)
    if len(now.passes) < 2 or not longest:
        return []
    table: list[list[Part]] = [
        [
            (pass_name(each), "info"),
            duration(each.time_us) if each.time_us is not None else "",
            bar((each.time_us or 0) / longest, max(width // 3, 6), "muted" if each.prepare else "key"),
        ]
        for each in now.passes
    ]
    return [heading("Passes", width), *(fit(text, width) for text in grid(table, "<><"))]


def _history(row: Row, variant: str | None, width: int) -> list[Text]:
    """Newest first. The tunables that differ between runs come before the others."""
    if not (runs := row.history(variant)):
        return []
    attempts, results = zip(*runs, strict=True)
    seen = {(name, value) for result in results for name, value in result.tunables.items()}
    varied = {name for name, _ in seen if sum(name == other for other, _ in seen) > 1}
    devices = len({attempt.device for attempt in attempts}) > 1
    table: list[list[Part]] = []
    for attempt, before, result in zip(attempts, [None, *results], results, strict=False):
        first = settings_text({n: v for n, v in result.tunables.items() if n in varied})
        rest = settings_text({n: v for n, v in result.tunables.items() if n not in varied})
        notes = line(
            (first and f"{first} ", "accent"), (f"{attempt.device} " * devices, "warn"), (rest, "muted")
        )
        when = f"#{attempt.number}" + (f" {attempt.at:%H:%M:%S}" if width >= 90 else "")
        outcome = (
            line((MARKS[result.status]), " ", timed(result)) if result.timing else status_word(result.status)
        )
        table.append(
            [(when, "muted"), outcome, change(before, result), (result.variant or "", "info"), notes]
        )
    return [heading("Runs", width), *(fit(text, width) for text in grid(table[::-1], "<<><<"))]
