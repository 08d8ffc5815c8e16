"""Plans GroupNorm with the channels last in one pass, as the row kernel that holds its rows."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import kconsole as kc
from kconsole.kit import fits, next_power_of_two
from kconsole_ops._shared.layouts import SECTOR_BYTES
from kconsole_ops._shared.rows.layout import RowLayout, layout_of
from kconsole_ops._shared.rows.passes import passes
from kconsole_ops._shared.rows.problem import RowProblem
from kconsole_ops._shared.rows.teams import HELD_ELEMENTS, RowTeams, holding
from kconsole_ops.normalisation import common, layer
from kconsole_ops.normalisation.grouping import Grouping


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
    teams = _teams(problem, work, layout, each * x.itemsize)
    if teams.slots * layout.width > 2 * HELD_ELEMENTS:
        return kc.Wrong(
            f"a group of {work.shape.length:,} does not fit in the registers of {teams.team} invocations"
        )
    work = replace(work, constants={**work.constants, "run": each // layout.width})
    (step,) = passes(problem, work, layout, teams, "held", "subgroups" in problem.device.features)
    return [replace(step, uniforms={**step.uniforms, "stride": grouping.groups})]


def _teams(problem: kc.Problem[Any], work: RowProblem, layout: RowLayout, run_bytes: int) -> RowTeams:
    """Interleave the teams of neighbouring groups until their runs fill a sector, as registers allow."""
    teams = holding(problem, work, layout)
    size = teams.workgroup_size
    smallest = next_power_of_two(kc.ceil_div(work.shape.length, 2 * HELD_ELEMENTS))
    tile = min(next_power_of_two(kc.ceil_div(SECTOR_BYTES, run_bytes)), max(size // smallest, 1))
    team = min(teams.team, size // tile)
    return RowTeams(size, team, tile, kc.ceil_div(layout.values, team), layout.values)
