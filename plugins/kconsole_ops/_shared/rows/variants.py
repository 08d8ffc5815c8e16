"""Holds the selector of the row kernels."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from kconsole import Answer, Pass, Problem, Slow, Variant, Wrong, ceil_div
from kconsole.kit import fits, subgroups_objection
from kconsole_ops._shared.layouts import FEW_WORKGROUPS
from kconsole_ops._shared.rows.flat import flat_passes
from kconsole_ops._shared.rows.interleaved import interleaved_passes
from kconsole_ops._shared.rows.layout import layout_of
from kconsole_ops._shared.rows.passes import passes
from kconsole_ops._shared.rows.problem import RowProblem
from kconsole_ops._shared.rows.staged import staged_passes
from kconsole_ops._shared.rows.teams import (
    HELD_ELEMENTS,
    RowTeams,
    holding,
    largest_team,
    shortest_split,
    splitting,
    streaming,
)

OUT_OF_ORDER = Wrong("this row must be summed in order")


def row_variants(
    describe: Callable[[Problem[Any]], RowProblem], *, any_axis: bool = False, addends: bool = False
) -> tuple[Variant, ...]:
    """Return the variants of an op, from what it asks of the row kernels.

    Without `any_axis`, its rows always reach to the last axis. With `addends`, it always has some.
    """

    def staged(problem: Problem[Any]) -> Answer:
        """Moves short rows that do not fill whole vectors through workgroup memory."""
        work = describe(problem)
        return _objection(problem, work) or staged_passes(problem, work)

    def split_flat(problem: Problem[Any]) -> Answer:
        """Works as split does, on tiles of whole vectors, wherever in a vector a row begins."""
        work = describe(problem)
        return _objection(problem, work) or flat_passes(problem, work)

    def interleaved(problem: Problem[Any]) -> Answer:
        """Measures a long axis that is not the last, merges its chunks and rewrites it, in vectors."""
        work = describe(problem)
        return _objection(problem, work) or interleaved_passes(problem, work)

    def split(problem: Problem[Any]) -> Answer:
        """For a few long rows, many workgroups measure each row, and a second pass rewrites it."""
        return _split(problem, describe(problem))

    def held_subgroup(problem: Problem[Any]) -> Answer:
        """Reads rows that fit in registers once, and sums them by subgroup shuffles."""
        return subgroups_objection(problem.device) or _held(problem, describe(problem), subgroups=True)

    def held_plain(problem: Problem[Any]) -> Answer:
        """Reads rows that fit in registers once, and sums them in workgroup memory."""
        return _held(problem, describe(problem), subgroups=False)

    def streamed(problem: Problem[Any]) -> Answer:
        """For many long rows, one workgroup reads each row twice."""
        work = describe(problem)
        if work.sequential:
            return OUT_OF_ORDER
        layout = layout_of(work)
        teams = streaming(problem, work, layout)
        return passes(problem, work, layout, teams, "streamed", "subgroups" in problem.device.features)

    across_rows = [staged, split_flat] * (not addends) + [interleaved] * any_axis
    return *across_rows, split, held_subgroup, held_plain, streamed


def row_passes(problem: Problem[Any], work: RowProblem) -> list[Pass]:
    """Return the passes that the selector prefers, for a variant that has other passes around them."""
    answers = (variant(problem) for variant in row_variants(lambda _: work, any_axis=True))
    return list(next(answer for answer in answers if not isinstance(answer, Slow | Wrong)))


def sequential_variant(describe: Callable[[Problem[Any]], RowProblem]) -> Variant:
    """Return the further variant of an op that can ask for sums in order."""

    def sequential(problem: Problem[Any]) -> Answer:
        """Gives each row one invocation, where its sum must be rounded term by term."""
        work = describe(problem)
        if not work.sequential:
            return Wrong("a sum in order is only for float16 intermediates")
        layout = layout_of(work)
        teams = RowTeams(problem.tunables["WORKGROUP_SIZE"] or 64, 1, 1, 1, max(layout.values, 1))
        return passes(problem, work, layout, teams, "sequential", subgroups=False)

    return sequential


def _split(problem: Problem[Any], work: RowProblem) -> Answer:
    if work.sequential:
        return OUT_OF_ORDER
    if work.shape.length == 0:
        return Wrong("the rows are empty")
    layout = layout_of(work)
    teams = splitting(problem, work, layout)
    subgroups = "subgroups" in problem.device.features
    plan = [
        *passes(problem, work, layout, teams, "measure", subgroups),
        *passes(problem, work, layout, teams, "finish", subgroups),
    ]
    elements = layout.values * layout.width * teams.tile
    shortest = shortest_split(problem, layout)
    if elements < shortest:
        return Slow(f"{elements} elements are too few to split (SPLIT_MIN_HIDDEN: {shortest})", plan)
    if ceil_div(layout.rows, teams.tile) >= FEW_WORKGROUPS:
        return Slow("there are enough rows to fill the device without a second pass", plan)
    return plan


def _objection(problem: Problem[Any], work: RowProblem) -> Wrong | None:
    """Object for the variants that take vectors across the ends of rows."""
    if work.sequential:
        return OUT_OF_ORDER
    if work.x.size == 0:
        return Wrong("x is empty")
    if not (fits(problem, work.x) and fits(problem, work.y)):
        return Wrong("x and y must each fit in one binding")
    return None


def _held(problem: Problem[Any], work: RowProblem, *, subgroups: bool) -> Answer:
    if work.sequential:
        return OUT_OF_ORDER
    if work.shape.length == 0:
        return Wrong("the rows are empty")
    layout = layout_of(work)
    teams = holding(problem, work, layout)
    if subgroups and teams.tile > 1:
        return Wrong("the elements of a strided row do not lie in neighbouring lanes")
    each = teams.slots * layout.width
    if each > 2 * HELD_ELEMENTS:
        return Wrong(
            f"a row of {work.shape.length} does not fit in the registers of {teams.team} invocations"
        )
    plan = passes(problem, work, layout, teams, "held", subgroups)
    # The selector's own smaller teams may hold more. So many in the largest team leave no room for another.
    if each > HELD_ELEMENTS and layout.values * layout.width * teams.tile > HELD_ELEMENTS * largest_team(
        problem, layout
    ):
        return Slow(f"{each} elements an invocation spill out of registers", plan)
    return plan
