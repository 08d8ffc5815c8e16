"""Declares the convolutions, and Col2Im."""

from __future__ import annotations

from typing import Any

import kconsole as kc
from kconsole_cases import CASES
from kconsole_ops.convolution import definition, examples, geometry, variants
from kconsole_ops.convolution.col2im import COL2IM
from kconsole_ops.convolution.deformable import DEFORM_CONV
from kconsole_ops.convolution.integer import CONV_INTEGER, MICROSOFT_QLINEAR_CONV, QLINEAR_CONV
from kconsole_ops.convolution.problem import float_convolution

INPUTS = (kc.Port("x"), kc.Port("w", like="x"), kc.Port("bias", like="x", optional=True))


def _convolution(name: str, **fields: Any) -> kc.Op:
    """Return Conv, with these fields in place of its own."""
    conv: dict[str, Any] = {
        "inputs": INPUTS,
        "outputs": [kc.Port("y", like="x")],
        "attrs": geometry.ConvAttrs,
        "shapes": geometry.conv_shapes,
        "reference": definition.reference,
        "tolerance": definition.tolerance,
        "draw": definition.draw,
        "flops": definition.flops,
        "batch_axes": geometry.image_axis,
        "signature": "x",
        "examples": examples.conv_examples,
        "variants": variants.variants(float_convolution, variants.FORMS),
        "tunables": variants.TUNABLES,
    }
    return kc.Op(name=name, **conv | fields)


@kc.hookimpl
def kconsole_family() -> kc.Family:
    ops = [
        _convolution("ai.onnx.Conv"),
        _convolution(
            "com.microsoft.FusedConv",
            inputs=[*INPUTS, kc.Port("zResidual", like="x", optional=True)],
            attrs=definition.FusedAttrs,
            examples=examples.fused_examples,
        ),
        _convolution(
            "ai.onnx.ConvTranspose",
            attrs=geometry.TransposeAttrs,
            shapes=geometry.transpose_shapes,
            examples=examples.transpose_examples,
            variants=variants.variants(float_convolution, variants.TRANSPOSED_FORMS),
            tunables=variants.TRANSPOSED_TUNABLES,
        ),
        CONV_INTEGER,
        QLINEAR_CONV,
        MICROSOFT_QLINEAR_CONV,
        DEFORM_CONV,
        COL2IM,
    ]
    return kc.Family(ops=ops, cases=[CASES / "convolution"])
