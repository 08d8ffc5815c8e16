"""The attributes of the reductions, and the shapes that follow from them."""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeAlias

import kconsole as kc


def _checked(axis: int, rank: int, field: str) -> int:
    if rank == 0:
        raise kc.Invalid(field, f"x is a scalar, which has no axis {axis}")
    if not -rank <= axis < rank:
        raise kc.Invalid(field, f"must be from {-rank} to {rank - 1} for this x, not {axis}")
    return axis % rank


@dataclass(frozen=True)
class ReduceAttrs:
    """The attributes of the Reduce ops, and their `axes` input."""

    axes: tuple[int, ...] = ()
    keepdims: bool = True
    noop_with_empty_axes: bool = False

    def reduced(self, rank: int) -> tuple[int, ...]:
        """The axes to reduce, from 0 and in order."""
        if not self.axes:
            return () if self.noop_with_empty_axes else tuple(range(rank))
        axes = sorted(_checked(axis, rank, "attrs.axes") for axis in self.axes)
        if len(set(axes)) < len(axes):
            raise kc.Invalid("attrs.axes", f"{list(self.axes)} names an axis twice")
        return tuple(axes)


@dataclass(frozen=True)
class ArgAttrs:
    """The attributes of ArgMax and ArgMin."""

    axis: int = 0
    keepdims: bool = True
    select_last_index: bool = False

    def reduced(self, rank: int) -> tuple[int, ...]:
        """The one axis to reduce."""
        return (_checked(self.axis, rank, "attrs.axis"),)


Attrs: TypeAlias = ReduceAttrs | ArgAttrs


def shapes(inputs: Mapping[str, kc.Tensor], attrs: Attrs) -> dict[str, kc.Shape]:
    """x's shape with each reduced axis at 1, or left out."""
    shape = inputs["x"].shape
    axes = attrs.reduced(len(shape))
    if isinstance(attrs, ArgAttrs) and shape[axes[0]] == 0:
        raise kc.Invalid("inputs.x.shape", f"axis {attrs.axis} is empty, so it has no index to give")
    return {"y": tuple(1 if i in axes else n for i, n in enumerate(shape) if attrs.keepdims or i not in axes)}


def term_count(shape: kc.Shape, attrs: Attrs) -> int:
    """The elements of x that go into one of y."""
    return math.prod(shape[axis] for axis in attrs.reduced(len(shape)))


@dataclass(frozen=True)
class Span:
    """A tensor as [outer, length, inner], to be reduced along the middle."""

    outer: int
    length: int
    inner: int


def spans(call: kc.Call[Attrs]) -> list[Span]:
    """One span for each run of adjacent reduced axes, longest first, each on what the one before leaves."""
    x = call["x"]
    if x.size == 0:
        return [Span(call["y"].size, 0, 1)]
    axes = call.attrs.reduced(len(x.shape))
    real = [(i in axes, extent) for i, extent in enumerate(x.shape) if extent > 1]
    runs = [(key, math.prod(n for _, n in run)) for key, run in itertools.groupby(real, lambda axis: axis[0])]
    extents = [extent for _, extent in runs]
    result = []
    for i in sorted((i for i, (reduced, _) in enumerate(runs) if reduced), key=lambda i: (-extents[i], -i)):
        result.append(Span(math.prod(extents[:i]), extents[i], math.prod(extents[i + 1 :])))
        extents[i] = 1
    lanes = math.gcd(x.size, 4)
    return result or [Span(x.size // lanes, 1, lanes)]
