"""What a scan computes: its attributes, its geometry and its arithmetic."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

import kconsole as kc
from kconsole_ops._chains import too_serial


@dataclass(frozen=True)
class Attrs:
    """ONNX's attributes, and its `axis` input."""

    axis: int
    exclusive: bool = False
    reverse: bool = False


@dataclass(frozen=True)
class Geometry:
    """The tensor as [outer, length, inner], scanned along the middle."""

    outer: int
    length: int
    inner: int


def geometry(call: kc.Call[Attrs]) -> Geometry:
    """Merge the axes on either side of the scanned one. Where that has one element, each is a row."""
    shape = call["x"].shape
    axis = call.attrs.axis % len(shape)
    if shape[axis] == 1:
        return Geometry(math.prod(shape), 1, 1)
    return Geometry(math.prod(shape[:axis]), shape[axis], math.prod(shape[axis + 1 :]))


def shapes(inputs: Mapping[str, kc.Tensor], attrs: Attrs) -> dict[str, kc.Shape]:
    """y has the shape of x, which must have the axis."""
    shape = inputs["x"].shape
    if not shape:
        raise kc.Invalid("inputs.x.shape", "a scalar has no axis to scan")
    if not -len(shape) <= attrs.axis < len(shape):
        raise kc.Invalid(
            "args.axis", f"must be from {-len(shape)} to {len(shape) - 1} for this x, not {attrs.axis}"
        )
    return {"y": shape}


def accumulate(ufunc: np.ufunc, x: kc.Array, attrs: Attrs, first: float) -> kc.Array:
    """Apply `ufunc` along the axis as the attributes say. An exclusive scan begins with `first`."""
    y = np.empty_like(x)
    step = -1 if attrs.reverse else 1
    source, target = (np.moveaxis(array, attrs.axis, 0)[::step] for array in (x, y))
    if attrs.exclusive:
        target[:1] = first
        source, target = source[:-1], target[1:]
    ufunc.accumulate(source, axis=0, out=target)
    return y


@dataclass(frozen=True)
class Arithmetic:
    """The operation that is scanned, in NumPy and in WGSL."""

    ufunc: np.ufunc
    operator: str
    identity: int

    def reference(self, inputs: kc.Arrays, attrs: Attrs) -> kc.Arrays:
        """The scan, one element after another."""
        return {"y": accumulate(self.ufunc, inputs["x"], attrs, self.identity)}

    def too_serial(self, call: kc.Call[Attrs], rounds: int) -> kc.Wrong | None:
        """Object to so many carries in a row, where their order decides the size of the error."""
        if self.ufunc is np.add and call["x"].dtype in kc.FLOATS:
            return too_serial(rounds, geometry(call).length)
        return None

    def constants(self, call: kc.Call[Attrs]) -> dict[str, Any]:
        """The template variables that all scan kernels share."""
        return {
            "operator": self.operator,
            "identity": self.identity,
            "scaled": self.ufunc is np.multiply and call["x"].dtype in kc.FLOATS,
            "exclusive": call.attrs.exclusive,
            "reverse": call.attrs.reverse,
        }


SUM = Arithmetic(np.add, "+", 0)
PRODUCT = Arithmetic(np.multiply, "*", 1)
