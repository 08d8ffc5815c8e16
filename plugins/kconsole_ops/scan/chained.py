"""Plans rows that span many workgroups, by Merrill and Garland's scan with decoupled look-back."""

from __future__ import annotations

from dataclasses import replace

import kconsole as kc
from kconsole.kit import View, boxes
from kconsole_ops.scan.rows import RowScan
from kconsole_wgsl import SHADERS

STATUS_HEADER = 64
"""This many words lie before the first status, so that the tile counter has a cache line of its own."""
LEAD_BYTES = 8 << 20
"""The aggregates run this far ahead of the scan: more than is in flight, yet within a large GPU's cache."""
STALLS = 64
"""On a CPU a workgroup may have to work out this many statuses, since each thread can stall on one."""


def chained(rows: RowScan) -> kc.Answer:
    """Give each tile a workgroup, whatever the rows, after a pass that initialises the tiles' status."""
    if objection := rows.objection():
        return objection
    problem, x = rows.problem, rows.problem["x"]
    tile = rows.tile(256, 8 if x.nbytes > LEAD_BYTES and rows.width == 4 and rows.subgroups else 4)
    tiles, vectors = kc.ceil_div(x.size, tile.size), kc.ceil_div(x.size, tile.width)
    if tiles == 1:
        return kc.Wrong(f"one tile holds all {x.size:,} elements, so there is nothing to chain")
    status = kc.atomic(kc.Tensor("tile_status", "uint32", (STATUS_HEADER + 4 * tiles,)))
    lead = LEAD_BYTES // (tile.size * x.itemsize)
    polls = problem.tunables["MAX_POLLS"]
    padding = -x.size % tile.width if problem.attrs.reverse else 0
    unbroken = rows.length == x.size and padding == 0
    # A reverse scan counts its tiles from the end of the last vector.
    first, stride = (x.size + padding - tile.size, -tile.size) if problem.attrs.reverse else (0, tile.size)
    tile_vectors = tile.size // tile.width
    passes = []
    for box in boxes(problem, (tiles,), {"x": View(x, (stride,), reach=tile.size - 1, offset=first)}):
        (run,), window = box.ranges, box.windows["x"]
        last = min(run.stop * tile_vectors, vectors) - run.start * tile_vectors - 1
        scan = kc.Pass(
            SHADERS / "scan/chained.wgsl.jinja",
            bindings=rows.bindings(window) | {"tile_status": status},
            workgroups=len(run),
            workgroup_size=tile.invocations,
            zero_workgroup_memory=False,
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
            constants=rows.constants(tile, status_header=STATUS_HEADER, unbroken=unbroken),
            iterations=min(tiles, STALLS) * (polls + tile.invocations // 8)
            + rows.sequential_iterations(tile),
        )
        initialise = replace(
            scan, template=SHADERS / "scan/initialise.wgsl.jinja", workgroups=min(lead, len(run))
        )
        passes += [initialise, scan]
    return passes
