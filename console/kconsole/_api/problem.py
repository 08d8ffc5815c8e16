"""What a variant is asked to solve."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from kconsole._api.splitter import Footprint, split_to_fit
from kconsole._api.tensor import Tensor

if TYPE_CHECKING:
    from kconsole._api.passes import Pass

A = TypeVar("A", covariant=True)

GUARD_BYTES = 256
"""Every binding reaches this far past its data, so that a stray write lands where it is seen."""
OFFSET_ALIGNMENT = 256
SUBGROUP_MATRIX = "chromium-experimental-subgroup-matrix"
PACKED_DOT = "packed_4x8_integer_dot_product"


@dataclass(frozen=True)
class SubgroupMatrix:
    """One product that a subgroup can do at once: `m` by `k` times `k` by `n`, added to `m` by `n`."""

    component: str
    """This is the WGSL type of the factors' elements: `f16`, `f32`, `u8`, `i8`, `u32` or `i32`."""
    result: str
    """This is the WGSL type of the sums."""
    m: int
    n: int
    k: int
    min_lanes: int
    max_lanes: int
    """A workgroup's x extent must be a multiple of this. Its subgroups may have as few as `min_lanes`."""


@dataclass(frozen=True)
class Device:
    """This is what a variant may know of the device."""

    features: frozenset[str]
    """These have WebGPU's names, such as `shader-f16` and `subgroups`."""
    limits: Mapping[str, int]
    """These have WebGPU's camelCase names. `maxLoopIterations` limits the loops of one invocation."""
    subgroup_matrices: tuple[SubgroupMatrix, ...] = ()
    """There are none without the feature `chromium-experimental-subgroup-matrix`."""
    language_features: frozenset[str] = frozenset()
    """This holds `packed_4x8_integer_dot_product` where WGSL has `dot4I8Packed` and `dot4U8Packed`."""


@dataclass(frozen=True)
class Call(Generic[A]):
    """A call is one use of an op. Optional ports that the case does not list are absent."""

    inputs: Mapping[str, Tensor]
    outputs: Mapping[str, Tensor]
    attrs: A

    def __getitem__(self, port: str) -> Tensor:
        """Return the input of that name, or else the output."""
        return self.inputs[port] if port in self.inputs else self.outputs[port]


@dataclass(frozen=True)
class Problem(Call[A]):
    """A problem is a call on a device, with every tunable of the op resolved."""

    device: Device
    tunables: Mapping[str, Any]
    _select: Callable[..., list[Pass]] | None = field(default=None, kw_only=True, repr=False, compare=False)

    def __getstate__(self) -> dict[str, Any]:
        """Leave out what ties the problem to its worker, so that it can be pickled."""
        return {**vars(self), "_select": None}

    def select(
        self,
        op: str,
        inputs: Mapping[str, Tensor],
        outputs: Mapping[str, Tensor],
        *,
        attrs: Mapping[str, Any] | None = None,
        tunables: Mapping[str, Any] | None = None,
    ) -> list[Pass]:
        """Return the passes that another op's selector picks for these tensors, given by that op's ports.

        `attrs` are as a case would give them, and other tunables keep that op's defaults. Its scratch is
        kept apart. Where that op has no legal variant, this does not return: the calling variant is wrong.
        """
        if self._select is None:
            raise RuntimeError("`select` works only on a problem that kconsole has made")
        return self._select(op, inputs, outputs, attrs or {}, tunables or {})

    def windows(self, units: int, *tensors: Tensor) -> list[range]:
        """Split `units` independent pieces of work (elements, rows) into runs that fit the binding limit.

        Each tensor holds `tensor.size // units` consecutive elements of every unit. There is one run when
        all fit, or when no split would help; there is none when `units` is 0.
        """
        if units == 0:
            return []
        room = self.device.limits["maxStorageBufferBindingSize"] // 16 * 16 - GUARD_BYTES
        strides = [t.size // units * t.itemsize for t in tensors if t.size]
        multiple = max((OFFSET_ALIGNMENT // math.gcd(OFFSET_ALIGNMENT, s) for s in strides), default=1)
        footprints = [Footprint((stride,), stride, room) for stride in strides]
        return [run for (run,) in split_to_fit((units,), (multiple,), footprints)]
