"""Helps to shape a workgroup, from what a user may set and what a device allows."""

from __future__ import annotations

from kconsole._api.passes import Wrong
from kconsole._api.problem import SUBGROUP_MATRIX, Device, SubgroupMatrix


def largest_workgroup(device: Device, bytes_each: int) -> int:
    """Return the largest power of two of invocations that each take so much workgroup memory."""
    most = min(
        device.limits["maxComputeInvocationsPerWorkgroup"],
        device.limits["maxComputeWorkgroupSizeX"],
        device.limits["maxComputeWorkgroupStorageSize"] // bytes_each,
    )
    return previous_power_of_two(most)


def subgroups_objection(device: Device) -> Wrong | None:
    """Object to a device without subgroups."""
    return None if "subgroups" in device.features else Wrong("the device lacks the feature subgroups")


def subgroup_matrix(device: Device, component: str = "f16", result: str = "f32") -> SubgroupMatrix | Wrong:
    """Return the device's largest subgroup matrix of those WGSL types, or the objection that it has none."""
    if SUBGROUP_MATRIX not in device.features:
        return Wrong("this faster variant needs subgroup matrices, which a GPU may have with --adapter dawn")
    fitting = [m for m in device.subgroup_matrices if (m.component, m.result) == (component, result)]
    if not fitting:
        return Wrong(f"this faster variant needs subgroup matrices of {component} that sum in {result}")
    return max(fitting, key=lambda matrix: (matrix.m * matrix.n * matrix.k, matrix.n, matrix.k))


def next_power_of_two(count: int) -> int:
    """Return the least power of two that is at least `count`."""
    return 1 << max(count - 1, 0).bit_length()


def previous_power_of_two(count: int) -> int:
    """Return the greatest power of two that is at most `count`, or 1 for 0."""
    return 1 << (max(count, 1).bit_length() - 1)
