"""One invocation's values as text."""

from __future__ import annotations

from typing import Any

import numpy as np

_MAX_PARTS = 16


def spelt(value: Any) -> str:
    """A result of `value_at`. A float has the fewest digits that tell it from its neighbours."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{name}: {spelt(member)}" for name, member in value.items()) + "}"
    if isinstance(value, list | np.ndarray):
        rest = [f"and {len(value) - _MAX_PARTS:,} more"] * (len(value) > _MAX_PARTS)
        return "(" + ", ".join([*map(spelt, value[:_MAX_PARTS]), *rest]) + ")"
    return str(value).lower()


def is_finite(value: Any) -> bool:
    if isinstance(value, dict | list):
        return all(map(is_finite, value.values() if isinstance(value, dict) else value))
    return bool(np.isfinite(value).all())
