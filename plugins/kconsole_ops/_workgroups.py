"""The shape of a workgroup that works along an axis: what a user may set, and what a device allows."""

from __future__ import annotations

import kconsole as kc

FEW_WORKGROUPS = 96
"""Fewer leave much of a large GPU idle."""

WORKGROUP_SIZE = kc.Tunable(
    "WORKGROUP_SIZE",
    0,
    (0, 32, 64, 128, 256, 512, 1024),
    (0, 64, 128, 256, 512),
    "Invocations in a workgroup. 0 lets the selector choose.",
)
LAYOUT_TUNABLES = (
    WORKGROUP_SIZE,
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
        "Invocations side by side, where the axis is not the last. 0 lets the selector choose.",
    ),
)


def largest_workgroup(device: kc.Device, bytes_each: int) -> int:
    """The largest power of two of invocations that each take so much workgroup memory."""
    most = min(
        device.limits["maxComputeInvocationsPerWorkgroup"],
        device.limits["maxComputeWorkgroupSizeX"],
        device.limits["maxComputeWorkgroupStorageSize"] // bytes_each,
    )
    return 1 << (most.bit_length() - 1)
