"""What an op asks of the row kernels."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import kconsole as kc

ULP = 2.0**-23


@dataclass(frozen=True, kw_only=True)
class Job:
    """`x` as [outer, length, inner], whose rows run along `length`."""

    template: Path
    """Declares what shared/rows/common.wgsl.jinja lists."""
    x: kc.Tensor
    y: kc.Tensor
    axes: range
    """The dimensions of a row."""
    pivoted: bool
    sums: int = 1
    """The floats of the template's `Sums` for each row. A vector holds four at most."""
    operands: tuple[kc.Tensor, ...] = ()
    """Inputs that broadcast against x. Only for rows that reach its last dimension."""
    statistics: tuple[kc.Tensor, ...] = ()
    """Outputs of one float32 a row."""
    uniforms: Mapping[str, Any] = field(default_factory=dict)
    constants: Mapping[str, Any] = field(default_factory=dict)

    @property
    def outer(self) -> int:
        return math.prod(self.x.shape[: self.axes.start])

    @property
    def length(self) -> int:
        return math.prod(self.x.shape[self.axes.start : self.axes.stop])

    @property
    def inner(self) -> int:
        return math.prod(self.x.shape[self.axes.stop :])


def checked_axis(axis: int, x: kc.Tensor) -> int:
    """`axis`, counted from the front."""
    rank = len(x.shape)
    if rank == 0:
        raise kc.Invalid("inputs.x.shape", "x needs at least one dimension")
    if not -rank <= axis < rank:
        raise kc.Invalid("attrs.axis", f"{axis} is outside [{-rank}, {rank - 1}], the axes of x")
    return axis % rank


def sum_error(length: int) -> float:
    """The relative error allowed to a float32 sum over a row: a tree, over blocks that run in sequence."""
    return (8 + math.log2(max(length, 1)) + math.sqrt(length) / 32) * ULP
