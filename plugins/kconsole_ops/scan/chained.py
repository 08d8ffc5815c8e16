"""The plan for rows that span many workgroups."""

from __future__ import annotations

from dataclasses import replace

import kconsole as kc
from kconsole_ops._views import WINDOW_START, room
from kconsole_ops.scan.rows import Rows
from kconsole_wgsl import SHADERS

BOARD_HEADER = 64
"""Words before the first note, which keep the count of tiles on a cache line of its own."""
LEAD_BYTES = 8 << 20
"""How far the totals run ahead of the scan: more than is in flight, and well inside a large GPU's cache."""
STALLS = 64
"""The notes that one workgroup may have to work out on a CPU, where each thread can stall on one."""


def chained(rows: Rows) -> kc.Answer:
    """A workgroup to a tile, whatever the rows, after a pass that primes the board of notes."""
    if objection := rows.objection():
        return objection
    problem, x = rows.problem, rows.problem["x"]
    tile = rows.tile(256, 8 if x.nbytes > LEAD_BYTES and rows.width == 4 and rows.subgroups else 4)
    tiles, vectors = kc.ceil_div(x.size, tile.size), kc.ceil_div(x.size, tile.width)
    if tiles == 1:
        return kc.Wrong(f"one tile holds all {x.size:,} elements, so there is nothing to chain")
    board = kc.atomic(kc.Tensor("board", "uint32", (BOARD_HEADER + 4 * tiles,)))
    fits = room(problem, x)
    step = tiles if fits == x.size else max((fits - WINDOW_START) // tile.size, 1)
    lead = LEAD_BYTES // (tile.size * x.nbytes // x.size)
    polls = problem.tunables["MAX_POLLS"]
    padding = -x.size % tile.width if problem.attrs.reverse else 0
    unbroken = rows.length == x.size and padding == 0
    passes = []
    for first in range(0, tiles, step):
        run = range(first, min(first + step, tiles))
        start, stop = run.start * tile.size, min(run.stop * tile.size, vectors * tile.width)
        last = (stop - start) // tile.width - 1
        if problem.attrs.reverse:
            start, stop = vectors * tile.width - stop, vectors * tile.width - start
        window = range(start // WINDOW_START * WINDOW_START, min(stop, x.size))
        scan = kc.Pass(
            SHADERS / "scan/chained.wgsl.jinja",
            bindings=rows.bindings(window) | {"board": board},
            workgroups=len(run),
            workgroup_size=tile.invocations,
            uniforms=rows.uniforms(window)
            | {
                "padding": padding,
                "last": last,
                "tiles": tiles,
                "first_tile": run.start,
                "end_tile": run.stop,
                "lead": lead,
                "polls": polls,
            },
            constants=rows.constants(tile, board_header=BOARD_HEADER, unbroken=unbroken),
            iterations=min(tiles, STALLS) * (polls + tile.invocations // 8),
        )
        prime = replace(scan, template=SHADERS / "scan/prime.wgsl.jinja", workgroups=min(lead, len(run)))
        passes += [prime, scan]
    return passes
