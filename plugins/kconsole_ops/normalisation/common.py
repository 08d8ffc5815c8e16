"""Holds what the normalisations share: attributes, shapes, inputs to draw and examples."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

import kconsole as kc
from kconsole.kit import View, checked_axis, require_broadcast_to
from kconsole_ops._shared.rows.problem import RowProblem
from kconsole_ops._shared.stash import stash_dtype
from kconsole_ops._shared.vector_map import VectorMap, map_passes
from kconsole_wgsl import SHADERS

if TYPE_CHECKING:
    from numpy.random import Generator

FOLDER = SHADERS / "normalisation"
NEAR_MEANS = (0.0, 0.5, -3.0)
"""The ops that subtract a mean draw rows about these, in units of their spread."""


@dataclass(frozen=True)
class Attrs:
    axis: int = -1
    epsilon: float = 1e-5
    stash_type: int = 1

    def __post_init__(self) -> None:
        stash_dtype(self.stash_type)

    @property
    def half_stash(self) -> bool:
        return stash_dtype(self.stash_type) == "float16"


def shapes(inputs: Mapping[str, kc.Tensor], attrs: Attrs, *statistics: str) -> dict[str, kc.Shape]:
    """y is like x, and a statistic has 1 in the place of each dimension of a row."""
    x = inputs["x"].shape
    axis = checked_axis(attrs.axis, len(x))
    for name, operand in inputs.items():
        require_broadcast_to(name, operand.shape, x)
    return {"y": x} | dict.fromkeys(statistics, x[:axis] + (1,) * (len(x) - axis))


def batch_axes(call: kc.Call[Any]) -> range:
    return range(len(call["x"].shape))[: call.attrs.axis]


def row_length(shape: kc.Shape, attrs: Attrs) -> int:
    return math.prod(shape[attrs.axis :])


def row_mean(values: kc.Array, attrs: Attrs) -> kc.Array:
    """Return the mean over the dimensions from `axis` on, which stay as 1. That of nothing is NaN."""
    axes = tuple(range(attrs.axis % values.ndim, values.ndim))
    total = values.sum(axis=axes, keepdims=True, dtype=np.float64)
    return np.asarray(total / row_length(values.shape, attrs))


def uniforms(epsilon: float, length: int) -> dict[str, Any]:
    return {"epsilon": float(epsilon), "share": 1 / length if length else math.nan, "zero": 0}


def row_problem(problem: kc.Problem[Any], template: str, *, centred: bool, **constants: bool) -> RowProblem:
    x = problem["x"]
    length = row_length(x.shape, problem.attrs)
    return RowProblem(
        template=FOLDER / template,
        x=x,
        y=problem["y"],
        axes=range(checked_axis(problem.attrs.axis, len(x.shape)), len(x.shape)),
        pivoted=centred,
        sums=2 if centred else 1,
        operands=tuple(problem[name] for name in ("scale", "b") if name in problem.inputs),
        statistics=tuple(tensor for name, tensor in problem.outputs.items() if name != "y"),
        uniforms=uniforms(problem.attrs.epsilon, length),
        constants=constants,
    )


def draw_rows(shape: kc.Shape, each_row: kc.Shape, rng: Generator, means: tuple[float, ...]) -> kc.Array:
    """Each row has a spread and a mean of its own, so that another row's statistics would be wrong for it."""
    x = rng.standard_normal(shape, dtype=np.float32)
    x += rng.choice(means, each_row)
    x *= 2.0 ** rng.uniform(-3, 3, each_row)
    return x


def draw_gains(shape: kc.Shape, rng: Generator) -> kc.Array:
    return np.asarray(rng.uniform(0.5, 1.5, shape) * rng.choice((-1, 1), shape))


def draw(call: kc.Call[Any], rng: Generator, means: tuple[float, ...] = (0.0, 0.5)) -> kc.Arrays:
    x = draw_rows(call["x"].shape, shapes(call.inputs, call.attrs, "row")["row"], rng, means)
    return {"x": x, "scale": draw_gains(call["scale"].shape, rng)}


def examples(size: int, *, biased: bool = False) -> Iterator[kc.Example]:
    """Use `size` as the length of a row and as the count of rows, under each kind of broadcast."""
    short = min(size, 4099)  # A float16 sum in order has stopped growing by then.
    table: list[tuple[kc.Shape, kc.Shape, kc.Shape | None, dict[str, Any]]] = [
        ((3, size), (size,), (size,), {}),
        ((size, 24), (24,), None, {"epsilon": 0.25}),
        ((size,), (), (size,), {"axis": 0}),
        ((2, 3, size), (3, 1), (2, 1, size), {"axis": -2}),
        ((size, 2, 5), (size, 1, 5), (1,), {"axis": 2}),
        ((2, short), (short,), (short,), {"stash_type": 10}),
    ]
    for x, scale, b, attrs in table:
        yield kc.Example({"x": x, "scale": scale} | ({"b": b} if biased and b is not None else {}), attrs)


def float32_sum(inputs: kc.Arrays, first: str, *others: str) -> kc.Array:
    """Add those of the inputs that are present, in order, and round each sum to float32."""
    total = inputs[first]
    with np.errstate(all="ignore"):
        for name in (name for name in others if name in inputs):
            total = kc.round_to(total + inputs[name], "float32")
    return total


def sum_passes(
    problem: kc.Problem[Any],
    x: kc.Tensor,
    extents: kc.Shape,
    views: Mapping[str, View],
    outputs: Mapping[str, kc.Tensor],
) -> list[kc.Pass]:
    """Return the passes that write x + skip + bias to each of the outputs. The views are the last two."""
    dense = {"skip": views["skip"].tensor} if views["skip"].tensor.size == x.size else {}
    work = VectorMap(
        template=FOLDER / "sum.wgsl.jinja",
        inputs={"x": x, **dense},
        outputs=outputs,
        extents=extents,
        views={name: view for name, view in views.items() if name not in dense},
    )
    return map_passes(problem, work)
