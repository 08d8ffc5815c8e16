"""Holds what the products of float rows with quantised weights share."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

import kconsole as kc
from kconsole.kit import View
from kconsole_ops._shared.product.matmul import broadcast_view, product_error
from kconsole_ops._shared.product.problem import Product
from kconsole_ops._shared.product.weights import Weights, weight_load


def require_blocks(attrs: Any, *extents: str) -> None:
    """Refuse a bad `block_size`, and negative values of those attributes."""
    size = attrs.block_size
    if not 16 <= size <= 2**30 or size & (size - 1):
        raise kc.Invalid("attrs.block_size", f"must be a power of two from 16 to 2^30, not {size}")
    for name in extents:
        if getattr(attrs, name) < 0:
            raise kc.Invalid(f"attrs.{name}", "cannot be negative")


def leading_shape(inputs: Mapping[str, kc.Tensor], depth: int) -> kc.Shape:
    """Return the shape of aT without its last axis, which must have `depth` elements."""
    shape = inputs["aT"].shape
    if shape[-1:] != (depth,):
        raise kc.Invalid("inputs.aT.shape", f"must end in the summed axis of {depth}, but is {list(shape)}")
    return shape[:-1]


def linear(a: kc.Tensor, weights: Weights, y: kc.Tensor, bias: kc.Tensor | None = None) -> Product:
    """Return the product of the rows of a with those of the weights. Empty weights count as zeros."""
    k, n = a.shape[-1], y.shape[-1]
    extents = (math.prod(y.shape[:-1]), n, k if weights.codes.size else 0)
    views = {"a": View(a, (k, 0, 1)), "y": View(y, (n, 1, 0))}
    if bias:
        views["bias"] = broadcast_view(bias, extents)
    return Product(extents, views, loads={"b": weight_load(weights, a.dtype)})


def linear_error(a: kc.Array, weights: kc.Array, bias: kc.Array | float, dtype: str) -> kc.Array:
    """Return how far `a @ weights.T + bias` may be off: by its sums, and by weights rounded to `dtype`."""
    error = product_error(a.shape[-1] + 2, np.abs(a) @ np.abs(weights).T + np.abs(bias), a @ weights.T + bias)
    if dtype == "float16":
        rounding = kc.round_to(kc.round_to(weights, "float32"), dtype) - weights
        error = error + np.nan_to_num(np.abs(a @ rounding.T), posinf=0.0)
    return error
