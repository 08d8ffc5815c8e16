"""The selector that both scans share."""

from __future__ import annotations

from typing import TypeAlias

import kconsole as kc
from kconsole_ops.scan import chained as chain
from kconsole_ops.scan import rows
from kconsole_ops.scan import strided as columns
from kconsole_ops.scan.definition import Arithmetic, Attrs

Scan: TypeAlias = kc.Problem[Attrs]


def variants(arithmetic: Arithmetic) -> tuple[kc.Variant, ...]:
    """Every variant for one operation, in the order of preference."""

    def short_rows(problem: Scan) -> kc.Answer:
        """Many short rows to a workgroup, joined by subgroup shuffles."""
        return rows.short_rows(rows.Rows(problem, arithmetic, subgroups=True))

    def row_per_workgroup(problem: Scan) -> kc.Answer:
        """A workgroup to a row, for many long rows."""
        return rows.row_per_workgroup(rows.Rows(problem, arithmetic, subgroups=True))

    def chained(problem: Scan) -> kc.Answer:
        """A row that spans many workgroups. Safe without forward-progress guarantees."""
        return chain.chained(rows.Rows(problem, arithmetic, subgroups=True))

    def short_rows_plain(problem: Scan) -> kc.Answer:
        """As short_rows, for devices without subgroups."""
        return rows.short_rows(rows.Rows(problem, arithmetic, subgroups=False))

    def row_per_workgroup_plain(problem: Scan) -> kc.Answer:
        """As row_per_workgroup, for devices without subgroups."""
        return rows.row_per_workgroup(rows.Rows(problem, arithmetic, subgroups=False))

    def chained_plain(problem: Scan) -> kc.Answer:
        """As chained, for devices without subgroups."""
        return chain.chained(rows.Rows(problem, arithmetic, subgroups=False))

    def strided(problem: Scan) -> kc.Answer:
        """An axis other than the last, with enough columns to fill the device."""
        return columns.whole(problem, arithmetic)

    def strided_split(problem: Scan) -> kc.Answer:
        """A long axis with few columns, cut into segments and read twice."""
        return columns.split(problem, arithmetic)

    return (
        short_rows,
        row_per_workgroup,
        chained,
        short_rows_plain,
        row_per_workgroup_plain,
        chained_plain,
        strided,
        strided_split,
    )
