"""Declares the family's tunables, and helps a kernel to choose where they leave it free."""

from __future__ import annotations

from typing import Any

import kconsole as kc

_CHOOSES = " At 0 the variant chooses."
TUNABLES = (
    kc.Tunable("WORKGROUP_SIZE", 0, (0, 32, 64, 128, 256), doc="Invocations in a workgroup." + _CHOOSES),
    kc.Tunable(
        "TILE_ROWS",
        0,
        (0, 1, 2, 4, 8, 16, 32, 64, 128),
        (0, 2, 4, 32, 64, 128),
        "Queries, of heads that share their keys, that a workgroup takes." + _CHOOSES,
    ),
    kc.Tunable("TILE_KEYS", 0, (0, 16, 32, 64, 128, 256), doc="Keys that it takes at each step." + _CHOOSES),
    kc.Tunable(
        "TILE_DEPTH", 0, (0, 8, 16, 32), doc="Terms of a product that `flash` loads at once." + _CHOOSES
    ),
    kc.Tunable(
        "SPLIT_KEYS",
        0,
        range(257),
        (0, 1, 2, 4, 16, 32, 64, 128),
        "Workgroups that share the keys of a tile." + _CHOOSES,
    ),
)


def choices(problem: kc.Problem[Any], name: str, *preferred: int) -> tuple[int, ...]:
    """Return the tunable's value alone if it is set, and else those."""
    return (problem.tunables[name],) if problem.tunables[name] else preferred


def halvings(first: int, last: int) -> list[int]:
    return [first >> n for n in range(first.bit_length()) if first >> n >= min(first, last)]
