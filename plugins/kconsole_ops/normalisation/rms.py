"""Declares the two ops that divide a row by its root mean square. They round to float16 differently."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

import kconsole as kc
from kconsole._kit.rounding import MACHINE_EPSILON, blocked_sum_error
from kconsole._kit.rows.problem import RowProblem
from kconsole._kit.rows.teams import ROW_TUNABLES
from kconsole._kit.rows.variants import row_variants
from kconsole_ops.normalisation import common


@dataclass(frozen=True)
class SimplifiedAttrs(common.Attrs):
    keep_dims: int = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.keep_dims != 1:
            raise kc.Invalid("attrs.keep_dims", f"can only be 1, not {self.keep_dims}")


def reference(inputs: kc.Arrays, attrs: common.Attrs) -> kc.Arrays:
    x = inputs["x"]
    with np.errstate(all="ignore"):
        root = np.sqrt(common.row_mean(x * x, attrs) + attrs.epsilon)
        return {"y": x / root * inputs["scale"], "invStdVar": 1 / root}


def tolerance(call: kc.Call[Any], inputs: kc.Arrays, *, roundings: int) -> dict[str, kc.Tolerance]:
    """The root halves the error of the sum; the rest is the inverse root's own, and two products."""
    relative = (
        blocked_sum_error(common.row_length(call["x"].shape, call.attrs)).relative / 2 + 4 * MACHINE_EPSILON
    )
    y = kc.Tolerance(ulps=roundings) if call["y"].dtype == "float16" else kc.Tolerance(relative=relative)
    return {"y": y} | {name: kc.Tolerance(relative=relative) for name in call.outputs if name != "y"}


def _scale_then_round(problem: kc.Problem[Any]) -> RowProblem:
    return common.row_problem(problem, "rms.wgsl.jinja", centred=False, round_first=False)


def _round_then_scale(problem: kc.Problem[Any]) -> RowProblem:
    return common.row_problem(
        problem, "rms.wgsl.jinja", centred=False, round_first=problem["y"].dtype == "float16"
    )


SIMPLIFIED = kc.Op(
    name="ai.onnx.SimplifiedLayerNormalization",
    inputs=[kc.Port("x"), kc.Port("scale")],
    outputs=[kc.Port("y", like="scale"), kc.Port("invStdVar", ("float32",), optional=True)],
    attrs=SimplifiedAttrs,
    shapes=lambda inputs, attrs: common.shapes(inputs, attrs, "invStdVar"),
    reference=reference,
    variants=row_variants(_scale_then_round),
    tunables=ROW_TUNABLES,
    tolerance=partial(tolerance, roundings=1),
    draw=common.draw,
    examples=common.examples,
)

RMS = kc.Op(
    name="ai.onnx.RMSNormalization",
    inputs=[kc.Port("x"), kc.Port("scale")],
    outputs=[kc.Port("y", like="scale")],
    attrs=common.Attrs,
    shapes=common.shapes,
    reference=reference,
    variants=row_variants(_round_then_scale),
    tunables=ROW_TUNABLES,
    tolerance=partial(tolerance, roundings=2),
    draw=common.draw,
    examples=common.examples,
)
