"""Declares the matrix products: MatMul, Gemm, and the ops that fuse something with them."""

from __future__ import annotations

import kconsole as kc
from kconsole_cases import CASES
from kconsole_ops._shared.product.variants import TUNABLES, product_variants
from kconsole_ops.matmul import definition, fused
from kconsole_ops.matmul.product import product_of

DTYPES = (*kc.FLOATS, "int32", "uint32")
VARIANTS = product_variants(product_of)


@kc.hookimpl
def kconsole_family() -> kc.Family:
    operands = (kc.Port("a", DTYPES), kc.Port("b", like="a"))
    outputs = (kc.Port("y", like="a"),)
    matmul = kc.Op(
        name="ai.onnx.MatMul",
        inputs=operands,
        outputs=outputs,
        shapes=definition.matmul_shapes,
        reference=definition.matmul,
        flops=definition.flops,
        batch_axes=definition.batch_axes,
        examples=definition.matmul_examples,
        tolerance=definition.tolerance,
        draw=definition.draw,
        variants=VARIANTS,
        tunables=TUNABLES,
    )
    gemm = kc.Op(
        name="ai.onnx.Gemm",
        inputs=(*operands, kc.Port("bias", like="a", optional=True)),
        outputs=outputs,
        attrs=definition.GemmAttrs,
        shapes=definition.gemm_shapes,
        reference=definition.gemm,
        flops=definition.flops,
        batch_axes=definition.batch_axes,
        examples=definition.gemm_examples,
        tolerance=definition.tolerance,
        draw=definition.draw,
        variants=VARIANTS,
        tunables=TUNABLES,
    )
    return kc.Family(ops=(matmul, gemm, *fused.OPS), cases=(CASES / "matmul",))
