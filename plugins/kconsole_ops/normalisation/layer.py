"""Declares LayerNormalization."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

import kconsole as kc
from kconsole._kit.rounding import MACHINE_EPSILON, blocked_sum_error
from kconsole._kit.rows.problem import RowProblem
from kconsole._kit.rows.teams import ROW_TUNABLES
from kconsole._kit.rows.variants import row_variants
from kconsole_ops.normalisation import common


def _rounds_normal(call: kc.Call[common.Attrs]) -> bool:
    return call["x"].dtype == "float16" or call.attrs.half_stash


def _scaled_and_shifted(normal: kc.Array, inputs: kc.Arrays, call: kc.Call[common.Attrs]) -> kc.Array:
    """ONNX casts the normalised value to the dtype of x, and then multiplies and adds in that dtype."""
    scaled = (kc.round_to(normal, "float16") if _rounds_normal(call) else normal) * inputs["scale"]
    if call["x"].dtype == "float16":
        scaled = kc.round_to(scaled, "float16")
    return np.asarray(scaled + inputs.get("b", 0.0))


def reference(inputs: kc.Arrays, attrs: common.Attrs, call: kc.Call[common.Attrs]) -> kc.Arrays:
    with np.errstate(all="ignore"):
        mean = common.row_mean(inputs["x"], attrs)
        centred = inputs["x"] - mean
        deviation = np.sqrt(common.row_mean(centred * centred, attrs) + attrs.epsilon)
        y = _scaled_and_shifted(centred / deviation, inputs, call)
        return {"y": y, "mean": mean, "invStdDev": 1 / deviation}


def tolerance(call: kc.Call[common.Attrs], inputs: kc.Arrays) -> dict[str, kc.Tolerance]:
    """Errors follow the spread of a row and not its mean, until the spread is a few ULP of the mean."""
    error = blocked_sum_error(common.row_length(call["x"].shape, call.attrs)).relative + 4 * MACHINE_EPSILON
    with np.errstate(all="ignore"):
        mean = common.row_mean(inputs["x"], call.attrs)
        spread = np.sqrt(common.row_mean(np.square(inputs["x"] - mean), call.attrs))
        inverse = 1 / np.sqrt(spread * spread + call.attrs.epsilon)
        row_error = common.finite(error * (1 + np.square(2 * MACHINE_EPSILON * mean * inverse)))
        absolute = row_error * common.finite(np.abs(inputs["scale"]) + np.abs(inputs.get("b", 0.0)))
        if _rounds_normal(call):
            normal = (inputs["x"] - mean) * inverse
            absolute = absolute + _other_roundings(normal, row_error + error * np.abs(normal), inputs, call)
        by_port = {
            "y": kc.Tolerance(ulps=1, relative=error, absolute=absolute),
            "mean": kc.Tolerance(ulps=1, absolute=common.finite(error * spread)),
            "invStdDev": kc.Tolerance(absolute=common.finite(row_error * inverse)),
        }
    return {name: by_port[name] for name in call.outputs}


def _other_roundings(
    normal: kc.Array, error: kc.Array, inputs: kc.Arrays, call: kc.Call[common.Attrs]
) -> kc.Array:
    """A normalised value near a midpoint may round to its other side, and no kernel fails for being exact."""
    others = [_scaled_and_shifted(normal + sign * error, inputs, call) for sign in (-1, 1)]
    others.append(normal * inputs["scale"] + inputs.get("b", 0.0))
    return common.farthest(_scaled_and_shifted(normal, inputs, call), others)


def _row_problem(problem: kc.Problem[Any]) -> RowProblem:
    constants = {"biased": "b" in problem.inputs, "round_normal": _rounds_normal(problem)}
    return common.row_problem(problem, "layer.wgsl.jinja", centred=True, **constants)


LAYER = kc.Op(
    name="ai.onnx.LayerNormalization",
    inputs=[kc.Port("x"), kc.Port("scale", like="x"), kc.Port("b", like="x", optional=True)],
    outputs=[
        kc.Port("y", like="x"),
        kc.Port("mean", ("float32",), optional=True),
        kc.Port("invStdDev", ("float32",), optional=True),
    ],
    attrs=common.Attrs,
    shapes=lambda inputs, attrs: common.shapes(inputs, attrs, "mean", "invStdDev"),
    reference=reference,
    variants=row_variants(_row_problem),
    tunables=ROW_TUNABLES,
    tolerance=tolerance,
    draw=partial(common.draw, means=(0.0, 0.5, -3.0, 100.0)),
    examples=partial(common.examples, biased=True),
    batch_axes=common.batch_axes,
)
