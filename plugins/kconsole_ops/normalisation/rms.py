"""Declares the two ops that divide a row by its root mean square. They round to float16 differently."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

import kconsole as kc
from kconsole.kit import MACHINE_EPSILON
from kconsole_ops._shared.rows.problem import RowProblem, bound_as
from kconsole_ops._shared.rows.teams import ROW_TUNABLES
from kconsole_ops._shared.rows.variants import row_variants, sequential_variant
from kconsole_ops._shared.tolerances import blocked_sum_error, farthest, finite
from kconsole_ops.normalisation import common

HALF_EPSILON = 2.0**-10
HALF_SMALLEST = 2.0**-24


@dataclass(frozen=True)
class SimplifiedAttrs(common.Attrs):
    keep_dims: int = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.keep_dims != 1:
            raise kc.Invalid("attrs.keep_dims", f"can only be 1, not {self.keep_dims}")


def _half(values: kc.Array | float) -> kc.Array:
    return kc.round_to(values, "float16")


def _stashed_in_half(inputs: kc.Arrays, attrs: common.Attrs, error: float = 0.0) -> kc.Arrays:
    """Round each step of ONNX's function body, and each addition of its mean, which is off by `error`."""
    x = _half(inputs["x"])
    outer, length = x.shape[: attrs.axis], common.row_length(x.shape, attrs)
    squares = (x * x).astype(np.float16).reshape(*outer, length)
    total = np.cumsum(squares, -1, np.float16)[..., -1:].sum(-1, np.float64)
    mean = _half(total.reshape(outer + (1,) * (x.ndim - len(outer))) / length * (1 + error))
    root = _half(np.sqrt(_half(mean + _half(attrs.epsilon))))
    return {"y": _half(x / root) * inputs["scale"], "invStdVar": _half(1 / root)}


def reference(inputs: kc.Arrays, attrs: common.Attrs) -> kc.Arrays:
    x = inputs["x"]
    with np.errstate(all="ignore"):
        if attrs.half_stash:
            return _stashed_in_half(inputs, attrs)
        root = np.sqrt(common.row_mean(x * x, attrs) + attrs.epsilon)
        return {"y": x / root * inputs["scale"], "invStdVar": 1 / root}


def relative_error(length: int) -> float:
    """The root halves the error of the sum; the rest is the inverse root's own, and two products."""
    return blocked_sum_error(length).relative / 2 + 4 * MACHINE_EPSILON


def rows(x: kc.Tensor, y: kc.Tensor, scale: kc.Tensor, epsilon: float) -> RowProblem:
    """Return the work of an op that normalises the last axis of x, and rounds once."""
    return RowProblem(
        template=common.FOLDER / "rms.wgsl.jinja",
        x=x,
        y=y,
        axes=range(len(x.shape))[-1:],
        pivoted=False,
        operands=(bound_as("scale", scale),),
        uniforms=common.uniforms(epsilon, x.shape[-1]),
        constants={"round_first": False},
    )


def tolerance(call: kc.Call[Any], inputs: kc.Arrays, *, roundings: int) -> dict[str, kc.Tolerance]:
    if call.attrs.half_stash:
        return _tolerance_in_half(call, inputs)
    relative = relative_error(common.row_length(call["x"].shape, call.attrs))
    y = kc.Tolerance(ulps=roundings) if call["y"].dtype == "float16" else kc.Tolerance(relative=relative)
    return {"y": y} | {name: kc.Tolerance(relative=relative) for name in call.outputs if name != "y"}


def _tolerance_in_half(call: kc.Call[Any], inputs: kc.Arrays) -> dict[str, kc.Tolerance]:
    """The mean may round to the other side of a midpoint, and the root and the quotient by a step each."""
    with np.errstate(all="ignore"):
        want, *others = (_stashed_in_half(inputs, call.attrs, n * MACHINE_EPSILON) for n in (0, -2, 2))
        errors = {name: farthest(want[name], (o[name] for o in others)) for name in call.outputs}
    errors["y"] = errors["y"] + HALF_SMALLEST * finite(np.abs(inputs["scale"]))
    return {name: kc.Tolerance(ulps=1, relative=2 * HALF_EPSILON, absolute=errors[name]) for name in errors}


def _row_problem(problem: kc.Problem[Any], *, round_first: bool) -> RowProblem:
    work = common.row_problem(problem, "rms.wgsl.jinja", centred=False, round_first=round_first)
    return replace(work, sequential=problem.attrs.half_stash)


def _scale_then_round(problem: kc.Problem[Any]) -> RowProblem:
    return _row_problem(problem, round_first=False)


def _round_then_scale(problem: kc.Problem[Any]) -> RowProblem:
    return _row_problem(problem, round_first=problem["y"].dtype == "float16")


SIMPLIFIED = kc.Op(
    name="ai.onnx.SimplifiedLayerNormalization",
    inputs=[kc.Port("x"), kc.Port("scale")],
    outputs=[kc.Port("y", like="scale"), kc.Port("invStdVar", ("float32",), optional=True)],
    attrs=SimplifiedAttrs,
    shapes=lambda inputs, attrs: common.shapes(inputs, attrs, "invStdVar"),
    reference=reference,
    variants=(*row_variants(_scale_then_round), sequential_variant(_scale_then_round)),
    tunables=ROW_TUNABLES,
    tolerance=partial(tolerance, roundings=1),
    draw=common.draw,
    examples=common.examples,
    batch_axes=common.batch_axes,
)

RMS = kc.Op(
    name="ai.onnx.RMSNormalization",
    inputs=[kc.Port("x"), kc.Port("scale")],
    outputs=[kc.Port("y", like="scale")],
    attrs=common.Attrs,
    shapes=common.shapes,
    reference=reference,
    variants=(*row_variants(_round_then_scale), sequential_variant(_round_then_scale)),
    tunables=ROW_TUNABLES,
    tolerance=partial(tolerance, roundings=2),
    draw=common.draw,
    examples=common.examples,
    batch_axes=common.batch_axes,
)
