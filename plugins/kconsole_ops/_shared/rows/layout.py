"""Works out where the rows lie in memory. It counts in values, and a value is what one load gives."""

from __future__ import annotations

import math
from dataclasses import dataclass

from kconsole import Shape, Tensor
from kconsole.kit import VECTOR_BYTES, View, dense_strides, merge_axes, vector_width
from kconsole_ops._shared.rows.problem import RowProblem


@dataclass(frozen=True)
class Coordinate:
    """It adds `index / divisor % extent * stride` to an offset. An extent of 0 takes no remainder."""

    divisor: int
    extent: int
    stride: int


@dataclass(frozen=True)
class Operand:
    """An operand's value follows from the number of the row (`outer`) and the place in it (`inner`)."""

    name: str
    width: int
    outer: tuple[Coordinate, ...]
    inner: tuple[Coordinate, ...]
    alongside: bool = False
    """If so, its value lies where that of x does, and it has no coordinates."""


@dataclass(frozen=True)
class RowLayout:
    """There are `rows` rows of `values` values, which lie `stride` apart."""

    width: int
    """A value has this many elements. None straddles two rows, or two runs of an operand."""
    rows: int
    values: int
    stride: int
    strided: bool
    """If so, the axis is not the last, and `width` neighbouring rows count as one."""
    operands: tuple[Operand, ...]
    addends: tuple[Operand, ...] = ()

    @property
    def elementwise(self) -> bool:
        """Say whether an operand or an addend is loaded for every element of a row."""
        others = (*self.operands, *self.addends)
        return any(o.alongside or any(c.divisor == 1 for c in o.inner) for o in others)


def layout_of(work: RowProblem, widest: int = VECTOR_BYTES) -> RowLayout:
    """Return the layout with the widest values, up to `widest` elements."""
    shape = work.shape
    if shape.inner > 1:
        width = math.gcd(shape.inner, 4 // work.sums, widest)
        stride = shape.inner // width
        return RowLayout(width, shape.outer * stride, shape.length, stride, True, ())
    others = (*work.operands, *work.addends)
    last_runs = [extent for operand in others for extent in _merged(work, operand, work.axes)[0][-1:]]
    width = math.gcd(vector_width(work.x, work.y), shape.length, widest, *last_runs)
    operands = tuple(_operand(work, operand, width) for operand in work.operands)
    addends = tuple(_operand(work, addend, width) for addend in work.addends)
    return RowLayout(width, shape.outer, shape.length // width, 1, False, operands, addends)


def _merged(work: RowProblem, operand: Tensor, axes: range) -> tuple[Shape, tuple[int, ...]]:
    """Merge those axes of x as far as the operand allows, and return their extents and its strides.

    An empty row still has statistics, so an empty axis counts as one of extent 1.
    """
    x_shape, shape = (tuple(max(extent, 1) for extent in t.shape) for t in (work.x, operand))
    view = View(operand, dense_strides(shape, len(x_shape))[axes.start : axes.stop])
    extents, views = merge_axes(x_shape[axes.start : axes.stop], {operand.name: view})
    return extents, views[operand.name].strides


def _operand(work: RowProblem, operand: Tensor, width: int) -> Operand:
    if operand.name in work.alongside:
        return Operand(operand.name, width, (), (), alongside=True)
    extents, strides = _merged(work, operand, work.axes)
    loaded = width if strides and strides[-1] else 1
    if extents:  # A step along the last axis is one value of x.
        extents, strides = (*extents[:-1], extents[-1] // width), (*strides[:-1], strides[-1] * width)
    outer = _coordinates(*_merged(work, operand, range(work.axes.start)), loaded)
    return Operand(operand.name, loaded, outer, _coordinates(extents, strides, loaded))


def _coordinates(extents: Shape, strides: tuple[int, ...], width: int) -> tuple[Coordinate, ...]:
    """Return the coordinates along which the operand varies, last first, with strides in loads of `width`."""
    return tuple(
        Coordinate(math.prod(extents[axis + 1 :]), extents[axis] if axis else 0, strides[axis] // width)
        for axis in reversed(range(len(extents)))
        if strides[axis]
    )
