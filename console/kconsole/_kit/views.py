"""A view maps the coordinates of some work to the elements of a tensor, through strides."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from kconsole._api.tensor import Shape, Tensor

VECTOR_BYTES = 16
"""A GPU moves at most this much in one load or store."""
WIDEST_BINDING = 8
"""A binding loads at most this many elements at once."""


@dataclass(frozen=True)
class View:
    """The element for some coordinates is `offset` plus each coordinate times its stride."""

    tensor: Tensor
    strides: tuple[int, ...]
    """A stride is 0 on an axis that is broadcast, and negative on one that is walked backwards."""
    reach: int = 0
    """The work at each coordinate also touches this many elements after its own."""
    offset: int = 0

    def corner(self, ranges: Sequence[range]) -> int:
        """Return the element at the first coordinate of every range."""
        return self.offset + sum(r.start * s for r, s in zip(ranges, self.strides, strict=True))

    def span(self, ranges: Sequence[range]) -> range:
        """Return the shortest run of the tensor's elements that holds all that those coordinates touch."""
        moves = [(len(r) - 1) * s for r, s in zip(ranges, self.strides, strict=True)]
        first = self.corner(ranges) + sum(move for move in moves if move < 0)
        last = first + sum(map(abs, moves)) + self.reach
        return range(max(first, 0), min(last + 1, self.tensor.size))

    def aligned(self, axis: int, width: int) -> bool:
        """Say whether vectors of `width` run along the axis, and all else moves by whole vectors."""
        others = [s for i, s in enumerate(self.strides) if i != axis % len(self.strides)]
        return self.strides[axis] == 1 and all(s % width == 0 for s in (*others, self.offset))


def vector_width(*tensors: Tensor) -> int:
    """Return the most elements that one load or store moves in every one of the tensors."""
    return min(VECTOR_BYTES // max(tensor.itemsize for tensor in tensors), WIDEST_BINDING)


def dense_strides(shape: Shape, rank: int) -> tuple[int, ...]:
    """Return the strides of a row-major tensor that is broadcast to `rank` axes: 0 where its extent is 1."""
    padded = (1,) * (rank - len(shape)) + shape
    return tuple(0 if extent == 1 else math.prod(padded[i + 1 :]) for i, extent in enumerate(padded))


def merge_axes(extents: Shape, views: Mapping[str, View]) -> tuple[Shape, dict[str, View]]:
    """Drop the axes of extent 1, and join neighbours that every view walks as one axis."""
    merged: list[int] = []
    kept: list[int] = []
    for axis, extent in enumerate(extents):
        if extent == 1:
            continue
        if kept and all(v.strides[kept[-1]] == v.strides[axis] * extent for v in views.values()):
            merged[-1] *= extent
            kept[-1] = axis
        else:
            merged.append(extent)
            kept.append(axis)
    return tuple(merged), {
        name: replace(view, strides=tuple(view.strides[axis] for axis in kept))
        for name, view in views.items()
    }
