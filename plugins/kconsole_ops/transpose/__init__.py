"""Declares Transpose, for any permutation of any rank, and the two ops that are special cases of it."""

from __future__ import annotations

import kconsole as kc
from kconsole_cases import CASES
from kconsole_ops._shared.copy.ops import draw_payloads, payload
from kconsole_ops._shared.layouts import AUTO_WORKGROUP_SIZE
from kconsole_ops.transpose import definition, pixels
from kconsole_ops.transpose.variants import blocks, gather, narrow, rows, tiled


@kc.hookimpl
def kconsole_family() -> kc.Family:
    transpose = kc.Op(
        name="ai.onnx.Transpose",
        inputs=(payload("x"),),
        outputs=(kc.Port("y", like="x"),),
        attrs=definition.Attrs,
        shapes=definition.shapes,
        reference=definition.reference,
        batch_axes=definition.batch_axes,
        moves_data=True,
        draw=draw_payloads,
        examples=definition.examples,
        variants=(rows, blocks, narrow, tiled, gather),
        tunables=(AUTO_WORKGROUP_SIZE,),
    )
    return kc.Family(ops=(transpose, *pixels.OPS), cases=(CASES / "transpose",))
