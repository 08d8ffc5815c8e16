"""The scans' tunables."""

from __future__ import annotations

import kconsole as kc

TUNABLES = (
    kc.Tunable(
        "WORKGROUP_SIZE",
        0,
        (0, 32, 64, 128, 256, 512, 1024),
        (0, 64, 128, 256, 512),
        "Invocations in a workgroup. 0 lets the selector choose.",
    ),
    kc.Tunable(
        "LOADS",
        0,
        range(17),
        (0, 1, 2, 4, 8),
        "Loads that an invocation holds at once. 0 lets the selector choose.",
    ),
    kc.Tunable(
        "COLUMNS",
        0,
        (0, 1, 2, 4, 8, 16, 32, 64, 128, 256),
        (0, 8, 32),
        "Invocations side by side in a strided scan. 0 lets the selector choose.",
    ),
    kc.Tunable(
        "MAX_POLLS",
        64,
        range(1, 257),
        (64,),
        "How often a chained scan looks for another workgroup's total before it computes that itself.",
    ),
)
