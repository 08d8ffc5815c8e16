"""Declares the Reduce ops, ArgMax and ArgMin."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

import kconsole as kc
from kconsole_cases import CASES
from kconsole_ops.reduction import axes, reducers, references, samples, tolerances
from kconsole_ops.reduction.reducers import extreme, fold
from kconsole_ops.reduction.teams import TUNABLES
from kconsole_ops.reduction.variants import variants

WORDS = (*kc.FLOATS, "int32", "uint32")
ORDERED = (*WORDS, "int8", "uint8", "bool")


def _reduce(
    name: str,
    dtypes: Sequence[str],
    reference: references.Reduce,
    reducer: reducers.Choose,
    rows: samples.DrawRows,
    bound: references.Reduce | None = None,
    ulps: float = 1,
    specials: Sequence[float] = (0.0, -0.0, 1.0, -1.0),
) -> kc.Op:
    return kc.Op(
        name=f"ai.onnx.Reduce{name}",
        inputs=[kc.Port("x", dtypes, specials=specials)],
        outputs=[kc.Port("y", like="x")],
        attrs=axes.ReduceAttrs,
        shapes=axes.shapes,
        batch_axes=axes.batch_axes,
        reference=references.of_values(reference),
        variants=variants(reducer),
        tunables=TUNABLES,
        tolerance=tolerances.within(bound, ulps),
        draw=samples.drawing(rows),
        examples=samples.reduce_examples,
    )


def _arg(name: str, find: Callable[..., kc.Array], sign: int) -> kc.Op:
    return kc.Op(
        name=f"ai.onnx.Arg{name}",
        inputs=[kc.Port("x", (*kc.FLOATS, *kc.INTEGERS), specials=(0.0, -0.0, np.inf, -np.inf, np.nan))],
        outputs=[kc.Port("y", ("uint32",))],
        attrs=axes.ArgAttrs,
        shapes=axes.shapes,
        batch_axes=axes.batch_axes,
        reference=references.of_positions(find),
        variants=variants(reducers.position(smallest=sign < 0)),
        tunables=TUNABLES,
        draw=samples.drawing(samples.contenders(sign)),
        examples=samples.arg_examples,
    )


@kc.hookimpl
def kconsole_family() -> kc.Family:
    """Register the reductions and their cases."""
    r, s, t = references, samples, tolerances
    ops = [
        _reduce("Sum", WORDS, r.total, fold(), s.terms, t.total),
        _reduce("Mean", WORDS, r.mean, reducers.mean, s.terms, t.mean, 4),
        _reduce("Max", ORDERED, r.largest, extreme(smallest=False), s.contenders(1), specials=(0.0, -np.inf)),
        _reduce("Min", ORDERED, r.smallest, extreme(smallest=True), s.contenders(-1), specials=(0.0, np.inf)),
        _reduce("Prod", WORDS, r.product, reducers.product, s.factors, t.product, specials=(1.0, -1.0)),
        _reduce("L1", WORDS, r.l1, fold("abs(value)"), s.terms, t.l1),
        _reduce("L2", WORDS, r.l2, reducers.norm, s.components, t.l2, 5),
        _reduce("SumSquare", WORDS, r.sum_square, fold("value * value"), s.terms, t.sum_square),
        _reduce("LogSum", kc.FLOATS, r.log_sum, reducers.log_sum, s.positive_terms, t.log_sum, 4, (0.0, 1.0)),
        _reduce(
            "LogSumExp",
            (*kc.FLOATS, "int32"),
            r.log_sum_exp,
            reducers.log_sum_exp,
            s.logits,
            t.log_sum_exp,
            1,
            (0.0, -np.inf),
        ),
        _arg("Max", np.argmax, 1),
        _arg("Min", np.argmin, -1),
    ]
    return kc.Family(ops=ops, cases=[CASES / "reduction"])
