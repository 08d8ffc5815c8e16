"""Declares Transpose, for any permutation of any rank."""

from __future__ import annotations

import math

import kconsole as kc
from kconsole._kit.workgroups import AUTO_WORKGROUP_SIZE
from kconsole_cases import CASES
from kconsole_ops.transpose import definition
from kconsole_ops.transpose.variants import blocks, gather, rows, tiled

SPECIALS = (0.0, -0.0, math.inf, -math.inf, math.nan, 1e-40, 6e-8)


@kc.hookimpl
def kconsole_family() -> kc.Family:
    transpose = kc.Op(
        name="ai.onnx.Transpose",
        inputs=(kc.Port("x", (*kc.DTYPES, "int64"), specials=SPECIALS),),
        outputs=(kc.Port("y", like="x"),),
        attrs=definition.Attrs,
        shapes=definition.shapes,
        reference=definition.reference,
        batch_axes=definition.batch_axes,
        moves_data=True,
        draw=definition.draw,
        examples=definition.examples,
        variants=(rows, blocks, tiled, gather),
        tunables=(AUTO_WORKGROUP_SIZE,),
    )
    return kc.Family(ops=(transpose,), cases=(CASES / "transpose",))
