"""Holds the selector that all reductions share. A variant is named for the stage that reads x."""

from __future__ import annotations

from typing import TypeAlias

import kconsole as kc
from kconsole.kit import subgroups_objection
from kconsole_ops.reduction.axes import Attrs
from kconsole_ops.reduction.reducers import Choose
from kconsole_ops.reduction.stages import Reduction

Problem: TypeAlias = kc.Problem[Attrs]


def _answer(reduction: Reduction, *, contiguous: bool, split: bool) -> kc.Answer:
    team = reduction.first_team(split=split)
    if contiguous and team.shape.inner > 1:
        return kc.Wrong("the longest run of reduced axes is not the last")
    if not contiguous and team.shape.inner == 1:
        return kc.Wrong("the elements to reduce are adjacent, so there are no columns")
    if reduction.subgroups and (objection := subgroups_objection(reduction.problem.device)):
        return objection
    if split and team.segments == 1:
        return kc.Wrong(f"an axis of {team.shape.length:,} elements is too short to split")
    passes = reduction.passes(team)
    if not split and team.starves(reduction.reducer.words) and not isinstance(passes, kc.Wrong):
        return kc.Slow(f"{team.invocations:,} invocations would each loop {team.rounds:,} times", passes)
    return passes


def variants(choose: Choose) -> tuple[kc.Variant, ...]:
    """Return every variant for one reduction, in the order of preference."""

    def best(problem: Problem) -> Reduction:
        return Reduction(problem, choose(problem), "subgroups" in problem.device.features)

    def rows(problem: Problem) -> kc.Answer:
        """Reduces the last axes, with one invocation to one workgroup a row, joined by subgroup shuffles."""
        return _answer(Reduction(problem, choose(problem), True), contiguous=True, split=False)

    def rows_split(problem: Problem) -> kc.Answer:
        """Shares each of a few long rows among many workgroups."""
        return _answer(Reduction(problem, choose(problem), True), contiguous=True, split=True)

    def rows_plain(problem: Problem) -> kc.Answer:
        """Works as rows does, on devices without subgroups."""
        return _answer(Reduction(problem, choose(problem), False), contiguous=True, split=False)

    def rows_split_plain(problem: Problem) -> kc.Answer:
        """Works as rows_split does, on devices without subgroups."""
        return _answer(Reduction(problem, choose(problem), False), contiguous=True, split=True)

    def columns(problem: Problem) -> kc.Answer:
        """Reduces axes other than the last, with enough columns to fill the device."""
        return _answer(best(problem), contiguous=False, split=False)

    def columns_split(problem: Problem) -> kc.Answer:
        """Shares each of a few long columns among many workgroups."""
        return _answer(best(problem), contiguous=False, split=True)

    return rows, rows_split, rows_plain, rows_split_plain, columns, columns_split
