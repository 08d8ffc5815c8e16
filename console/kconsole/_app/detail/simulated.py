"""What the tabs that the simulator fills have in common."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeVar

from rich.text import Text

from kconsole._app.detail.variants import unplanned
from kconsole._app.paint.text import from_here, line, paragraph
from kconsole._app.state.rows import Row
from kconsole._app.state.simulations import Simulation
from kconsole._app.state.store import Store

T = TypeVar("T")


def simulated_lines(
    store: Store, row: Row, simulation: Simulation[T], width: int, draw: Callable[[T, int], list[Text]]
) -> Sequence[Text]:
    """The reply, unless it is about another shader than the present one."""
    preview = store.preview
    if not (preview and preview.row is row):
        return unplanned(store)
    if not preview.digest:
        return preview.shader  # It says why there is no plan.
    if simulation.pending or simulation.digest != preview.digest:
        return [line(("Simulating…" if row.phase == "running" else "Waiting for its turn…", "muted"))]
    if simulation.reply is None:
        return paragraph(from_here(simulation.fault), width, "warn")
    if width not in simulation.drawn:
        simulation.drawn = {width: draw(simulation.reply, width)}
    return simulation.drawn[width]
