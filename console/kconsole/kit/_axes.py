"""Checks an op's axis, and sees a tensor as [outer, length, inner] around it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from kconsole._api.problem import Call
from kconsole._api.tensor import Tensor
from kconsole._base.errors import Invalid
from kconsole.kit._views import View


@dataclass(frozen=True)
class AxisSplit:
    """A row-major tensor is seen as [outer, length, inner], and the op works along the middle axis."""

    outer: int
    length: int
    inner: int

    def segment_view(self, tensor: Tensor, segment: int) -> View:
        """Return the view whose coordinates are the outer index and the number of a segment of the axis.

        Each segment but the last is `segment` steps long.
        """
        return View(tensor, (self.length * self.inner, segment * self.inner), segment * self.inner - 1)


def axis_split(shape: Sequence[int], start: int, stop: int | None = None) -> AxisSplit:
    """Split a shape around the axis `start`, counted from 0, or around all from there to before `stop`."""
    stop = start + 1 if stop is None else stop
    return AxisSplit(math.prod(shape[:start]), math.prod(shape[start:stop]), math.prod(shape[stop:]))


def every_axis(call: Call[Any]) -> range:
    """Return the batch axes of an elementwise op."""
    return range(len(next(iter(call.outputs.values())).shape))


def other_axes(call: Call[Any]) -> list[int]:
    """Return the batch axes of an op that works along the `axis` of its attributes."""
    axes = every_axis(call)
    return [axis for axis in axes if axis != axes[call.attrs.axis]]


def checked_axis(axis: int, rank: int, field: str = "attrs.axis", *, port: str = "x") -> int:
    """Return the axis counted from 0. Raise `Invalid` if the input `port`, of that rank, lacks it."""
    if rank == 0:
        raise Invalid(f"inputs.{port}.shape", f"{port} is a scalar, which has no axis {axis}")
    if not -rank <= axis < rank:
        raise Invalid(field, f"must be from {-rank} to {rank - 1} for this {port}, not {axis}")
    return axis % rank
