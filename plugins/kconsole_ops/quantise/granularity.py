"""Works out which elements share a scale and a zero point: a whole tensor, a slice of an axis, or a block."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

import kconsole as kc
from kconsole.kit import View, axis_split, checked_axis, require_shape


@dataclass(frozen=True)
class Attrs:
    axis: int = 1
    block_size: int = 0
    output_dtype: int = 0

    def __post_init__(self) -> None:
        if self.block_size < 0:
            raise kc.Invalid("attrs.block_size", f"must be 0 or more, not {self.block_size}")


def _per_tensor(scale: kc.Shape) -> bool:
    return scale in ((), (1,))


def _blocked(x: kc.Shape, axis: int, block: int) -> kc.Shape:
    return (*x[:axis], kc.ceil_div(x[axis], block), *x[axis + 1 :])


def shapes(inputs: Mapping[str, kc.Tensor], attrs: Attrs, scale: str, zero_point: str) -> dict[str, kc.Shape]:
    x = inputs["x"].shape
    if _per_tensor(inputs[scale].shape):
        require_shape(inputs, zero_point, (), (1,))
        return {"y": x}
    axis = checked_axis(attrs.axis, len(x))
    require_shape(inputs, scale, _blocked(x, axis, attrs.block_size) if attrs.block_size else (x[axis],))
    require_shape(inputs, zero_point, inputs[scale].shape)
    return {"y": x}


def spread(values: kc.Array, x: kc.Shape, attrs: Attrs) -> kc.Array:
    """Return scales or zero points in a shape that broadcasts against x."""
    if _per_tensor(values.shape):
        return values.reshape(())
    if attrs.block_size:
        return values.take(np.arange(x[attrs.axis]) // attrs.block_size, attrs.axis)
    return values.reshape(-1, *[1] * (len(x) - 1 - attrs.axis % len(x)))


def batch_axes(call: kc.Call[Attrs], scale: str) -> list[dict[str, int]]:
    """Return the axes that have no part in the choice of a scale, or whose scales can be cut with them."""
    axes = range(len(call["x"].shape))
    if _per_tensor(call[scale].shape):
        return [{"x": axis, "y": axis} for axis in axes]
    ports = (*call.inputs, "y") if call.attrs.block_size else ("x", "y")
    return [dict.fromkeys(ports, axis) for axis in axes if axis != axes[call.attrs.axis]]


def layout(x: kc.Shape, attrs: Attrs, tensors: Mapping[str, kc.Tensor]) -> dict[str, Any]:
    """Return the fields of a `VectorMap` that read the scale and the zero point."""
    extents: kc.Shape = ()
    strides: kc.Shape = ()
    block = 1
    if not _per_tensor(tensors["scale"].shape):
        split = axis_split(x, attrs.axis % len(x))
        extents, strides = (split.outer, split.length, split.inner), (0, 1, 0)
        if size := min(attrs.block_size, split.length):
            blocks = kc.ceil_div(split.length, size)
            if split.length % size == 0:
                extents, strides = (split.outer * blocks, size, split.inner), (split.inner, 0, 1)
            else:
                rank, block = 3 if split.inner > 1 else 2, size
                extents, strides = extents[:rank], (blocks * split.inner, split.inner, 1)[:rank]
    return {
        "extents": extents,
        "views": {name: View(t, strides) for name, t in tensors.items()},
        "block": block,
    }


def examples(size: int, scale: str, zero_point: str) -> Iterator[kc.Example]:
    """Give each granularity, on the last axis and on another. Most sizes end in a short block."""
    yield kc.Example({"x": (size,), scale: (), zero_point: ()})
    yield kc.Example({"x": (3, size), scale: (size,)}, {"axis": -1})
    yield kc.Example({"x": (2, 3, size), scale: (3,), zero_point: (3,)})
    for x, block in (((3, size), 8), ((2, size, 4), 3)):
        blocked = _blocked(x, 1, block)
        yield kc.Example({"x": x, scale: blocked, zero_point: blocked}, {"block_size": block})
