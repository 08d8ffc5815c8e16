"""Declares the scans' tunables."""

from __future__ import annotations

import kconsole as kc
from kconsole_ops._shared.layouts import LAYOUT_TUNABLES

TUNABLES = (
    *LAYOUT_TUNABLES,
    kc.Tunable(
        "MAX_POLLS",
        64,
        range(1, 257),
        (64,),
        "How often a chained scan polls another tile's status before it computes that itself.",
    ),
)
