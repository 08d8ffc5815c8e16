"""Declares MeanVarianceNormalization, over any axes."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

import kconsole as kc
from kconsole.kit import MACHINE_EPSILON, checked_axis
from kconsole_ops._shared.rows.teams import ROW_TUNABLES
from kconsole_ops._shared.rows.variants import row_passes
from kconsole_ops._shared.tolerances import blocked_sum_error, finite
from kconsole_ops.normalisation import common, layer


@dataclass(frozen=True)
class Attrs:
    axes: tuple[int, ...] = (0, 2, 3)
    epsilon: float = 1e-9
    """It is added to the standard deviation, not to the variance."""

    def reduced(self, rank: int) -> tuple[int, ...]:
        """Return the axes in order, counted from 0. As in ReduceMean, none stands for all."""
        return tuple(sorted({checked_axis(axis, rank, "attrs.axes") for axis in self.axes}) or range(rank))


def shapes(inputs: Mapping[str, kc.Tensor], attrs: Attrs) -> dict[str, kc.Shape]:
    attrs.reduced(len(inputs["x"].shape))
    return {"y": inputs["x"].shape}


@np.errstate(all="ignore")
def _moments(x: kc.Array, attrs: Attrs) -> tuple[int, kc.Array, kc.Array]:
    axes = attrs.reduced(x.ndim)
    count = math.prod(x.shape[axis] for axis in axes)
    mean = x.sum(axes, keepdims=True) / count
    return count, mean, np.sqrt(np.square(x - mean).sum(axes, keepdims=True) / count) + attrs.epsilon


def reference(inputs: kc.Arrays, attrs: Attrs) -> kc.Arrays:
    _, mean, deviation = _moments(inputs["x"], attrs)
    return {"y": (inputs["x"] - mean) / deviation}


def tolerance(call: kc.Call[Attrs], inputs: kc.Arrays) -> dict[str, kc.Tolerance]:
    """It is that of LayerNormalization, with a root and a division for the inverse root."""
    count, mean, deviation = _moments(inputs["x"], call.attrs)
    error = blocked_sum_error(count).relative + 8 * MACHINE_EPSILON
    absolute = finite(error * (1 + np.square(2 * MACHINE_EPSILON * mean / deviation)))
    return {"y": kc.Tolerance(ulps=1, relative=error, absolute=absolute)}


def draw(call: kc.Call[Attrs], rng: np.random.Generator) -> kc.Arrays:
    shape = call["x"].shape
    each_row = tuple(1 if axis in call.attrs.reduced(len(shape)) else n for axis, n in enumerate(shape))
    return {"x": common.draw_rows(shape, each_row, rng, common.NEAR_MEANS)}


def examples(size: int) -> Iterator[kc.Example]:
    yield kc.Example({"x": (2, 3, size, 2)})
    yield kc.Example({"x": (size, 4, 6)}, {"axes": (1, -1)})
    yield kc.Example({"x": (5, size)}, {"axes": (0,)})


def rows(problem: kc.Problem[Attrs]) -> kc.Answer:
    """Runs the row kernels. Axes that are not the last are transposed there, and back."""
    x, y = problem["x"], problem["y"]
    reduced = problem.attrs.reduced(len(x.shape))
    order = [*(axis for axis in range(len(x.shape)) if axis not in reduced), *reduced]
    length = math.prod(x.shape[axis] for axis in reduced)

    def normalise(source: kc.Tensor, result: kc.Tensor) -> list[kc.Pass]:
        source, result = (t.view(shape=(x.size // length, length)) for t in (source, result))
        return row_passes(
            problem, layer.rows(source, result, common.Attrs(1, problem.attrs.epsilon), deviation_floor=True)
        )

    if (moved := [axis for axis in order if x.shape[axis] > 1]) == sorted(moved):
        return normalise(x, y)
    before, after = (
        kc.Tensor(name, x.dtype, tuple(x.shape[a] for a in order)) for name in ("before", "after")
    )
    return [
        *problem.select("Transpose", {"x": x}, {"y": before}, attrs={"perm": order}),
        *normalise(before, after),
        *problem.select("Transpose", {"x": after}, {"y": y}, attrs={"perm": np.argsort(order).tolist()}),
    ]


MEAN_VARIANCE = kc.Op(
    name="ai.onnx.MeanVarianceNormalization",
    inputs=[kc.Port("x")],
    outputs=[kc.Port("y", like="x")],
    attrs=Attrs,
    shapes=shapes,
    reference=reference,
    variants=[rows],
    tunables=ROW_TUNABLES,
    tolerance=tolerance,
    draw=draw,
    examples=examples,
    batch_axes=lambda call: sorted(
        {*range(len(call["x"].shape))} - {*call.attrs.reduced(len(call["x"].shape))}
    ),
)
