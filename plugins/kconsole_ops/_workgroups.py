"""What a device allows of a workgroup."""

from __future__ import annotations

import kconsole as kc

FEW_WORKGROUPS = 96
"""Fewer leave much of a large GPU idle."""


def largest_workgroup(device: kc.Device, bytes_each: int) -> int:
    """The largest power of two of invocations that each take so much workgroup memory."""
    most = min(
        device.limits["maxComputeInvocationsPerWorkgroup"],
        device.limits["maxComputeWorkgroupSizeX"],
        device.limits["maxComputeWorkgroupStorageSize"] // bytes_each,
    )
    return 1 << (most.bit_length() - 1)
