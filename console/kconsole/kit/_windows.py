"""Cuts strided work into boxes, each of which binds a window of every tensor within the binding limit."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from kconsole._api.problem import OFFSET_ALIGNMENT, Problem
from kconsole._api.splitter import Footprint, split_to_fit
from kconsole._api.tensor import Shape, Tensor
from kconsole.kit._views import View


@dataclass(frozen=True)
class Box:
    """A box is the work of one pass: a range of coordinates on each axis."""

    ranges: tuple[range, ...]
    windows: Mapping[str, range]
    """These are the elements to bind for each view. Views that walk alike get the same window."""
    bases: Mapping[str, int]
    """This is each view's element at the box's first coordinates, counted from the start of its window."""


def _bindable(problem: Problem[Any], tensor: Tensor) -> int:
    """Return the most elements that one binding holds from the start of the tensor."""
    return len(problem.windows(tensor.size, tensor)[0]) if tensor.size else 0


def fits(problem: Problem[Any], tensor: Tensor) -> bool:
    """Say whether one binding holds the whole tensor."""
    return _bindable(problem, tensor) == tensor.size


def capacity(problem: Problem[Any], tensor: Tensor) -> int:
    """Return how many consecutive elements of the tensor surely fit in one window, wherever they begin."""
    return tensor.size if fits(problem, tensor) else _bindable(problem, tensor) - OFFSET_ALIGNMENT


def boxes(
    problem: Problem[Any], extents: Shape, views: Mapping[str, View], steps: Sequence[int] | None = None
) -> list[Box]:
    """Cut the work, at multiples of each axis's step, until every view of every box fits one binding.

    There is one box when all fit, or when no cut would help. Where every view is row-major, each box is
    one run of consecutive coordinates.
    """
    alignment = OFFSET_ALIGNMENT // min(view.tensor.itemsize for view in views.values())
    # A window begins at a multiple of `alignment`, so up to `alignment - 1` elements before its work.
    footprints = [
        Footprint(tuple(map(abs, view.strides)), view.reach + alignment, _bindable(problem, view.tensor))
        for view in views.values()
        if not fits(problem, view.tensor)
    ]

    def box(ranges: tuple[range, ...]) -> Box:
        spans = {name: view.span(ranges) for name, view in views.items()}
        windows = {name: range(s.start // alignment * alignment, s.stop) for name, s in spans.items()}
        return Box(
            ranges, windows, {name: v.corner(ranges) - windows[name].start for name, v in views.items()}
        )

    return [box(ranges) for ranges in split_to_fit(extents, steps or [1] * len(extents), footprints)]
