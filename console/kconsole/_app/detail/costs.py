"""Costs: the model's memory traffic, bank conflicts and active lanes, beside the source."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import PurePath

from rich.text import Text

from kconsole._app.detail.simulated import simulated_lines
from kconsole._app.paint.text import heading, hint, line, paragraph
from kconsole._app.paint.verdicts import share_style
from kconsole._app.paint.wgsl import highlighted
from kconsole._app.state.rows import Row
from kconsole._app.state.store import Store
from kconsole._model.trace import Cost, Costs, PassCosts
from kconsole._report.trace import COST_HEADINGS, cost_cells, hotspot_text

_ABOUT = "For each line: bytes used over bytes fetched, bank conflicts, and the share of lanes active."
_CELL = 7


def costs_view(store: Store, row: Row, width: int, height: int) -> Sequence[Text]:
    if row.costs is None:
        return [hint("C", "model where this kernel wastes its time"), *paragraph(_ABOUT, width, "muted")]
    return simulated_lines(store, row, row.costs, width, _lines)


def _lines(costs: Costs, width: int) -> list[Text]:
    verdict = "The worst lines, by a model." if costs.worst else "No line wastes much, by a model."
    lines = [line((" MODEL ", "warn.chip"), f" {verdict} Nothing here is measured.")]
    for rank, spot in enumerate(costs.worst, 1):
        lines += paragraph(hotspot_text(costs, spot), width, lead=(f"{rank} ", "warn.strong"))
    for each in costs.passes:
        ranks = {spot.number: rank for rank, spot in enumerate(costs.worst, 1) if spot.step == each.step}
        lines += [heading(f"Pass {each.step + 1} {each.label}".strip(), width), *_listing(each, ranks)]
    return [*lines, line(), *(text for note in costs.notes for text in paragraph(note, width, "muted"))]


def _listing(costs: PassCosts, ranks: dict[int, int]) -> Iterator[Text]:
    for words in zip(*(title.split() for title in COST_HEADINGS), strict=True):
        yield line(("".join(word.rjust(_CELL) for word in words), "muted"))
    digits = len(str(max((each.origin.line for each in costs.lines if each.origin), default=0)))
    file = None
    for each, code in zip(
        costs.lines, highlighted("".join(f"{x.text}\n" for x in costs.lines)), strict=False
    ):
        rank, origin = ranks.get(each.number), each.origin
        number = (str(origin.line if origin else "").rjust(digits + 2), "muted")
        text = line(_cells(each.cost), number, (f" {rank} ", "warn.chip") if rank else (" │ ", "faint"), code)
        if origin and origin.file != file:
            text, file = line(text, (f"   ← {PurePath(origin.file).name}", "muted")), origin.file
        yield text
    yield line(_cells(costs.cost), ("  in all", "strong"))


def _cells(cost: Cost | None) -> Text:
    """What is at its best stays quiet."""
    shares = (cost.used, cost.conflicts and 1 / cost.conflicts, cost.active) if cost else (None,) * 3
    return line(
        *(
            (cell.rjust(_CELL), share_style(share) if share and share < 0.8 else "muted")
            for cell, share in zip(cost_cells(cost), shares, strict=True)
        )
    )
