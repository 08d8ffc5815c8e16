"""What a variant is asked to solve."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from kconsole._api.splitter import Footprint, split_to_fit
from kconsole._api.tensor import Tensor

A = TypeVar("A", covariant=True)

GUARD_BYTES = 256
"""Every binding reaches this far past its data, so that a stray write lands where it is seen."""
OFFSET_ALIGNMENT = 256


@dataclass(frozen=True)
class Device:
    """What a selector may know of the device."""

    features: frozenset[str]
    """WebGPU's names, such as `shader-f16` and `subgroups`."""
    limits: Mapping[str, int]
    """WebGPU's camelCase names, and `maxLoopIterations`: the loop iterations one invocation may run."""


@dataclass(frozen=True)
class Call(Generic[A]):
    """One use of an op. Optional ports that the case does not list are absent."""

    inputs: Mapping[str, Tensor]
    outputs: Mapping[str, Tensor]
    attrs: A

    def __getitem__(self, port: str) -> Tensor:
        """The input or output of that name."""
        return self.inputs[port] if port in self.inputs else self.outputs[port]


@dataclass(frozen=True)
class Problem(Call[A]):
    """A call on a device, with every tunable of the op resolved."""

    device: Device
    tunables: Mapping[str, Any]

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
