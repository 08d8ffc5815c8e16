"""Sees MatMul and Gemm as the kit's product."""

from __future__ import annotations

from typing import Any

import kconsole as kc
from kconsole._kit.product.problem import Product, merge_batches
from kconsole._kit.views import View, dense_strides
from kconsole_ops.matmul.definition import GemmAttrs


def product_of(call: kc.Call[Any]) -> Product:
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
    views = {name: View(call[name], steps) for name, steps in strides.items()}
    return Product(*merge_batches((*y_shape, k), views), attrs.alpha, attrs.beta)
