"""Declares CumProd and CumSum."""

from __future__ import annotations

import kconsole as kc
from kconsole.kit import other_axes
from kconsole_cases import CASES
from kconsole_ops.scan import accuracy, definition
from kconsole_ops.scan.tunables import TUNABLES
from kconsole_ops.scan.variants import variants

DTYPES = (*kc.FLOATS, "int32", "uint32")

# A zero among the factors would hide the rest of its row, so the probe scatters none.
SCANS = (
    ("CumProd", definition.PRODUCT, accuracy.product_tolerance, accuracy.draw_factors, (1.0, -1.0)),
    ("CumSum", definition.SUM, accuracy.sum_tolerance, accuracy.draw_terms, (0.0, -0.0, 1.0, -1.0)),
)


@kc.hookimpl
def kconsole_family() -> kc.Family:
    """Register the scans and their cases."""
    ops = [
        kc.Op(
            name=f"ai.onnx.{name}",
            inputs=[kc.Port("x", DTYPES, specials=specials)],
            outputs=[kc.Port("y", like="x")],
            attrs=definition.Attrs,
            shapes=definition.shapes,
            reference=arithmetic.reference,
            variants=variants(arithmetic),
            tunables=TUNABLES,
            tolerance=tolerance,
            draw=draw,
            examples=accuracy.examples,
            batch_axes=other_axes,
        )
        for name, arithmetic, tolerance, draw, specials in SCANS
    ]
    return kc.Family(ops=ops, cases=[CASES / "scan"])
