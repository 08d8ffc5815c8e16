"""Sees MatMul and Gemm as batches of y[m, n] = alpha * sum(a[m, k] * b[k, n]) + beta * bias[m, n]."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import kconsole as kc
from kconsole._kit.views import View, dense_strides, merge_axes, vector_width
from kconsole_ops.matmul.definition import GemmAttrs

M, N, K = -3, -2, -1
"""These are the last three axes of every view."""


@dataclass(frozen=True)
class Product:
    extents: kc.Shape
    """The batch axes come first, then m, n and k."""
    views: Mapping[str, View]
    """There is one each for a, b, y and perhaps bias."""
    alpha: float = 1.0
    beta: float = 1.0

    @property
    def batches(self) -> int:
        return math.prod(self.extents[:M])

    @property
    def m(self) -> int:
        return self.extents[M]

    @property
    def n(self) -> int:
        return self.extents[N]

    @property
    def k(self) -> int:
        return self.extents[K]

    def width(self, name: str, axis: int, count: int = 4) -> int:
        """Return the widest vector, of up to 16 bytes, that divides `count` and runs along the axis, or 1."""
        view = self.views[name]
        for width in (vector_width(view.tensor), 4):
            if count % width == self.extents[axis] % width == 0 and view.aligned(axis, width):
                return width
        return 1

    def along_k(self, name: str) -> bool:
        """Say whether neighbours in the operand's memory are neighbouring terms of a sum."""
        return self.views[name].strides[K] == 1

    def transposed(self) -> Product:
        """Return the same work with the roles of a and b, and of m and n, exchanged."""

        def swap(axes: tuple[int, ...]) -> tuple[int, ...]:
            return (*axes[:M], axes[N], axes[M], axes[K])

        names = {"a": "b", "b": "a"}
        views = {names.get(name, name): View(v.tensor, swap(v.strides)) for name, v in self.views.items()}
        return replace(self, extents=swap(self.extents), views=views)


def product_of(call: kc.Call[Any]) -> Product:
    """Batch axes are merged, and those that share one b become more rows of a."""
    attrs = call.attrs if isinstance(call.attrs, GemmAttrs) else GemmAttrs()
    a, b, y = call["a"], call["b"], call["y"]
    a_shape = a.shape if len(a.shape) > 1 else (1, *a.shape)
    b_shape = b.shape if len(b.shape) > 1 else (*b.shape, 1)
    rank = max(len(a_shape), len(b_shape))
    *a_batch, a_m, a_k = dense_strides(a_shape, rank)
    *b_batch, b_k, b_n = dense_strides(b_shape, rank)
    (m, k), n = a_shape[-2:], b_shape[-1]
    if attrs.transA and len(a.shape) > 1:
        m, k, a_m, a_k = k, m, a_k, a_m
    if attrs.transB:
        n, b_k, b_n = b_shape[-2], b_n, b_k
    y_shape = (*y.shape[: rank - 2], m, n)
    strides = {
        "a": (*a_batch, a_m, 0, a_k),
        "b": (*b_batch, 0, b_n, b_k),
        "y": (*dense_strides(y_shape, rank), 0),
    }
    if "bias" in call.inputs and attrs.beta != 0:
        strides["bias"] = (*dense_strides(call["bias"].shape, rank), 0)

    rows, views = merge_axes(y_shape[:-1], {name: View(call[name], s[:N]) for name, s in strides.items()})
    no_m = not rows or views["b"].strides[-1] != 0
    return Product(
        (*rows, *[1] * no_m, n, k),
        {name: View(v.tensor, (*v.strides, *[0] * no_m, *strides[name][N:])) for name, v in views.items()},
        attrs.alpha,
        attrs.beta,
    )
