"""Runs a convolution as a matrix product of the filters and the windows, which are gathered as they load.

The rows are a group's filters, the columns are the places in y, and the terms are the channels and their
taps. The batch axes are runs of images, the groups, and the phases of a transposed convolution.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

import kconsole as kc
from kconsole.kit import View, fits
from kconsole_ops._shared.product.problem import Epilogue, Load, Product
from kconsole_ops._shared.sliding import SlidingAxis
from kconsole_ops.convolution.problem import Convolution, template


@dataclass(frozen=True)
class Phases:
    """Each phase is a plain convolution of x, and makes the elements of y that lie whole strides apart."""

    axes: tuple[SlidingAxis, ...]
    weights: kc.Tensor
    """These are [groups, phases, filters, terms]."""
    table: kc.Tensor
    """A phase has a row: its padding before each axis, and then its first element in a plane of y."""
    y_steps: tuple[int, ...]
    """Neighbouring outputs of a phase lie this far apart in y, on each axis."""


def joined_images(problem: kc.Problem[Any], conv: Convolution) -> int:
    """Return how many images share the columns of one product: all, unless windows must part them."""
    return conv.images if fits(problem, conv.x) and fits(problem, conv.y) else 1


@dataclass(frozen=True)
class Implicit:
    conv: Convolution
    joined: int
    """This many images share the columns of one product."""
    phases: Phases | None = None

    @property
    def axes(self) -> tuple[SlidingAxis, ...]:
        return (self.phases or self.conv).axes

    @property
    def places(self) -> int:
        """One image has this many columns."""
        return math.prod(axis.outputs for axis in self.axes)

    @property
    def terms(self) -> int:
        return self.conv.channels * math.prod(axis.taps for axis in self.axes)

    @property
    def phase_count(self) -> int:
        return self.phases.table.shape[0] if self.phases else 1

    def product(self, *, strided: bool = False) -> Product:
        """Return the product. With `strided`, x is its own matrix of windows, and needs no load."""
        conv, matrix = self.conv, self.conv.filters * self.terms
        weights = self.phases.weights if self.phases else conv.w
        filters = View(weights, (0, self.phase_count * matrix, matrix, self.terms, 0, 1))
        views, loads = {"y": self._like_y(conv.y)}, {}
        if conv.integers:
            loads["a"] = self._integer_filters(filters)
        else:
            views["a"] = filters
        if strided:
            column = 1 if self.places > 1 else conv.x.shape[1]
            views["b"] = View(conv.x, (*self._x_batches(), 0, column, conv.x_plane))
        else:
            loads["b"] = self._windows()
        batches = (conv.images // self.joined, conv.groups, self.phase_count)
        extents = (*batches, conv.filters, self.joined * self.places, self.terms if conv.x.size else 0)
        return Product(extents, views, loads=loads, epilogue=self._epilogue())

    def _x_batches(self) -> tuple[int, ...]:
        group = self.conv.channels * self.conv.x_plane
        return (self.joined * self.conv.groups * group, group, 0)

    def _like_y(self, tensor: kc.Tensor) -> View:
        plane, image = self.conv.y_plane, tensor.size // self.conv.images
        strides = (self.joined * image, self.conv.filters * plane, 0, plane, 0, 0)
        return View(tensor, strides, (self.joined - 1) * image + plane - 1)

    def _per_filter(self, tensor: kc.Tensor) -> View:
        step = int(tensor.size > 1)
        return View(tensor, (0, step * self.conv.filters, 0, step, 0, 0))

    def _phase_row(self, name: str) -> dict[str, View]:
        """Each hook has its own name for the table, since both can be in one pass."""
        rank = len(self.axes)
        return {name: View(self.phases.table, (0, 0, rank + 1, 0, 0, 0), rank)} if self.phases else {}

    def _uniforms(self) -> dict[str, Any]:
        conv = self.conv
        fields = {"places": self.places, "images": self.joined, "y_plane": conv.y_plane}
        fields |= {"x_image": conv.x.size // conv.images, "y_image": conv.y.size // conv.images}
        for i, axis in enumerate(self.axes):
            fields |= {f"length{i}": axis.length, f"outputs{i}": axis.outputs, f"before{i}": axis.before}
            fields |= {f"stride{i}": axis.stride, f"dilation{i}": axis.dilation}
            fields[f"y_apart{i}"] = self.phases.y_steps[i] if self.phases else 0
        return fields

    def _integer_filters(self, filters: View) -> Load:
        zero = {"w_zero": self._per_filter(self.conv.w_zero)} if self.conv.w_zero else {}
        return Load(
            template=template("filters"),
            views={"w": filters, **zero},
            widths={"w": 1 if self.terms % 4 else 4},
            along_k=True,
            dtype="int32",
            decodes=True,
        )

    def _windows(self) -> Load:
        conv, (run, group, _) = self.conv, self._x_batches()
        reach = max(run - run // self.joined + group - 1, 0)
        vectors = not self.phases and self.places % 4 == 0 and conv.pointwise
        return Load(
            template=template("windows"),
            views={"x": View(conv.x, (run, group, 0, 0, 0, 0), reach), **self._phase_row("x_phase")},
            widths={"x": 4 if vectors else 1},
            uniforms={**self._uniforms(), "x_plane": conv.x_plane, "x_zero": np.int32(conv.x_zero)},
            constants={"taps": [max(axis.taps, 1) for axis in self.axes]},
            along_k=False,
            dtype="int32" if conv.integers else conv.x.dtype,
            decodes=True,
        )

    def _epilogue(self) -> Epilogue:
        finish = self.conv.finish
        views = {name: self._per_filter(tensor) for name, tensor in finish.per_filter.items()}
        if finish.residual:
            views["residual"] = self._like_y(finish.residual)
        return Epilogue(
            template=template("epilogue"),
            views=views | self._phase_row("y_phase"),
            uniforms={**self._uniforms(), **finish.uniforms},
            constants={**finish.constants, "rank": len(self.axes)},
            scatter_width=1 if self.phases or self.places % 4 else 4,
        )
