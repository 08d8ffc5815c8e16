"""Reads ONNX's `stash_type`, which names the dtype of an op's intermediate values by its number."""

from __future__ import annotations

from kconsole import Invalid


def stash_dtype(stash_type: int) -> str:
    """Return the dtype, or raise `Invalid`."""
    if stash_type not in (1, 10):
        raise Invalid("attrs.stash_type", f"must be 1 (float32) or 10 (float16), not {stash_type}")
    return "float32" if stash_type == 1 else "float16"
