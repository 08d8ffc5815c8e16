"""Plans long rows as tiles of whole vectors, which pay no heed to where a row begins."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from kconsole import Answer, Pass, Problem, Slow, Wrong, ceil_div, read, write
from kconsole.kit import vector_width
from kconsole_ops._shared.layouts import FEW_WORKGROUPS
from kconsole_ops._shared.rows.layout import RowLayout, layout_of
from kconsole_ops._shared.rows.passes import Stage, chunk_results, passes
from kconsole_ops._shared.rows.problem import RowProblem
from kconsole_ops._shared.rows.teams import LARGE_TENSOR, RowTeams, shortest_split

MOST_GATHERS = 8
"""An invocation of the second pass loads at most this many parts of its row."""


def flat_passes(problem: Problem[Any], work: RowProblem) -> Answer:
    """Return a pass that measures each tile, and one that finishes it. x and y must fit in one binding."""
    layout, wide = layout_of(work), vector_width(work.x, work.y)
    if layout.strided:
        return Wrong("the axis is not the last")
    if work.addends:
        return Wrong("a sum of several inputs needs vectors that lie within a row")
    size, slots = _tile(problem, work, layout, wide)
    tile = size * slots * wide
    if work.shape.length < tile:
        return Wrong(f"a row of {work.shape.length} is shorter than a tile of {tile}")
    gathers = ceil_div(ceil_div(work.shape.length, tile) + 1, size)
    if gathers > MOST_GATHERS:
        return Wrong(f"every workgroup would merge the parts of {work.shape.length // tile:,} tiles")
    tiles = ceil_div(work.x.size, tile)
    teams = RowTeams(size, size, 1, slots, layout.values)

    def stage(*, measures: bool) -> Pass:
        name: Stage = "measure" if measures else "finish"
        (split,) = passes(problem, work, layout, teams, name, "subgroups" in problem.device.features)
        data = {"x": read(work.x, wide)} | ({} if measures else {"y": write(work.y, wide)})
        return replace(
            split,
            bindings={**split.bindings, **data, **chunk_results(work, layout.rows + tiles, written=measures)},
            workgroups=tiles,
            uniforms={**split.uniforms, "count": layout.rows * layout.values},
            constants={**split.constants, "kernel": "flat", "gathers": gathers},
            iterations=2 * (1 + size // 8),
        )

    plan = [stage(measures=True), stage(measures=False)]
    reason = _objection(problem, work, layout, work.shape.length // tile)
    return Slow(reason, plan) if reason else plan


def _tile(problem: Problem[Any], work: RowProblem, layout: RowLayout, wide: int) -> tuple[int, int]:
    """Return the invocations of a tile and the vectors of each: few, unless a row then has too many parts."""
    tunables, vectors = problem.tunables, work.shape.length // wide
    slots = tunables["INVOCATION_ELEMENTS"] // wide or (2 if layout.elementwise else 4)
    size = tunables["WORKGROUP_SIZE"] or (128 if vectors <= 2 * 128 * 128 * slots else 256)
    if vectors > 4 * size * size * slots and not tunables["INVOCATION_ELEMENTS"]:
        slots *= 2
    return size, max(min(slots, vectors // size), 1)


def _objection(problem: Problem[Any], work: RowProblem, layout: RowLayout, tiles: int) -> str | None:
    """Say why a later variant should be faster, if that is so."""
    if problem.tunables["SPLIT_TARGET_ELEMENTS"] or problem.tunables["MAX_SPLITS"] < min(tiles, 1024):
        return "the tunables ask for other chunks than these tiles"
    if work.x.size < LARGE_TENSOR:
        return "a small tensor gains more from smaller chunks"
    shortest = shortest_split(problem, layout)
    if layout.width == 1 and layout.elementwise and not problem.tunables["SPLIT_MIN_HIDDEN"]:
        # One pass with three loads and stores of single elements loses to two passes with vectors.
        shortest //= 8 // work.x.itemsize
    if work.shape.length < shortest:
        return f"{work.shape.length} elements are too few to split (SPLIT_MIN_HIDDEN: {shortest})"
    if layout.rows >= 2 * FEW_WORKGROUPS and layout.width * work.x.itemsize >= 8:
        return "there are enough rows to fill the device without a second pass"
    return None
