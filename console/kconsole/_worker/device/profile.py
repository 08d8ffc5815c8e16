"""The limits that selectors see: the adapter's own, or WebGPU's defaults."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from kconsole._api.problem import PACKED_DOT, SUBGROUP_MATRIX, Device, SubgroupMatrix

BASELINE_LIMITS = {
    "maxBufferSize": 256 << 20,
    "maxStorageBufferBindingSize": 128 << 20,
    "maxUniformBufferBindingSize": 64 << 10,
    "maxStorageBuffersPerShaderStage": 8,
    "maxUniformBuffersPerShaderStage": 12,
    "maxBindGroups": 4,
    "maxBindingsPerBindGroup": 1000,
    "maxComputeWorkgroupStorageSize": 16 << 10,
    "maxComputeInvocationsPerWorkgroup": 256,
    "maxComputeWorkgroupSizeX": 256,
    "maxComputeWorkgroupSizeY": 256,
    "maxComputeWorkgroupSizeZ": 64,
    "maxComputeWorkgroupsPerDimension": 65535,
}
KERNEL_FEATURES = frozenset({"shader-f16", "subgroups"})
_LLVMPIPE_LOOP_CAP = 65535
_LOOP_CAP = 1 << 22
"""No driver's limit: a longer loop is a plan out of all proportion, and trips a GPU's watchdog."""


def granted(
    name: str,
    features: Iterable[str],
    limits: Mapping[str, int],
    profile: str | None,
    matrices: Iterable[SubgroupMatrix] = (),
    language_features: Iterable[str] = (PACKED_DOT,),
) -> Device:
    """What to request of an adapter of that name, which offers those features and limits."""
    loops = {"maxLoopIterations": _LLVMPIPE_LOOP_CAP if "llvmpipe" in name else _LOOP_CAP}
    if profile == "baseline":
        return Device(frozenset(), {key: min(v, limits[key]) for key, v in BASELINE_LIMITS.items()} | loops)
    offered = frozenset(features)
    usable = tuple(
        matrix
        for matrix in matrices
        if SUBGROUP_MATRIX in offered
        and ("shader-f16" in offered or "f16" not in (matrix.component, matrix.result))
    )
    return Device(
        offered & (KERNEL_FEATURES | {SUBGROUP_MATRIX} if usable else KERNEL_FEATURES),
        {key: limits[key] for key in BASELINE_LIMITS} | loops,
        usable,
        frozenset(language_features) & {PACKED_DOT},
    )
