"""Declares LayerNormalization. The other ops that subtract a mean reuse its reference and its tolerance."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

import kconsole as kc
from kconsole.kit import MACHINE_EPSILON
from kconsole_ops._shared.rows.problem import RowProblem, bound_as
from kconsole_ops._shared.rows.teams import ROW_TUNABLES
from kconsole_ops._shared.rows.variants import row_variants
from kconsole_ops._shared.tolerances import blocked_sum_error, farthest, finite
from kconsole_ops.normalisation import common


@dataclass(frozen=True)
class Rounding:
    """Says which intermediate values are rounded to float16."""

    normal: bool = False
    product: bool = False


ONCE = Rounding()


def onnx_rounding(dtype: str, half_stash: bool) -> Rounding:
    """ONNX casts the normalised value to the dtype of x, and then multiplies and adds in that dtype."""
    return Rounding(dtype == "float16" or half_stash, dtype == "float16")


def _scaled_and_shifted(normal: kc.Array, inputs: kc.Arrays, rounding: Rounding) -> kc.Array:
    scaled = (kc.round_to(normal, "float16") if rounding.normal else normal) * inputs["scale"]
    if rounding.product:
        scaled = kc.round_to(scaled, "float16")
    return np.asarray(scaled + inputs.get("b", 0.0))


def standardised(inputs: kc.Arrays, attrs: common.Attrs, rounding: Rounding = ONCE) -> kc.Arrays:
    with np.errstate(all="ignore"):
        mean = common.row_mean(inputs["x"], attrs)
        centred = inputs["x"] - mean
        deviation = np.sqrt(common.row_mean(centred * centred, attrs) + attrs.epsilon)
        y = _scaled_and_shifted(centred / deviation, inputs, rounding)
        return {"y": y, "mean": mean, "invStdDev": 1 / deviation}


def tolerances(inputs: kc.Arrays, attrs: common.Attrs, rounding: Rounding = ONCE) -> dict[str, kc.Tolerance]:
    """Errors follow the spread of a row and not its mean, until the spread is a few ULP of the mean."""
    error = blocked_sum_error(common.row_length(inputs["x"].shape, attrs)).relative + 4 * MACHINE_EPSILON
    with np.errstate(all="ignore"):
        mean = common.row_mean(inputs["x"], attrs)
        spread = np.sqrt(common.row_mean(np.square(inputs["x"] - mean), attrs))
        inverse = 1 / np.sqrt(spread * spread + attrs.epsilon)
        row_error = finite(error * (1 + np.square(2 * MACHINE_EPSILON * mean * inverse)))
        absolute = row_error * finite(np.abs(inputs["scale"]) + np.abs(inputs.get("b", 0.0)))
        if rounding.normal:
            normal = (inputs["x"] - mean) * inverse
            absolute = absolute + _other_roundings(
                normal, row_error + error * np.abs(normal), inputs, rounding
            )
        return {
            "y": kc.Tolerance(ulps=1, relative=error, absolute=absolute),
            "mean": kc.Tolerance(ulps=1, absolute=finite(error * spread)),
            "invStdDev": kc.Tolerance(absolute=finite(row_error * inverse)),
        }


def _other_roundings(normal: kc.Array, error: kc.Array, inputs: kc.Arrays, rounding: Rounding) -> kc.Array:
    """A normalised value near a midpoint may round to its other side, and no kernel fails for being exact."""
    others = [_scaled_and_shifted(normal + sign * error, inputs, rounding) for sign in (-1, 1)]
    others.append(normal * inputs["scale"] + inputs.get("b", 0.0))
    return farthest(_scaled_and_shifted(normal, inputs, rounding), others)


def _rounding(call: kc.Call[common.Attrs]) -> Rounding:
    return onnx_rounding(call["x"].dtype, call.attrs.half_stash)


def reference(inputs: kc.Arrays, attrs: common.Attrs, call: kc.Call[common.Attrs]) -> kc.Arrays:
    return standardised(inputs, attrs, _rounding(call))


def tolerance(call: kc.Call[common.Attrs], inputs: kc.Arrays) -> dict[str, kc.Tolerance]:
    by_port = tolerances(inputs, call.attrs, _rounding(call))
    return {name: by_port[name] for name in call.outputs}


def _row_problem(problem: kc.Problem[Any]) -> RowProblem:
    constants = {"biased": "b" in problem.inputs, "round_normal": _rounding(problem).normal}
    return common.row_problem(problem, "layer.wgsl.jinja", centred=True, **constants)


def rows(
    x: kc.Tensor, y: kc.Tensor, attrs: common.Attrs, *operands: kc.Tensor, **constants: bool
) -> RowProblem:
    """Return the work of an op that normalises x from `attrs.axis` on. The operands are a gain and a bias."""
    return RowProblem(
        template=common.FOLDER / "layer.wgsl.jinja",
        x=x,
        y=y,
        axes=range(len(x.shape))[attrs.axis :],
        pivoted=True,
        sums=2,
        operands=tuple(map(bound_as, ("scale", "b"), operands)),
        uniforms=common.uniforms(attrs.epsilon, common.row_length(x.shape, attrs)),
        constants={"biased": len(operands) == 2, "round_normal": False, **constants},
    )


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
    draw=partial(common.draw, means=(*common.NEAR_MEANS, 100.0)),
    examples=partial(common.examples, biased=True),
    batch_axes=common.batch_axes,
)
