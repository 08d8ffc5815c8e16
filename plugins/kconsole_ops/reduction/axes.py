"""Defines the attributes of the reductions, and the shapes that follow from them."""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeAlias

import kconsole as kc
from kconsole.kit import AxisSplit, axis_split, checked_axis


@dataclass(frozen=True)
class ReduceAttrs:
    """These are the attributes of the Reduce ops, and their `axes` input."""

    axes: tuple[int, ...] = ()
    keepdims: bool = True
    noop_with_empty_axes: bool = False

    def reduced(self, rank: int) -> tuple[int, ...]:
        """Return the axes to reduce, from 0 and in order."""
        if not self.axes:
            return () if self.noop_with_empty_axes else tuple(range(rank))
        axes = sorted(checked_axis(axis, rank, "attrs.axes") for axis in self.axes)
        if len(set(axes)) < len(axes):
            raise kc.Invalid("attrs.axes", f"{list(self.axes)} names an axis twice")
        return tuple(axes)


@dataclass(frozen=True)
class ArgAttrs:
    """These are the attributes of ArgMax and ArgMin."""

    axis: int = 0
    keepdims: bool = True
    select_last_index: bool = False

    def reduced(self, rank: int) -> tuple[int, ...]:
        """Return the one axis to reduce."""
        return (checked_axis(self.axis, rank),)


Attrs: TypeAlias = ReduceAttrs | ArgAttrs


def shapes(inputs: Mapping[str, kc.Tensor], attrs: Attrs) -> dict[str, kc.Shape]:
    """Return x's shape with each reduced axis at 1, or left out."""
    shape = inputs["x"].shape
    axes = attrs.reduced(len(shape))
    if isinstance(attrs, ArgAttrs) and shape[axes[0]] == 0:
        raise kc.Invalid("inputs.x.shape", f"axis {attrs.axis} is empty, so it has no index to give")
    return {"y": tuple(1 if i in axes else n for i, n in enumerate(shape) if attrs.keepdims or i not in axes)}


def batch_axes(call: kc.Call[Attrs]) -> list[dict[str, int]]:
    """Return each axis that is not reduced, by its number in x and in y."""
    rank = len(call["x"].shape)
    kept = [axis for axis in range(rank) if axis not in call.attrs.reduced(rank)]
    return [{"x": axis, "y": axis if call.attrs.keepdims else i} for i, axis in enumerate(kept)]


def term_count(shape: kc.Shape, attrs: Attrs) -> int:
    """Count the elements of x that go into one of y."""
    return math.prod(shape[axis] for axis in attrs.reduced(len(shape)))


def stage_shapes(call: kc.Call[Attrs]) -> list[AxisSplit]:
    """Return a shape for each run of adjacent reduced axes, longest first, each on what the last leaves."""
    x = call["x"]
    if x.size == 0:
        return [AxisSplit(call["y"].size, 0, 1)]
    axes = call.attrs.reduced(len(x.shape))
    real = [(i in axes, extent) for i, extent in enumerate(x.shape) if extent > 1]
    runs = [(key, math.prod(n for _, n in run)) for key, run in itertools.groupby(real, lambda axis: axis[0])]
    extents = [extent for _, extent in runs]
    result = []
    for i in sorted((i for i, (reduced, _) in enumerate(runs) if reduced), key=lambda i: (-extents[i], -i)):
        result.append(axis_split(extents, i))
        extents[i] = 1
    lanes = math.gcd(x.size, 4)
    return result or [AxisSplit(x.size // lanes, 1, lanes)]
