"""Splits work so that what each part touches of each tensor fits in one binding."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Footprint:
    """A footprint says how much of one tensor the work touches, in bytes or in elements throughout."""

    strides: tuple[int, ...]
    """Each further coordinate on an axis adds this much."""
    least: int
    """The work at a single coordinate touches this much."""
    capacity: int
    """One binding holds this much."""


def split_to_fit(
    extents: Sequence[int], steps: Sequence[int], footprints: Iterable[Footprint]
) -> list[tuple[range, ...]]:
    """Cut each axis at multiples of its step, and return the range on each axis for every part.

    The axis that spans most of a tensor is cut first, and the next only if one step of it is still too much.
    Work that no cut would fit stays whole, so that the engine names the limit that it passes.
    """
    if not all(extents):
        return []
    lengths = list(extents)
    for footprint in footprints:
        spans = [(length - 1) * stride for length, stride in zip(lengths, footprint.strides, strict=True)]
        excess = footprint.least + sum(spans) - footprint.capacity
        for axis in sorted(range(len(spans)), key=spans.__getitem__, reverse=True):
            if excess > 0 and spans[axis] and lengths[axis] > steps[axis]:
                stride, step = footprint.strides[axis], steps[axis]
                shorter = max(((spans[axis] - excess) // stride + 1) // step, 1) * step
                excess -= (lengths[axis] - shorter) * stride
                lengths[axis] = shorter
        if excess > 0:
            return [tuple(map(range, extents))]
    runs = (
        [range(start, min(start + length, extent)) for start in range(0, extent, length)]
        for extent, length in zip(extents, lengths, strict=True)
    )
    return list(itertools.product(*runs))
