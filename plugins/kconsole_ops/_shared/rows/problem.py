"""Describes what an op asks of the row kernels."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from kconsole import Shape, Tensor
from kconsole.kit import AxisSplit, axis_split


def bound_as(name: str, tensor: Tensor, shape: Shape | None = None) -> Tensor:
    """Return a view of the tensor under the name that the template knows it by."""
    return replace(tensor.view(shape=shape), name=name)


@dataclass(frozen=True, kw_only=True)
class RowProblem:
    """The kernels reduce each row of x to a few statistics, and then write that row of y from them."""

    template: Path
    """It declares what the head of `_shared/rows/common` lists."""
    x: Tensor
    y: Tensor
    axes: range
    """A row spans these axes of x."""
    pivoted: bool
    """If so, a first reduction finds a pivot, such as the maximum, about which the sums are taken."""
    sums: int = 1
    """The template's `Sums` holds this many floats for each row. A vector holds four at most."""
    sequential: bool = False
    """If so, the order of a row's sum decides its value, and only the variant `sequential` keeps it."""
    operands: tuple[Tensor, ...] = ()
    """These inputs broadcast against x. Only rows that reach its last axis can have any."""
    addends: tuple[Tensor, ...] = ()
    """These broadcast too, and are added to x in order before it is measured. They need `params.zero`."""
    total: Tensor | None = None
    """This output, of the shape and dtype of x, gets that sum."""
    alongside: frozenset[str] = frozenset()
    """These operands and addends have the shape and dtype of x, and are bound in its windows."""
    statistics: tuple[Tensor, ...] = ()
    """These outputs hold one float32 for each row."""
    uniforms: Mapping[str, Any] = field(default_factory=dict)
    constants: Mapping[str, Any] = field(default_factory=dict)

    @property
    def shape(self) -> AxisSplit:
        """This is the shape of x, with the rows along its middle axis."""
        return axis_split(self.x.shape, self.axes.start, self.axes.stop)
