"""Declares the mixtures of experts: MoE, and QMoE with its quantised weights."""

from __future__ import annotations

from typing import Any

import kconsole as kc
from kconsole_cases import CASES
from kconsole_ops._shared.product.weight_dots import WEIGHT_TUNABLES
from kconsole_ops.experts import calls, definition, reference
from kconsole_ops.experts.variants import by_expert, by_token

GROUP_ROWS = kc.Tunable(
    "GROUP_ROWS",
    0,
    (0, 4, 8, 16, 32, 64, 128),
    doc="Tokens that `by_expert` takes to an expert at once. At 0 the variant chooses.",
)


def _op(name: str, inputs: list[kc.Port], attrs: type, examples: Any) -> kc.Op:
    return kc.Op(
        name=f"com.microsoft.{name}",
        inputs=[kc.Port("inputT", ("float32",)), kc.Port("routerT", like="inputT"), *inputs],
        outputs=[kc.Port("outputT", like="inputT")],
        attrs=attrs,
        shapes=definition.shapes,
        reference=reference.reference,
        tolerance=reference.tolerance,
        draw=calls.draw,
        examples=examples,
        bytes=definition.moved_bytes,
        flops=definition.flops,
        signature="inputT",
        variants=(by_token, by_expert),
        tunables=(*WEIGHT_TUNABLES, GROUP_ROWS),
    )


@kc.hookimpl
def kconsole_family() -> kc.Family:
    floats = [
        kc.Port(f"fc{layer}{part}T", like="inputT", optional=layer == 3 or bool(part))
        for layer in (1, 2, 3)
        for part in ("", "Bias")
    ]
    quantised = [
        port
        for n in (1, 2)
        for port in (kc.Port(f"fc{n}T", ("uint8",)), kc.Port(f"fc{n}ScalesT", like="inputT"))
    ]
    ops = (
        _op("MoE", floats, definition.Attrs, calls.moe_examples),
        _op("QMoE", quantised, definition.QuantisedAttrs, calls.qmoe_examples),
    )
    return kc.Family(ops=ops, cases=(CASES / "experts",))
