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
    mask: tuple[range, ...] | None = None
    """Only these coordinates of each axis have an element. `span` and `corner` take no account of it."""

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


def row_major_strides(shape: Shape) -> tuple[int, ...]:
    """Return the strides of a row-major tensor, also on its axes of extent 1."""
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


def merge_axes(extents: Shape, views: Mapping[str, View]) -> tuple[Shape, dict[str, View]]:
    """Drop the axes of extent 1, and join neighbours that every view walks as one axis.

    No mask may be empty. An axis that one cuts is not joined to the axis before it.
    """

    def joins(view: View, outer: int, axis: int) -> bool:
        whole = view.mask is None or len(view.mask[axis]) == extents[axis]
        return whole and view.strides[outer] == view.strides[axis] * extents[axis]

    groups: list[list[int]] = []
    for axis in (axis for axis, extent in enumerate(extents) if extent != 1):
        if groups and all(joins(view, groups[-1][-1], axis) for view in views.values()):
            groups[-1].append(axis)
        else:
            groups.append([axis])

    def joined(mask: Sequence[range], group: Sequence[int]) -> range:
        inner = math.prod(extents[axis] for axis in group[1:])
        return range(mask[group[0]].start * inner, mask[group[0]].stop * inner)

    return tuple(math.prod(extents[axis] for axis in group) for group in groups), {
        name: replace(
            view,
            strides=tuple(view.strides[group[-1]] for group in groups),
            mask=view.mask and tuple(joined(view.mask, group) for group in groups),
        )
        for name, view in views.items()
    }
