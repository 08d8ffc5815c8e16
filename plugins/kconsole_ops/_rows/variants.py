"""The selector of the row kernels."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import kconsole as kc
from kconsole_ops._rows.job import Job
from kconsole_ops._rows.layout import layout_of
from kconsole_ops._rows.passes import passes
from kconsole_ops._rows.teams import HELD_ELEMENTS, holding, shortest_split, splitting, streaming
from kconsole_ops._workgroups import FEW_WORKGROUPS


def row_variants(describe: Callable[[kc.Problem[Any]], Job]) -> tuple[kc.Variant, ...]:
    """The variants of an op, from what it asks of the row kernels."""

    def split(problem: kc.Problem[Any]) -> kc.Answer:
        """A few long rows: many workgroups measure each row, and a second pass rewrites it."""
        return _split(problem, describe(problem))

    def held_subgroup(problem: kc.Problem[Any]) -> kc.Answer:
        """Rows that fit in registers, read once and summed by subgroup shuffles."""
        if "subgroups" not in problem.device.features:
            return kc.Wrong("the device has no subgroups")
        return _held(problem, describe(problem), subgroups=True)

    def held_plain(problem: kc.Problem[Any]) -> kc.Answer:
        """Rows that fit in registers, read once and summed in workgroup memory."""
        return _held(problem, describe(problem), subgroups=False)

    def streamed(problem: kc.Problem[Any]) -> kc.Answer:
        """Many long rows: one workgroup reads each row twice."""
        job = describe(problem)
        layout = layout_of(job)
        teams = streaming(problem, job, layout)
        return passes(job, layout, teams, problem.device, "streamed", "subgroups" in problem.device.features)

    return split, held_subgroup, held_plain, streamed


def _split(problem: kc.Problem[Any], job: Job) -> kc.Answer:
    if job.length == 0:
        return kc.Wrong("the rows are empty")
    layout = layout_of(job)
    teams = splitting(problem, job, layout)
    subgroups = "subgroups" in problem.device.features
    plan = [
        *passes(job, layout, teams, problem.device, "measure", subgroups),
        *passes(job, layout, teams, problem.device, "finish", subgroups),
    ]
    elements = layout.values * layout.width * teams.tile
    shortest = shortest_split(problem, layout)
    if elements < shortest:
        return kc.Slow(f"{elements} elements are too few to split (SPLIT_MIN_HIDDEN: {shortest})", plan)
    if kc.ceil_div(layout.rows, teams.tile) >= FEW_WORKGROUPS:
        return kc.Slow("there are enough rows to fill the device without a second pass", plan)
    return plan


def _held(problem: kc.Problem[Any], job: Job, *, subgroups: bool) -> kc.Answer:
    if job.length == 0:
        return kc.Wrong("the rows are empty")
    layout = layout_of(job)
    teams = holding(problem, job, layout)
    if subgroups and teams.tile > 1:
        return kc.Wrong("the elements of a strided row do not lie in neighbouring lanes")
    each = teams.slots * layout.width
    if each > 2 * HELD_ELEMENTS:
        return kc.Wrong(f"a row of {job.length} does not fit in the registers of {teams.team} invocations")
    plan = passes(job, layout, teams, problem.device, "held", subgroups)
    return (
        kc.Slow(f"{each} elements an invocation spill out of registers", plan)
        if each > HELD_ELEMENTS
        else plan
    )
