"""Decides how a kernel reads float16."""

from __future__ import annotations

from kconsole import Device, Tensor


def loads_halves(device: Device, tensor: Tensor, width: int = 1) -> bool:
    """Say whether to bind the tensor as `native`: a single `f16` loads faster than half of a word."""
    return tensor.dtype == "float16" and width == 1 and "shader-f16" in device.features
