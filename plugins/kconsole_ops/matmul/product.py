"""Sees MatMul and Gemm as the shared product."""

from __future__ import annotations

from typing import Any

import kconsole as kc
from kconsole_ops._shared.product.matmul import broadcast_view, matmul_views
from kconsole_ops._shared.product.problem import Product, merge_batches
from kconsole_ops.matmul.definition import GemmAttrs, axes_of


def product_of(call: kc.Call[Any]) -> Product:
    attrs = call.attrs if isinstance(call.attrs, GemmAttrs) else GemmAttrs()
    extents, views = matmul_views(call["a"], call["b"], call["y"], *axes_of(call.inputs, attrs).values())
    if "bias" in call.inputs and attrs.beta != 0:
        views["bias"] = broadcast_view(call["bias"], extents)
    return Product(*merge_batches(extents, views), attrs.alpha, attrs.beta)
