"""Declares the tunables that shape a workgroup, and the sizes that suit a GPU."""

from __future__ import annotations

from kconsole import Tunable

FEW_WORKGROUPS = 96
"""Fewer workgroups than this leave much of a large GPU idle."""
UNROLL_FROM = 1 << 22
"""Fewer elements than this need an invocation for each vector to fill a large GPU."""
SECTOR_BYTES = 32
"""A GPU's cache moves at least this much."""

AUTO_WORKGROUP_SIZE = Tunable(
    "WORKGROUP_SIZE",
    0,
    (0, 32, 64, 128, 256, 512, 1024),
    (0, 64, 128, 256, 512),
    "Invocations in a workgroup. 0 lets the selector choose.",
)

LAYOUT_TUNABLES = (
    AUTO_WORKGROUP_SIZE,
    Tunable(
        "LOADS",
        0,
        range(17),
        (0, 1, 2, 4, 8),
        "Loads that an invocation holds at once. 0 lets the selector choose.",
    ),
    Tunable(
        "COLUMNS",
        0,
        (0, 1, 2, 4, 8, 16, 32, 64, 128, 256),
        (0, 8, 32),
        "Invocations side by side, where the axis is not the last. 0 lets the selector choose.",
    ),
)
