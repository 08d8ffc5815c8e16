"""Plans long rows that interleave, as they do along the first axis of a tall matrix."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

from kconsole import Answer, Binding, Pass, Problem, Slow, Wrong, ceil_div, read, write
from kconsole.kit import largest_workgroup, next_power_of_two
from kconsole_ops._shared.layouts import FEW_WORKGROUPS
from kconsole_ops._shared.rows.layout import layout_of
from kconsole_ops._shared.rows.passes import chunk_results
from kconsole_ops._shared.rows.problem import RowProblem
from kconsole_ops._shared.rows.teams import LARGE_TENSOR, shortest_split, splitting

WIDTH = 4
"""Each lane of a vector keeps a pivot and sums of its own, so wider ones run out of registers."""
WORKGROUPS = 512
"""So many measure at once on a large GPU. More would only leave more parts to merge."""
MOST_ROUNDS = 32
"""One running float32 sum drifts, so an invocation loops at most this often."""


def interleaved_passes(problem: Problem[Any], work: RowProblem) -> Answer:
    """Return passes that measure chunks, merge them, and write y. x and y must fit in one binding."""
    if work.shape.inner == 1:
        return Wrong("the axis is the last")
    measure, parts = _measure(problem, work)
    plan = [measure, _merge(problem, work, parts), _finish(problem, work)]
    if work.x.size < LARGE_TENSOR or problem.tunables["SPLIT_TARGET_ELEMENTS"]:
        return Slow("a third pass pays only for a large tensor, in chunks of the selector's choice", plan)
    layout = layout_of(work)
    elements, shortest = (
        work.shape.length * layout.width * splitting(problem, work, layout).tile,
        shortest_split(problem, layout),
    )
    if elements < shortest:
        return Slow(f"{elements} elements are too few to split (SPLIT_MIN_HIDDEN: {shortest})", plan)
    if work.x.itemsize == 4 and work.shape.inner % 32 == 0 and layout.rows >= 8 * FEW_WORKGROUPS:
        return Slow("there are enough strips of whole cache lines to fill the device in one pass", plan)
    return plan


def _stage(
    work: RowProblem,
    stage: str,
    bindings: dict[str, Binding],
    grid: tuple[int, int],
    uniforms: dict[str, int],
    **constants: Any,
) -> Pass:
    shape = work.shape
    geometry = {
        "first_row": 0,
        "origin": 0,
        "values": 0,
        "stride": shape.inner,
        "slab": shape.length * shape.inner,
    }
    plain = {"subgroups": False, "team": 1, "tile": 1, "width": 1, "operands": (), "addends": ()}
    kind = {"kernel": "interleaved", "stage": stage, "strided": True, "measures": False, "finishes": False}
    return Pass(
        work.template,
        label=stage,
        bindings=bindings,
        workgroups=grid[0],
        workgroup_size=grid[1],
        zero_workgroup_memory=False,
        uniforms={**work.uniforms, **geometry, **uniforms},
        constants={**work.constants, **plain, **kind, "pivoted": work.pivoted, **constants},
    )


def _measure(problem: Problem[Any], work: RowProblem) -> tuple[Pass, int]:
    """Return the pass, and how many parts it leaves of each row."""
    shape, wide, tunables = work.shape, WIDTH, problem.tunables
    size = min(
        tunables["WORKGROUP_SIZE"] or 256, largest_workgroup(problem.device, 4 * wide * (1 + work.sums))
    )
    period = shape.inner // math.gcd(shape.inner, wide)
    if period <= size:  # A workgroup spans every row, and merges all the lanes of each.
        columns, kept, across = period, shape.inner, shape.inner
    else:
        columns = 32
        kept, across = columns * wide, period * wide
    slices, blocks = size // columns, ceil_div(period, columns)
    steps = ceil_div(shape.length * shape.inner + wide - 1, slices * period * wide)
    wanted = max(min(WORKGROUPS // (shape.outer * blocks), tunables["MAX_SPLITS"]), 1)
    each = min(ceil_div(steps, wanted), MOST_ROUNDS * 8)
    rounds = ceil_div(each, 8)
    slots = ceil_div(each, rounds)
    chunks = ceil_div(steps, slots * rounds)
    parts = chunks * across // shape.inner
    measure = _stage(
        work,
        "measure",
        {"x": read(work.x, wide), **chunk_results(work, shape.outer * parts * shape.inner, written=True)},
        (shape.outer * chunks * blocks, slices * columns),
        {"period": period, "blocks": blocks, "chunks": chunks, "rounds": rounds, "across": across},
        columns=columns,
        kept=kept,
        slots=slots,
    )
    return replace(measure, iterations=rounds + 8 * wide), parts


def _merge(problem: Problem[Any], work: RowProblem, parts: int) -> Pass:
    rows = work.shape.outer * work.shape.inner
    team = min(next_power_of_two(ceil_div(parts, 4)), largest_workgroup(problem.device, 12), 512)
    size = max(team, 256)
    merge = _stage(
        work,
        "merge",
        chunk_results(work, rows * parts, written=False)
        | chunk_results(work, rows, written=True, name="row"),
        (ceil_div(rows, size // team), size),
        {"values": parts, "end_row": rows},
        team=team,
        tile=size // team if team < 32 else 1,
        subgroups="subgroups" in problem.device.features,
    )
    return replace(merge, iterations=ceil_div(parts, 4 * team) + team // 8)


def _finish(problem: Problem[Any], work: RowProblem) -> Pass:
    shape, wide, size = work.shape, WIDTH, 256
    period = shape.inner // math.gcd(shape.inner, wide)
    period *= 4 // math.gcd(period, 4)  # Whole sectors.
    period *= ceil_div(size, period)
    steps = ceil_div(shape.length * shape.inner, period * wide)
    slots = min(steps, max((problem.tunables["INVOCATION_ELEMENTS"] or 16) // wide, 1))
    blocks = ceil_div(ceil_div(steps, slots) * period, size)
    results = chunk_results(work, shape.outer * shape.inner, written=False, name="row")
    return _stage(
        work,
        "finish",
        {"x": read(work.x, wide), "y": write(work.y, wide), **results},
        (shape.outer * blocks, size),
        {"period": period, "blocks": blocks, "count": work.x.size},
        slots=slots,
    )
