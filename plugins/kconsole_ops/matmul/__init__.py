"""Declares the matrix products, MatMul and Gemm."""

from __future__ import annotations

import kconsole as kc
from kconsole_cases import CASES
from kconsole_ops.matmul import definition
from kconsole_ops.matmul.streamed import columns, dots, small
from kconsole_ops.matmul.tiled import tiled

DTYPES = (*kc.FLOATS, "int32", "uint32")
VARIANTS = (small, dots, columns, tiled)
TILE_SIDES = (0, 16, 32, 64, 128, 256)
TUNABLES = (
    kc.Tunable(
        "WORKGROUP_SIZE",
        0,
        (0, *kc.WORKGROUP_SIZE.legal),
        (0, 64, 128, 256),
        "Invocations in a workgroup. At 0 the variant chooses.",
    ),
    kc.Tunable("TILE_M", 0, TILE_SIDES, (0, 32, 64, 128), "Rows of y in a tile. At 0 the variant chooses."),
    kc.Tunable(
        "TILE_N", 0, TILE_SIDES, (0, 32, 64, 128), "Columns of y in a tile. At 0 the variant chooses."
    ),
    kc.Tunable("TILE_K", 0, (0, 8, 16, 32), doc="Terms that a tile loads at once. At 0 the variant chooses."),
    kc.Tunable(
        "SPLIT_K",
        0,
        range(1025),
        (0, 1, 2, 4, 8),
        "Parts that each sum is cut into. At 0 the variant chooses.",
    ),
    kc.Tunable(
        "STAGES", 0, (0, 1, 2), doc="Tiles that workgroup memory holds at once. At 0 the variant chooses."
    ),
)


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
    return kc.Family(ops=(matmul, gemm), cases=(CASES / "matmul",))
