"""Plans short rows that pass through workgroup memory, so that loads and stores need not follow them."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

from kconsole import Answer, Problem, Slow, Wrong, ceil_div, read, write
from kconsole.kit import next_power_of_two
from kconsole_ops._shared.rows.layout import layout_of
from kconsole_ops._shared.rows.passes import passes
from kconsole_ops._shared.rows.problem import RowProblem
from kconsole_ops._shared.rows.teams import LARGE_TENSOR, RowTeams

WIDTH = 2
"""Wider vectors meet in the banks of workgroup memory."""
WORKGROUP_SIZE = 128
MOST_SLOTS = 16
LONGEST_SLAB = 32
"""This many elements hold whole rows. From there on, neighbours fill cache lines without help."""


def staged_passes(problem: Problem[Any], work: RowProblem) -> Answer:
    """Return the one pass. x and y must each fit in one binding."""
    if work.addends:
        return Wrong("only x and y pass through workgroup memory")
    layout = layout_of(work, 1)
    slab = layout.values * layout.stride
    if slab > LONGEST_SLAB:
        return Wrong(f"whole rows take {slab:,} elements, and not {LONGEST_SLAB} or fewer")
    unit = layout.stride * WIDTH // math.gcd(slab, WIDTH)
    team = next_power_of_two(ceil_div(layout.values, MOST_SLOTS))
    teams = RowTeams(WORKGROUP_SIZE, team, 1, ceil_div(layout.values, team), layout.values)
    rows = teams.rows // unit * unit
    (held,) = passes(problem, work, layout, teams, "staged", "subgroups" in problem.device.features)
    staged = replace(
        held,
        bindings={**held.bindings, "x": read(work.x, WIDTH), "y": write(work.y, WIDTH)},
        workgroups=ceil_div(layout.rows, rows),
        uniforms={**held.uniforms, "group_rows": rows},
        constants={**held.constants, "loads": ceil_div(rows * layout.values, WIDTH * WORKGROUP_SIZE)},
    )
    thin = layout_of(work).width <= (1 if layout.strided else 2) and 1 < layout.values <= 20
    if work.x.size < LARGE_TENSOR or work.x.itemsize == 2 or not thin:
        return Slow("the detour pays only for many float32 rows of up to 20 that fill no vectors", [staged])
    return [staged]
