"""Declares BiasSoftmax, whose rows are the dimensions from `axis` on."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

import kconsole as kc
from kconsole.kit import checked_axis, shape_of_rank
from kconsole_ops._shared.rows.problem import RowProblem, bound_as
from kconsole_ops._shared.rows.teams import ROW_TUNABLES
from kconsole_ops._shared.rows.variants import row_variants
from kconsole_ops.softmax import plain
from kconsole_wgsl import SHADERS


@dataclass(frozen=True)
class Attrs:
    is_inner_broadcast: bool
    """If so, each row of the bias serves consecutive rows of the data. Else the whole bias repeats."""
    axis: int = 1

    def layout(self, data: kc.Shape, bias: kc.Shape) -> tuple[kc.Shape, kc.Shape]:
        """Return both shapes in rank 3, where the bias broadcasts and a row is the last axis."""
        axis = checked_axis(self.axis, len(data))
        rows, length, size = math.prod(data[:axis]), math.prod(data[axis:]), math.prod(bias)
        own = size // length if length else 1
        if own * length != size or (rows % own if own else rows):
            raise kc.Invalid(
                "inputs.bias.shape", f"{list(bias)} must hold rows of {length}, a number that divides {rows}"
            )
        repeats = rows // max(own, 1)
        if self.is_inner_broadcast:
            return (own, repeats, length), (own, 1, length)
        return (repeats, own, length), (1, own, length)


def shapes(inputs: Mapping[str, kc.Tensor], attrs: Attrs) -> dict[str, kc.Shape]:
    attrs.layout(shape_of_rank(inputs, "data", 1), inputs["bias"].shape)
    return {"output": inputs["data"].shape}


@np.errstate(all="ignore")
def _logits(inputs: kc.Arrays, attrs: Attrs) -> kc.Array:
    data, bias = attrs.layout(inputs["data"].shape, inputs["bias"].shape)
    return kc.round_to(inputs["data"].reshape(data) + inputs["bias"].reshape(bias), "float32")


def reference(inputs: kc.Arrays, attrs: Attrs) -> kc.Arrays:
    x = _logits(inputs, attrs)
    masked = np.all(x == -math.inf, axis=-1, keepdims=True)
    y = np.where(masked, 0.0, plain.softmax({"x": x}, plain.Attrs())["y"])
    return {"output": y.reshape(inputs["data"].shape)}


def tolerance(call: kc.Call[Attrs], inputs: kc.Arrays) -> dict[str, kc.Tolerance]:
    x = _logits(inputs, call.attrs)
    allowed = plain.probability_tolerance(x, -1, call["data"].dtype)
    absolute = np.broadcast_to(allowed.absolute, x.shape).reshape(call["data"].shape)
    return {"output": replace(allowed, absolute=absolute)}


def draw(call: kc.Call[Attrs], rng: np.random.Generator) -> kc.Arrays:
    """Each row has its own offset, and an eighth of the bias is a mask."""
    data, _ = call.attrs.layout(call["data"].shape, call["bias"].shape)
    x = 2 * rng.standard_normal(data) + rng.uniform(-120, 120, (*data[:2], 1))
    bias = np.where(rng.random(call["bias"].shape) < 0.125, -10000.0, rng.standard_normal(call["bias"].shape))
    return {"data": x.reshape(call["data"].shape), "bias": bias}


def examples(size: int) -> Iterator[kc.Example]:
    yield kc.Example({"data": (2, 3, size), "bias": (2, 1, size)}, {"axis": 2, "is_inner_broadcast": 1})
    yield kc.Example({"data": (size, 3, 2, 4), "bias": (3, 2, 4)}, {"axis": -2, "is_inner_broadcast": 0})


def _row_problem(problem: kc.Problem[Attrs]) -> RowProblem:
    data, bias = problem.attrs.layout(problem["data"].shape, problem["bias"].shape)
    return RowProblem(
        template=SHADERS / "softmax" / "softmax.wgsl.jinja",
        x=problem["data"].view(shape=data),
        y=problem["output"].view(shape=data),
        axes=range(2, 3),
        pivoted=True,
        addends=(bound_as("bias", problem["bias"], bias),),
        alongside=frozenset(["bias"] if bias == data else []),
        uniforms={"zero": 0},
        constants={"masked_rows_are_zero": True},
    )


BIAS_SOFTMAX = kc.Op(
    name="com.microsoft.BiasSoftmax",
    inputs=[kc.Port("data"), kc.Port("bias", like="data", specials=(0.0, -math.inf, -10000.0))],
    outputs=[kc.Port("output", like="data")],
    attrs=Attrs,
    shapes=shapes,
    reference=reference,
    variants=row_variants(_row_problem, addends=True),
    tunables=ROW_TUNABLES,
    tolerance=tolerance,
    draw=draw,
    examples=examples,
)
