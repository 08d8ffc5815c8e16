"""Defines what a scan computes: its attributes, its shape and its arithmetic."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

import kconsole as kc
from kconsole.kit import AxisSplit, axis_split, checked_axis, fits
from kconsole_ops._shared.tolerances import long_chain_objection

SEQUENTIAL_LENGTH = 64
"""A float32 sum of up to this many terms in order stays within the default tolerance."""
SEQUENTIAL_SIZE = 1 << 16
"""Up to so many elements, most of a GPU is idle, so invocations can repeat each other's additions."""


@dataclass(frozen=True)
class Attrs:
    """These are ONNX's attributes, and its `axis` input."""

    axis: int
    exclusive: bool = False
    reverse: bool = False


def scan_shape(call: kc.Call[Attrs]) -> AxisSplit:
    """Merge the axes on either side of the scanned one. Where that has one element, each is a row."""
    x = call["x"]
    shape = axis_split(x.shape, call.attrs.axis % len(x.shape))
    return AxisSplit(x.size, 1, 1) if shape.length == 1 else shape


def shapes(inputs: Mapping[str, kc.Tensor], attrs: Attrs) -> dict[str, kc.Shape]:
    """y has the shape of x, which must have the axis."""
    shape = inputs["x"].shape
    checked_axis(attrs.axis, len(shape))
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
    """This is the operation that is scanned, in NumPy and in WGSL."""

    ufunc: np.ufunc
    operator: str
    identity: int

    def reference(self, inputs: kc.Arrays, attrs: Attrs) -> kc.Arrays:
        """Scan one element after another."""
        return {"y": accumulate(self.ufunc, inputs["x"], attrs, self.identity)}

    def chain_objection(self, call: kc.Call[Attrs], rounds: int) -> kc.Wrong | None:
        """Object to so many carries in a row, where their order decides the size of the error."""
        if self.ufunc is np.add and call["x"].dtype in kc.FLOATS:
            return long_chain_objection(rounds, scan_shape(call).length)
        return None

    def sequential(self, problem: kc.Problem[Attrs]) -> bool:
        """Say whether each invocation adds up the terms before its own in order, as a plain loop would."""
        x = problem["x"]
        small = scan_shape(problem).length <= SEQUENTIAL_LENGTH and x.size <= SEQUENTIAL_SIZE
        return self.ufunc is np.add and x.dtype == "float32" and small and fits(problem, x)

    def constants(self, problem: kc.Problem[Attrs]) -> dict[str, Any]:
        """Return the template variables that all scan kernels share."""
        return {
            "operator": self.operator,
            "identity": self.identity,
            "scaled": self.ufunc is np.multiply and problem["x"].dtype in kc.FLOATS,
            "sequential": self.sequential(problem),
            "exclusive": problem.attrs.exclusive,
            "reverse": problem.attrs.reverse,
        }


SUM = Arithmetic(np.add, "+", 0)
PRODUCT = Arithmetic(np.multiply, "*", 1)
