"""A lookup maps each element of a dense tensor, through indices, to one of `data`.

A gather reads `data` there. A scatter writes there, and so has the same shape rule for its updates.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import kconsole as kc
from kconsole.kit import View, axis_split, checked_axis, merge_axes, row_major_strides
from kconsole_ops.indexing.indices import sign_bit


@dataclass(frozen=True)
class Lookup:
    """The element at some coordinates is that of `data`, moved by the indices that `indices` has there."""

    shape: kc.Shape
    """This is the dense tensor's."""
    extents: kc.Shape
    data: View
    indices: View
    lengths: kc.Shape
    """These are the extents of the axes of `data` that consecutive indices choose on."""
    strides: tuple[int, ...]
    row: int
    """This many neighbours have the same indices, and are neighbours in `data` too."""
    most_alike: int
    """At most this many rows can be mapped to the same place."""

    def parameters(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """Return the uniforms and the constants of `lookup.wgsl.jinja`."""
        extents, views = merge_axes(self.extents, {"data": self.data, "indices": self.indices})
        uniforms = {"sign": sign_bit(self.indices.tensor), "row": self.row}
        for axis, extent in enumerate(extents or (1,)):
            uniforms[f"extent{axis}"] = extent
            uniforms |= {f"{name}_step{axis}": (*view.strides, 0)[axis] for name, view in views.items()}
        for number, (length, stride) in enumerate(zip(self.lengths, self.strides, strict=True)):
            uniforms |= {f"length{number}": length, f"stride{number}": stride}
        return uniforms, {"rank": max(len(extents), 1), "depth": len(self.lengths), "rows": self.row > 1}


def along_axis(inputs: Mapping[str, kc.Tensor], attrs: Any) -> Lookup:
    """Each index chooses a whole slice of the axis."""
    data, indices = inputs["data"], inputs["indices"]
    axis = checked_axis(attrs.axis, len(data.shape), port="data")
    split = axis_split(data.shape, axis)
    return Lookup(
        (*data.shape[:axis], *indices.shape, *data.shape[axis + 1 :]),
        (split.outer, indices.size, split.inner),
        View(data, (split.length * split.inner, 0, 1)),
        View(indices, (0, 1, 0)),
        (split.length,),
        (split.inner,),
        row=split.inner,
        most_alike=indices.size,
    )


def by_element(inputs: Mapping[str, kc.Tensor], attrs: Any) -> Lookup:
    """Each index replaces its own coordinate on the axis."""
    data, indices = inputs["data"], inputs["indices"]
    axis = checked_axis(attrs.axis, len(data.shape), port="data")
    pairs = enumerate(zip(indices.shape, data.shape, strict=False))
    if len(indices.shape) != len(data.shape) or any(n > most for i, (n, most) in pairs if i != axis):
        fault = f"must have the rank of data, {list(data.shape)}, and be no larger on any axis but {axis}"
        raise kc.Invalid("inputs.indices.shape", fault)
    strides = row_major_strides(data.shape)
    return Lookup(
        indices.shape,
        indices.shape,
        View(data, (*strides[:axis], 0, *strides[axis + 1 :])),
        View(indices, row_major_strides(indices.shape)),
        (data.shape[axis],),
        (strides[axis],),
        row=1,
        most_alike=indices.shape[axis],
    )


def by_tuple(inputs: Mapping[str, kc.Tensor], attrs: Any) -> Lookup:
    """The last axis of the indices holds coordinates on the first axes of `data` behind the batch's."""
    data, indices, first = inputs["data"], inputs["indices"], getattr(attrs, "batch_dims", 0)
    for name in (name for name in ("data", "indices") if not inputs[name].shape):
        raise kc.Invalid(f"inputs.{name}.shape", "must have rank 1 or more")
    if not 0 <= first < (ranks := min(len(data.shape), len(indices.shape))):
        raise kc.Invalid("attrs.batch_dims", f"must be from 0 to {ranks - 1} for these ranks, not {first}")
    if indices.shape[:first] != data.shape[:first]:
        raise kc.Invalid(
            "inputs.indices.shape", f"must begin with the batch of data, {list(data.shape[:first])}"
        )
    depth = indices.shape[-1]
    if first + depth > len(data.shape):
        fault = f"ends in {depth} coordinates, but data has only {len(data.shape) - first} axes to index"
        raise kc.Invalid("inputs.indices.shape", fault)
    split, tuples = axis_split(data.shape, first, first + depth), math.prod(indices.shape[first:-1])
    return Lookup(
        (*indices.shape[:-1], *data.shape[first + depth :]),
        (split.outer, tuples, split.inner),
        View(data, (split.length * split.inner, 0, 1)),
        View(indices, (tuples * depth, depth, 0)),
        data.shape[first : first + depth],
        row_major_strides(data.shape)[first : first + depth],
        row=split.inner,
        most_alike=tuples,
    )
