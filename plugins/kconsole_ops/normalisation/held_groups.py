"""Plans GroupNorm with the channels last in one pass over x, by the row kernels that hold their rows."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

import kconsole as kc
from kconsole.kit import VECTOR_BYTES, fits, next_power_of_two
from kconsole_ops._shared.layouts import UNROLL_FROM
from kconsole_ops._shared.rows.layout import RowLayout, layout_of
from kconsole_ops._shared.rows.passes import passes
from kconsole_ops._shared.rows.teams import HELD_ELEMENTS, RowTeams, largest_team
from kconsole_ops._shared.status import cleared_status
from kconsole_ops.normalisation import common, layer
from kconsole_ops.normalisation.grouping import Grouping

MOST_CHUNKS = 32
"""A group's workgroups wait for each other, so they must all fit on the GPU at once, even on a small one."""


def held_group_passes(problem: kc.Problem[Any], grouping: Grouping) -> kc.Answer:
    """A row is a group of one image. It lies in runs of the group's channels, one for each pixel."""
    if not fits(problem, problem["X"]):
        return kc.Wrong("X must fit in one binding")
    each = grouping.channels // grouping.groups
    shape = (grouping.shape[0], grouping.groups, grouping.pixels, each)
    x, y = (problem[name].view(shape=shape) for name in ("X", "Y"))
    operands = (problem[name].view(shape=(grouping.groups, 1, each)) for name in ("gamma", "beta"))
    work = layer.rows(x, y, common.Attrs(2, grouping.epsilon), *operands, silu=grouping.silu)
    layout = layout_of(work, each)
    run, large = each // layout.width, x.size >= UNROLL_FROM
    teams = _teams(problem, layout, run, large)
    if teams.chunks > 8 * MOST_CHUNKS:
        return kc.Wrong(f"a group of {work.shape.length:,} would take {teams.chunks:,} workgroups to hold")
    work = replace(work, constants={**work.constants, "run": run})
    (step,) = passes(
        problem, work, layout, replace(teams, chunks=1), "held", "subgroups" in problem.device.features
    )
    step = replace(step, uniforms={**step.uniforms, "stride": grouping.groups})
    plan = [step] if teams.chunks == 1 else _cooperating(step, teams, layout, problem.tunables["MAX_POLLS"])
    if teams.chunks > MOST_CHUNKS:
        return kc.Slow(f"a group's {teams.chunks} workgroups may not all run at once", plan)
    if x.size >= 2 * UNROLL_FROM and layout.width * x.itemsize < VECTOR_BYTES // 2:
        return kc.Slow("a group's channels are too few for wide loads", plan)
    return plan


def _teams(problem: kc.Problem[Any], layout: RowLayout, run: int, large: bool) -> RowTeams:
    """Interleave the teams of neighbouring groups, whose runs together fill cache lines.

    A small tensor waits on its dispatches instead, so there a group has one workgroup if that can hold it.
    """
    asked = problem.tunables["WORKGROUP_SIZE"]
    elements = problem.tunables["INVOCATION_ELEMENTS"] or HELD_ELEMENTS * (2 if large else 1)
    slots, size = max(elements // layout.width, 1), asked or min(512, largest_team(problem, layout))
    if not large and layout.values <= size * slots:
        tile = 1
    else:
        size = asked or 256
        tile = 8 if large and layout.values * 8 <= MOST_CHUNKS * size * slots else 4
    team = min(size // tile, next_power_of_two(layout.values))
    chunks = kc.ceil_div(layout.values, team * slots)
    whole_runs = run // math.gcd(run, team)
    if chunks > 1 and whole_runs <= 2 * chunks:
        chunks = kc.ceil_div(chunks, whole_runs) * whole_runs
    return RowTeams(
        size, team, size // team, kc.ceil_div(layout.values, team * chunks), layout.values, chunks
    )


def _cooperating(held: kc.Pass, teams: RowTeams, layout: RowLayout, polls: int) -> list[kc.Pass]:
    """Return that pass with several workgroups to a row, after one that clears their status."""
    workgroups = kc.ceil_div(layout.rows, teams.tile) * teams.chunks
    parts = workgroups * teams.tile
    status, clear = cleared_status(3 * parts)
    cooperative = replace(
        held,
        label="cooperative",
        bindings={**held.bindings, "status": status},
        workgroups=workgroups,
        uniforms={**held.uniforms, "parts": parts, "polls": polls},
        constants={**held.constants, "kernel": "cooperative", "chunks": teams.chunks},
        iterations=kc.ceil_div(teams.chunks, teams.team) * (polls + 4 * teams.chunks) + 32 * teams.chunks,
    )
    return [clear, cooperative]
