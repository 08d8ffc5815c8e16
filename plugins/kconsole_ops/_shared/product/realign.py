"""Copies an operand whose rows are no whole vectors to scratch in which they are."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from kconsole import Pass, Problem, Tensor, ceil_div
from kconsole.kit import View, dense_strides, fits
from kconsole_ops._shared.copy.passes import COPY_TUNABLES, copy_passes
from kconsole_ops._shared.copy.strided import strided_copy
from kconsole_ops._shared.product.matrix_tiles import operand_width
from kconsole_ops._shared.product.problem import Product

LINE = 64
"""A cache line holds this many float16s."""
REUSED = 1024
"""A copy pays for an operand that meets so many vectors of the other one."""


def realigned(problem: Problem[Any], product: Product) -> tuple[Product, list[Pass]]:
    """Return the product with padded rows where those pay, and the passes that make them."""
    passes: list[Pass] = []
    for name, own, other in (("a", product.m, product.n), ("b", product.n, product.m)):
        if other < REUSED or min(own, product.k) < LINE or name in product.loads or product.along_k(name):
            continue
        view = product.views[name]
        axes = sorted((i for i, step in enumerate(view.strides) if step), key=lambda i: -view.strides[i])
        *rows, length = extents = [product.extents[axis] for axis in axes]
        shape = (*rows, ceil_div(length, LINE) * LINE)
        padded = Tensor(f"{product.scratch} {name}", view.tensor.dtype, shape)
        if operand_width(product, name) > 1 or not (fits(problem, padded) and fits(problem, view.tensor)):
            continue
        source = replace(view, strides=tuple(view.strides[i] for i in axes), mask=tuple(map(range, extents)))
        defaults = replace(problem, tunables={tunable.name: tunable.default for tunable in COPY_TUNABLES})
        passes += copy_passes(defaults, strided_copy(padded, shape, [source]))
        steps = dict(zip(axes, dense_strides(shape, len(shape)), strict=True))
        copied = View(padded, tuple(steps.get(axis, 0) for axis in range(len(view.strides))))
        product = replace(product, views={**product.views, name: copied})
    return product, passes
