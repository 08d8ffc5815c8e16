"""Declares Cast, CastLike and BitCast."""

from __future__ import annotations

import kconsole as kc
from kconsole.kit import every_axis
from kconsole_cases import CASES
from kconsole_ops._shared.copy.passes import COPY_TUNABLES
from kconsole_ops.cast import definition
from kconsole_ops.cast.definition import DTYPES, SPECIALS
from kconsole_ops.cast.variants import bits, packed, vector


@kc.hookimpl
def kconsole_family() -> kc.Family:
    source = kc.Port("x", DTYPES, specials=SPECIALS)
    cast = kc.Op(
        name="ai.onnx.Cast",
        inputs=[source],
        outputs=[kc.Port("y", DTYPES)],
        attrs=definition.Cast,
        dtypes=lambda inputs, attrs: {"y": attrs.dtype},
        reference=definition.reference,
        moves_data=True,
        draw=definition.draw,
        examples=definition.cast_examples,
        batch_axes=every_axis,
        variants=[packed, vector],
        tunables=COPY_TUNABLES,
    )
    cast_like = kc.Op(
        name="ai.onnx.CastLike",
        inputs=[source, kc.Port("target", DTYPES, specials=())],
        outputs=[kc.Port("y", like="target")],
        attrs=definition.CastLike,
        shapes=lambda inputs, attrs: {"y": inputs["x"].shape},
        reference=definition.reference,
        moves_data=True,
        draw=definition.draw,
        examples=lambda size: [kc.Example({"x": (size,), "target": (1,)})],
        batch_axes=lambda call: [{"x": axis, "y": axis} for axis in every_axis(call)],
        bytes=lambda call: call["x"].nbytes + call["y"].nbytes,
        variants=[packed, vector],
        tunables=COPY_TUNABLES,
    )
    bit_cast = kc.Op(
        name="ai.onnx.BitCast",
        inputs=[kc.Port("input", DTYPES, specials=SPECIALS)],
        outputs=[kc.Port("output", DTYPES)],
        attrs=definition.BitCast,
        dtypes=definition.bit_cast_dtypes,
        reference=definition.bit_cast_reference,
        moves_data=True,
        draw=definition.draw,
        examples=definition.bit_cast_examples,
        batch_axes=every_axis,
        variants=[bits],
        tunables=COPY_TUNABLES,
    )
    return kc.Family(ops=[cast, cast_like, bit_cast], cases=[CASES / "cast"])
