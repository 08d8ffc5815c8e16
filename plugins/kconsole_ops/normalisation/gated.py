"""Declares GatedRMSNorm."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

import kconsole as kc
from kconsole.kit import MACHINE_EPSILON, SMALLEST_NORMAL, require_shape, shape_of_rank
from kconsole_ops._shared.activations import Activation
from kconsole_ops._shared.rows.problem import RowProblem, bound_as
from kconsole_ops._shared.rows.teams import ROW_TUNABLES
from kconsole_ops._shared.rows.variants import row_variants
from kconsole_ops._shared.tolerances import finite
from kconsole_ops.normalisation import common, rms


@dataclass(frozen=True)
class Attrs:
    epsilon: float = 1e-5
    activation: Literal["silu", "swish", "sigmoid"] = "silu"

    @property
    def function(self) -> Activation:
        return Activation("Sigmoid" if self.activation == "sigmoid" else "Swish")


def shapes(inputs: Mapping[str, kc.Tensor], attrs: Attrs) -> dict[str, kc.Shape]:
    x, (length,) = shape_of_rank(inputs, "xT", 1), shape_of_rank(inputs, "scaleT", 1, 1)
    if x[-1] % length if length else x[-1]:
        raise kc.Invalid("inputs.scaleT.shape", f"{length} does not divide the last extent of xT, {x[-1]}")
    require_shape(inputs, "gateT", x)
    return {"yT": x}


def _rows(x: kc.Shape, length: int) -> kc.Shape:
    return *x[:-1], x[-1] // max(length, 1), length


def _normalised(inputs: kc.Arrays, attrs: Attrs) -> kc.Array:
    x, scale = inputs["xT"], inputs["scaleT"]
    by_row = {"x": x.reshape(_rows(x.shape, scale.size)), "scale": scale}
    return rms.reference(by_row, common.Attrs(epsilon=attrs.epsilon))["y"].reshape(x.shape)


def tolerance(call: kc.Call[Attrs], inputs: kc.Arrays) -> dict[str, kc.Tolerance]:
    of_gate = (call.attrs.function.error(inputs["gateT"]) + SMALLEST_NORMAL) * _normalised(inputs, call.attrs)
    relative = rms.relative_error(call["scaleT"].size) + MACHINE_EPSILON
    return {"yT": kc.Tolerance(ulps=1, relative=relative, absolute=finite(np.abs(of_gate)))}


def draw(call: kc.Call[Attrs], rng: np.random.Generator) -> kc.Arrays:
    shape = call["xT"].shape
    rows = _rows(shape, call["scaleT"].size)
    return {
        "xT": common.draw_rows(rows, (*rows[:-1], 1), rng, (0.0, 0.5)).reshape(shape),
        "scaleT": common.draw_gains(call["scaleT"].shape, rng),
        "gateT": 2 * rng.standard_normal(shape),
    }


def examples(size: int) -> Iterator[kc.Example]:
    for x, length, attrs in (((1, 3 * size), size, {}), ((size, 2, 24), 12, {"activation": "sigmoid"})):
        yield kc.Example({"xT": x, "scaleT": (length,), "gateT": x}, attrs)


def _row_problem(problem: kc.Problem[Attrs]) -> RowProblem:
    shape = _rows(problem["xT"].shape, problem["scaleT"].size)
    x, y = (problem[name].view(shape=shape) for name in ("xT", "yT"))
    work = rms.rows(x, y, problem["scaleT"], problem.attrs.epsilon)
    return replace(
        work,
        operands=(*work.operands, bound_as("gate", problem["gateT"], shape)),
        alongside=frozenset({"gate"}),
        constants={**work.constants, "gated": problem.attrs.function.kind},
    )


GATED = kc.Op(
    name="com.microsoft.GatedRMSNorm",
    inputs=[kc.Port("xT"), kc.Port("scaleT", like="xT"), kc.Port("gateT", like="xT")],
    outputs=[kc.Port("yT", like="xT")],
    attrs=Attrs,
    shapes=shapes,
    reference=lambda inputs, attrs: {"yT": _normalised(inputs, attrs) * attrs.function(inputs["gateT"])},
    variants=row_variants(_row_problem),
    tunables=ROW_TUNABLES,
    tolerance=tolerance,
    draw=draw,
    examples=examples,
    batch_axes=lambda call: range(len(call["xT"].shape) - 1),
)
