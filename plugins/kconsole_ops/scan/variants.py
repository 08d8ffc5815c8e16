"""Holds the selector that both scans share."""

from __future__ import annotations

from typing import TypeAlias

import kconsole as kc
from kconsole_ops.scan import chained as chain
from kconsole_ops.scan import rows
from kconsole_ops.scan import strided as columns
from kconsole_ops.scan import strided_chained as chained_columns
from kconsole_ops.scan.definition import Arithmetic, Attrs

Scan: TypeAlias = kc.Problem[Attrs]


def variants(arithmetic: Arithmetic) -> tuple[kc.Variant, ...]:
    """Return every variant for one operation, in the order of preference."""

    def short_rows(problem: Scan) -> kc.Answer:
        """Gives a workgroup many short rows, joined by subgroup shuffles."""
        return rows.short_rows(rows.RowScan(problem, arithmetic, subgroups=True))

    def row_per_workgroup(problem: Scan) -> kc.Answer:
        """Gives each of many long rows a workgroup."""
        return rows.row_per_workgroup(rows.RowScan(problem, arithmetic, subgroups=True))

    def chained(problem: Scan) -> kc.Answer:
        """Scans a row across many workgroups by decoupled look-back, with no need of forward progress."""
        return chain.chained(rows.RowScan(problem, arithmetic, subgroups=True))

    def short_rows_plain(problem: Scan) -> kc.Answer:
        """Works as short_rows does, on devices without subgroups."""
        return rows.short_rows(rows.RowScan(problem, arithmetic, subgroups=False))

    def row_per_workgroup_plain(problem: Scan) -> kc.Answer:
        """Works as row_per_workgroup does, on devices without subgroups."""
        return rows.row_per_workgroup(rows.RowScan(problem, arithmetic, subgroups=False))

    def chained_plain(problem: Scan) -> kc.Answer:
        """Works as chained does, on devices without subgroups."""
        return chain.chained(rows.RowScan(problem, arithmetic, subgroups=False))

    def strided(problem: Scan) -> kc.Answer:
        """Scans an axis other than the last, with enough columns to fill the device."""
        return columns.whole(problem, arithmetic)

    def strided_split(problem: Scan) -> kc.Answer:
        """Cuts a long axis with few columns into segments, and reads it twice."""
        return columns.split(problem, arithmetic)

    def strided_chained(problem: Scan) -> kc.Answer:
        """Scans a long axis with few columns across many workgroups, by decoupled look-back."""
        return chained_columns.chained(problem, arithmetic)

    return (
        short_rows,
        row_per_workgroup,
        chained,
        short_rows_plain,
        row_per_workgroup_plain,
        chained_plain,
        strided,
        strided_chained,
        strided_split,
    )
