"""Chooses the shape of the kernel for a few rows, and whether it does the moves itself."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

import kconsole as kc
from kconsole.kit import next_power_of_two, vector_width
from kconsole_ops._shared.product.tiled import PROCESSORS
from kconsole_ops.attention.appending import absorbing
from kconsole_ops.attention.launch import Kernel, launch, operand
from kconsole_ops.attention.moves import Move, move_passes
from kconsole_ops.attention.tunables import choices, halvings
from kconsole_ops.attention.work import Attention, common_width

FEW_ROWS = 16
"""Up to this many rows for each head of keys, reading the keys costs more than multiplying them."""
MOST_ROWS = 8
"""An invocation holds eight columns of so many queries, and of their sums."""


def _lanes(work: Attention) -> int:
    return max(next_power_of_two(kc.ceil_div(max(work.size, work.v_size), 8)), 4)


def _shapes(work: Attention, rows: int) -> list[tuple[int, int]]:
    """Return sizes of a workgroup, each with the keys that a team takes at once, the best first."""
    lanes = _lanes(work)
    steps = work.steps(rows, max(4 * 128 // lanes, 1))
    plenty = steps > 2 * PROCESSORS
    loads = (8, 4) if plenty and work.k.tensor.dtype == "float16" else (4, 8)
    shapes = list(itertools.product((128, 256, 64, 32), loads))
    if not plenty:
        # One step that takes all the keys saves the merge.
        wanted = lanes * work.walk(rows)
        return [(n, each) for n, each in ((128, 4), (256, 4), (256, 8)) if n * each >= wanted] + shapes
    if rows <= 4 and loads[0] == 8 and 6 * PROCESSORS < steps <= 8 * PROCESSORS:
        # Two large workgroups fill a multiprocessor as four small ones would, and leave half the parts.
        return [(256, 8), *shapes]
    return shapes


def _kernel(
    problem: kc.Problem[Any], work: Attention, rows: int, size: int, loads: int
) -> tuple[Kernel, int]:
    """Return the kernel and its bytes of workgroup memory."""
    lanes = max(_lanes(work), rows)
    teams = size // lanes
    subgroups = "subgroups" in problem.device.features
    run = 4 if subgroups else 1
    queries_at = kc.ceil_div(rows, run) * loads // 4 * teams * (lanes + run)
    exchange = max(queries_at + 2 * rows * lanes, rows * size)
    most = vector_width(work.k.tensor, work.v.tensor)
    width = max(common_width([work.k, work.v], [work.size, work.v_size], most), 4)
    # A single step needs its queries and then its sums. That leaves registers for twice the workgroups.
    busy = PROCESSORS * 512 // size
    if rows > 4 or (rows > 1 and work.steps(rows, teams * loads) > busy):
        busy //= 2
    kernel = Kernel(
        template="decoding",
        workgroup_size=size,
        rows=rows,
        keys=teams * loads,
        columns=8 * lanes,
        iterations=teams + 2,
        busy=busy,
        least_keys=teams * loads,
        brief=True,
        operands={
            "q": operand(work.q, work.size),
            "k": operand(work.k, work.size, width),
            "v": operand(work.v, work.v_size, width),
        },
        constants={
            "lanes": lanes,
            "loads": loads,
            "subgroups": subgroups,
            "queries_at": queries_at,
            "exchange": exchange,
            "moves": [],
            "copies": False,
        },
    )
    return kernel, 16 * exchange + (4 * loads + 8) * teams * rows + 96


def _passes(
    problem: kc.Problem[Any], work: Attention, moves: Sequence[Move], kernel: Kernel, spare: int
) -> list[kc.Pass]:
    """Let the kernel do the moves, if that fits in its bindings and in so much further workgroup memory."""
    if absorbed := absorbing(work, kernel, moves):
        passes = launch(problem, *absorbed)
        needed = 8 * kernel.columns * absorbed[1].constants["appends"] + 4 * kernel.workgroup_size
        if (
            needed <= spare
            and len(passes[0].bindings) <= problem.device.limits["maxStorageBuffersPerShaderStage"]
        ):
            return passes
    return [*move_passes(problem, moves), *launch(problem, work, kernel)]


def decoding(problem: kc.Problem[Any], work: Attention, moves: Sequence[Move]) -> kc.Answer:
    """Streams keys and values past a few queries, split over many workgroups, for the steps of decoding."""
    for rows in choices(problem, "TILE_ROWS", *halvings(min(next_power_of_two(work.rows), MOST_ROWS), 1)):
        for size, loads in _shapes(work, rows):
            if (
                rows > MOST_ROWS
                or size < 2 * _lanes(work)
                or size not in choices(problem, "WORKGROUP_SIZE", size)
            ):
                continue
            kernel, memory = _kernel(problem, work, rows, size, loads)
            spare = problem.device.limits["maxComputeWorkgroupStorageSize"] - memory
            if spare < 0 or kernel.keys not in choices(problem, "TILE_KEYS", kernel.keys):
                continue
            passes = _passes(problem, work, moves, kernel, spare)
            # While all the steps run at once, their latency counts for more than the arithmetic.
            if work.rows > FEW_ROWS * (2 if work.steps(rows, kernel.keys) <= 4 * PROCESSORS else 1):
                return kc.Slow(
                    f"{work.rows} queries share their keys, which is enough to fill a tile", passes
                )
            return passes
    return kc.Wrong("no such tile has 8 rows at most, gives two teams 4 or 8 keys each, and fits in memory")
