"""Tensors seen through strides, and the cutting of strided work into boxes that fit the binding limit."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import kconsole as kc

Box: TypeAlias = tuple[range, ...]
"""A range of coordinates on each axis."""

WINDOW_START = 128
"""Elements of any dtype in which a window may start: a multiple of 256 bytes."""


@dataclass(frozen=True)
class View:
    """Where a tensor keeps the element for each coordinate of some work."""

    tensor: kc.Tensor
    strides: tuple[int, ...]
    reach: int = 0
    """How many elements past that one the work also touches."""

    def span(self, box: Box) -> range:
        """The elements that the box touches, widened to a legal window."""
        first = self.offset(box)
        last = first + self.reach + sum((len(r) - 1) * s for r, s in zip(box, self.strides, strict=True))
        stop = kc.ceil_div(last + 1, WINDOW_START) * WINDOW_START
        return range(first // WINDOW_START * WINDOW_START, min(stop, self.tensor.size))

    def offset(self, box: Box) -> int:
        """The element at the box's first corner."""
        return sum(r.start * s for r, s in zip(box, self.strides, strict=True))

    def base(self, box: Box) -> int:
        """The same element, counted from the start of the box's window."""
        return self.offset(box) % WINDOW_START

    def aligned(self, axis: int, width: int) -> bool:
        """Whether vectors of `width` run along the axis, and every other axis steps by whole vectors."""
        others = [s for i, s in enumerate(self.strides) if i != axis % len(self.strides)]
        return self.strides[axis] == 1 and all(s % width == 0 for s in others)


def strides_in(shape: kc.Shape, rank: int) -> tuple[int, ...]:
    """The strides of a dense tensor that is broadcast to `rank` axes: 0 wherever its extent is 1."""
    padded = (1,) * (rank - len(shape)) + shape
    return tuple(0 if extent == 1 else math.prod(padded[i + 1 :]) for i, extent in enumerate(padded))


def merge_axes(extents: kc.Shape, views: Mapping[str, View]) -> tuple[kc.Shape, dict[str, View]]:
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


def room(problem: kc.Problem[object], tensor: kc.Tensor) -> int:
    """The most elements of the tensor that one binding holds."""
    return len(problem.windows(tensor.size, tensor)[0]) if tensor.size else 0


def boxes(
    problem: kc.Problem[object], extents: kc.Shape, views: Sequence[View], steps: Sequence[int]
) -> list[Box]:
    """Halve the work, at multiples of each axis's step, until every view of every box fits one binding.

    A box that cannot be cut further is kept, so that the engine names the limit that it passes.
    """
    rooms = [room(problem, view.tensor) for view in views]

    def cut(box: Box) -> list[Box]:
        for view, fits in zip(views, rooms, strict=True):
            if len(view.span(box)) <= fits:
                continue
            axes = [i for i, r in enumerate(box) if len(r) > steps[i] and view.strides[i]]
            if not axes or view.reach >= fits:
                break
            axis = max(axes, key=lambda i: (len(box[i]) - 1) * view.strides[i])
            middle = kc.ceil_div(len(box[axis]), 2 * steps[axis]) * steps[axis]
            halves = box[axis][:middle], box[axis][middle:]
            return [piece for half in halves for piece in cut((*box[:axis], half, *box[axis + 1 :]))]
        return [box]

    return cut(tuple(range(extent) for extent in extents))


def broadcast_shape(shapes: Mapping[str, kc.Shape]) -> kc.Shape:
    """The shape that these inputs broadcast to. Raises `Invalid` at the first that does not fit."""
    result: kc.Shape = ()
    for name, shape in shapes.items():
        rank = max(len(result), len(shape))
        pairs = list(zip(*((1,) * (rank - len(s)) + s for s in (result, shape)), strict=True))
        if any(a != b and 1 not in (a, b) for a, b in pairs):
            raise kc.Invalid(f"inputs.{name}.shape", f"{list(shape)} does not broadcast with {list(result)}")
        result = tuple(b if a == 1 else a for a, b in pairs)
    return result


def require_broadcast_to(name: str, shape: kc.Shape, target: kc.Shape) -> None:
    """Raise `Invalid` unless the input stretches to `target`, and leaves it as it is."""
    if len(shape) > len(target) or any(
        a not in (1, b) for a, b in zip(shape[::-1], target[::-1], strict=False)
    ):
        raise kc.Invalid(f"inputs.{name}.shape", f"{list(shape)} does not broadcast to {list(target)}")


def power_of_two_above(count: int) -> int:
    """The least power of two that is at least `count`."""
    return 1 << max(count - 1, 0).bit_length()
