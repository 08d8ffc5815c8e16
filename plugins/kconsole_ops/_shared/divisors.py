"""Decides when a shader holds its extents as constants, for `kconsole:unravel`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

LARGE = 1 << 20
"""From this many elements on, a shape is worth a shader of its own."""


def divisors(uniforms: Mapping[str, Any], elements: int, prefix: str = "extent") -> dict[str, int]:
    """Return the uniforms with that prefix for large work, and none for small work.

    A GPU divides by a constant in three operations, and by a uniform in some twenty.
    """
    return {name: value for name, value in uniforms.items() if name.startswith(prefix) and elements >= LARGE}
