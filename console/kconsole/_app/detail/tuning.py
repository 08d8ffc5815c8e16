"""Tune: the live ranking of a search."""

from __future__ import annotations

from rich.text import Text

from kconsole._app.paint.charts import bar
from kconsole._app.paint.text import Part, fit, grid, hint, line, paragraph
from kconsole._app.state.rows import Row
from kconsole._app.state.store import Store
from kconsole._base.text import duration
from kconsole._features.tune.events import Candidate, Tuned

_OUTCOMES = {"saved": "good", "faster": "good", "default": "info", "failed": "bad"}
_MOST_LISTED = 60
"""Of the candidates that are right. All that are not are listed."""


def tuning_lines(store: Store, row: Row, width: int, height: int) -> list[Text]:
    search = row.search
    if search is None:
        about = "Each is checked first. A winner is saved only if it beats the default beyond the noise."
        return [hint("u", "search this case's variants and tunables"), *paragraph(about, width, "muted")]
    candidates = search.candidates
    if isinstance(search, Tuned):
        chip = (f" {search.outcome.upper()} ", f"{_OUTCOMES.get(search.outcome, 'warn')}.chip")
        lines = paragraph(search.message, width, lead=line(chip, " "))
    else:
        going = row.phase == "running" and store.activity == "tuning"
        chip = (f" ▶ {search.stage.upper()} ", "key.chip") if going else (" STOPPED ", "warn.chip")
        lines = [line(chip, (f" {len(candidates)} tried", "muted"))]
    timed = [(candidate, candidate.time_us) for candidate in candidates if candidate.time_us]
    best = min((time_us for _, time_us in timed), default=0.0)
    default = next((time_us for candidate, time_us in timed if candidate.default), None)
    table: list[list[Part]] = [
        [
            (str(place), "muted"),
            bar(
                best / time_us,
                max(width // 6, 6),
                "good" if place == 1 else "key" if candidate.state == "kept" else "muted",
            ),
            duration(time_us),
            (f"{default / time_us:.2f}x" if default else "", "strong" if place == 1 else "muted"),
            _label(candidate),
        ]
        for place, (candidate, time_us) in enumerate(timed, 1)
        if place <= _MOST_LISTED or candidate.default
    ]
    lines += grid(table, "><>><")
    for candidate in candidates:
        if not candidate.time_us:
            reason = candidate.reason.partition("\n")[0]
            lines.append(line((f"✗ {candidate.state} ", "bad"), candidate.label, (f"  {reason}", "muted")))
    return [fit(text, width) for text in lines]


def _label(candidate: Candidate) -> Text:
    variant, space, tunables = candidate.label.partition(" ")
    notes = [
        word
        for word, true in (("default", candidate.default), ("dropped", candidate.state == "dropped"))
        if true
    ]
    return line(
        (variant, "info"),
        space + tunables,
        (f"  {', '.join(notes)}", "accent" if candidate.default else "muted"),
    )
