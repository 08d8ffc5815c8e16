"""Finds the optional WebGPU features that a module's code uses."""

from __future__ import annotations

from collections.abc import Collection, Iterable

from kconsole._api.problem import SUBGROUP_MATRIX
from kconsole._wgsl.outline import Item
from kconsole._wgsl.types import MATRIX_USES

_F16_TYPES = frozenset({"f16", *(f"vec{n}h" for n in "234"), *(f"mat{c}x{r}h" for c in "234" for r in "234")})
_SUBGROUP_OPERATIONS = """
    Add All And Any Ballot Barrier Broadcast BroadcastFirst Elect ExclusiveAdd ExclusiveMul InclusiveAdd
    InclusiveMul Max Min Mul Or Shuffle ShuffleDown ShuffleUp ShuffleXor Xor
"""
_SUBGROUP_FUNCTIONS = frozenset(
    [f"subgroup{operation}" for operation in _SUBGROUP_OPERATIONS.split()]
    + [f"quad{operation}" for operation in ("Broadcast", "SwapDiagonal", "SwapX", "SwapY")]
)
_MATRIX_OPERATIONS = "Load Store Multiply MultiplyAccumulate ScalarAdd ScalarSubtract ScalarMultiply"
_MATRIX_NAMES = frozenset(
    [f"subgroupMatrix{operation}" for operation in _MATRIX_OPERATIONS.split()] + list(MATRIX_USES)
)
_SUBGROUP_VALUES = frozenset({"subgroup_size", "subgroup_invocation_id", "subgroup_id", "num_subgroups"})


def used_features(items: Iterable[Item], declared: Collection[str]) -> frozenset[str]:
    """The names that the module has `declared` hide the predeclared ones."""
    optional = (_F16_TYPES | _SUBGROUP_FUNCTIONS | _MATRIX_NAMES).difference(declared)
    features = set()
    for item in items:
        used = item.uses(optional)
        if item.outline.has_f16_literal or used & _F16_TYPES:
            features.add("shader-f16")
        if item.outline.builtin_values & _SUBGROUP_VALUES or used & _SUBGROUP_FUNCTIONS:
            features.add("subgroups")
        if used & _MATRIX_NAMES:
            features |= {"subgroups", SUBGROUP_MATRIX}
    return frozenset(features)
