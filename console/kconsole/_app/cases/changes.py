"""A result against an earlier one. Each percentage stands beside the time that it comes from."""

from __future__ import annotations

from typing import TYPE_CHECKING

from rich.text import Text

from kconsole._app.paint.text import fit, line, paragraph
from kconsole._app.paint.verdicts import change, percent, ratio
from kconsole._app.state.rows import Row
from kconsole._app.state.store import Store
from kconsole._base.text import duration
from kconsole._model.results import Result

if TYPE_CHECKING:
    from kconsole._features.compare.comparison import ComparedCase

WIDTH, WIDTH_WITH_VERDICT = 17, 40
_STYLES = {"slower": "bad", "faster": "good", "too noisy": "warn"}
_WORDS = {"newly failing": ("broke", "bad.strong"), "fixed": ("fixed", "good"), "added": ("new", "muted")}


def _compared(store: Store, result: Result | None) -> ComparedCase | None:
    return store.comparison.find(result.id, result.variant) if store.comparison and result else None


def _after(old_us: float, figure: Text) -> Text:
    return line((duration(old_us), "muted"), fit(figure, 10, right=True))


def _copy_change(found: ComparedCase) -> str:
    old, new = found.old, found.new
    same = old and new and old.bytes == new.bytes
    return percent(new.copy_us / old.copy_us) if same and old and new and old.copy_us and new.copy_us else ""


def since(store: Store, row: Row, now: Result | None, width: int) -> Text:
    """Against the baseline, or else the last run. A row that shows samples has no result to compare."""
    result, before = row.result, row.before
    if result is None or now is None or now.time_us != result.time_us:
        return line()
    if store.baseline is None:
        figure = change(before, result)
        return _after(before.time_us, figure) if before and before.time_us and result.time_us else figure
    found = _compared(store, result)
    if not (found and found.change and found.old and found.old.time and result.time_us):
        return line(_WORDS.get(found.verdict, "") if found else "")
    moved, style = result.time_us / found.old.time, _STYLES.get(found.verdict, "muted")
    if found.verdict == ("slower" if moved > 1 else "faster"):
        figure = line((f"{'▲' if moved > 1 else '▼'} {percent(moved)}", style))
    else:  # The verdict allows for the machine's own change, which can outweigh the kernel's.
        figure = line(
            (percent(moved), "muted") if found.verdict == "same" else (f"? {percent(moved)}", "warn")
        )
    cell = _after(found.old.time, figure)
    if width < WIDTH_WITH_VERDICT:
        return cell
    copy = _copy_change(found)
    return line(cell, (f" copy {copy:>7}" if copy else " " * 13, "muted"), (f" {found.verdict:9}", style))


def since_key(store: Store, row: Row) -> float | None:
    if store.baseline is None:
        return ratio(row.before, row.result)
    found = _compared(store, row.result)
    times = (found.old.time, found.new.time) if found and found.old and found.new else (None, None)
    return times[1] / times[0] if times[0] and times[1] else None


def baseline_lines(store: Store, result: Result | None, width: int) -> list[Text]:
    """All the figures behind the verdict."""
    found = _compared(store, result)
    old, new = (found.old, found.new) if found else (None, None)
    if not (found and found.change and old and new and old.time and new.time):
        return []
    words = f"{duration(old.time)} to {duration(new.time)}, {percent(new.time / old.time)}"
    if old.copy_us and new.copy_us and (copy := _copy_change(found)):
        words += f"; its copy {duration(old.copy_us)} to {duration(new.copy_us)}, {copy}"
    words += f". Allowing for the machine: {found.verdict}."
    return paragraph(words, width, lead=("vs base  ", "muted"))
