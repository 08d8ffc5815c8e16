"""Decides when a shader holds its extents as constants, for `kconsole:_kit/unravel`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

LARGE = 1 << 20
"""From this many elements on, a shape is worth a shader of its own."""


def divisors(uniforms: Mapping[str, Any], elements: int) -> dict[str, int]:
    """Return the uniforms `extent1`, `extent2` and so on of large work, and none of small work.

    A GPU divides by a constant in three operations, and by a uniform in some twenty.
    """
    names = (name for name in uniforms if name.startswith("extent") and name != "extent0")
    return {name: uniforms[name] for name in names} if elements >= LARGE else {}
