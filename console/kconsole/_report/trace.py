"""A trace and the model's costs, as lines of text."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from pathlib import PurePath

from rich.text import Text

from kconsole._base.text import printable
from kconsole._model.plan import Origin
from kconsole._model.trace import Cost, Costs, Entry, Hotspot, Trace

COST_HEADINGS = ("bytes used", "bank cycles", "lanes active")


def place(origin: Origin | None) -> str:
    """The file's name without its folder, and the line."""
    return f"{PurePath(origin.file).name}:{origin.line}" if origin else ""


def trace_heading(trace: Trace) -> str:
    reference = "" if trace.want is None else f", and {trace.want} in the reference"
    values = f"{trace.element} is {trace.got} in the simulator{reference}."
    return values + f" This is {trace.invocation}, in subgroups of {trace.lanes}." * bool(trace.invocation)


def flattened(entries: Iterable[Entry], depth: int = 0) -> Iterator[tuple[int, Entry]]:
    for entry in entries:
        yield depth, entry
        yield from flattened(entry.children, depth + 1)


def trace_lines(trace: Trace) -> Iterator[Text]:
    """A row's values follow it as a comment. `>` leads to the write."""
    yield Text(printable(trace_heading(trace)))
    yield from (Text(printable(note)) for note in trace.notes)
    rows = [*flattened(trace.entries)]
    width = max((len(printable(place(entry.origin))) for _, entry in rows), default=0)
    yield from [Text()] * bool(rows)
    for depth, entry in rows:
        margin = f"{printable(place(entry.origin)):{width}} {'>' if entry.writes else ' '} {'  ' * depth}"
        text = f"in {entry.text}" if entry.kind == "call" else entry.text
        line = Text.assemble((margin, "dim"), (printable(text), "" if entry.kind == "line" else "italic"))
        if entry.values:
            line.append(printable(f"  // {'; '.join(entry.values)}"), "cyan")
        yield line
        for fault in entry.faults:
            yield Text(f"{'':{width}} ! {'  ' * depth}{printable(fault)}", "red")


def cost_cells(cost: Cost | None) -> tuple[str, str, str]:
    """Those under `COST_HEADINGS`."""
    cost = cost or Cost()
    return (
        "" if cost.used is None else f"{cost.used:.0%}",
        "" if cost.conflicts is None else f"{cost.conflicts:.1f}x",
        "" if cost.active is None else f"{cost.active:.0%}",
    )


def hotspot_text(costs: Costs, spot: Hotspot) -> str:
    which = f" in pass {spot.step + 1}" * (len(costs.passes) > 1)
    return f"{place(spot.origin) or f'Line {spot.number} of the shader'}{which} {spot.message}"


def cost_lines(costs: Costs) -> Iterator[Text]:
    def columns(cells: Iterable[str]) -> str:
        return "  ".join(map(str.rjust, cells, map(len, COST_HEADINGS)))

    marked = {(spot.step, spot.number) for spot in costs.worst}
    for each in costs.passes:
        width = max((len(place(line.origin)) for line in each.lines), default=0)
        yield Text()
        yield Text(printable(f"Pass {each.step + 1}" + f", {each.label}" * bool(each.label)), "bold")
        yield Text(columns(COST_HEADINGS), "bold")
        for line in each.lines:
            row = f"{columns(cost_cells(line.cost))}  {place(line.origin):{width}}  {line.text}".rstrip()
            yield Text(printable(row), "yellow" if (each.step, line.number) in marked else "")
        yield Text(f"{columns(cost_cells(each.cost))}  in all", "bold")
    yield Text()
    yield Text("Worst lines" if costs.worst else "No line wastes much, by the model.", "bold")
    for rank, spot in enumerate(costs.worst, 1):
        yield Text(printable(f"{rank}. {hotspot_text(costs, spot)}"))
    yield from (Text(note, "dim") for note in costs.notes)
