"""Declares Softmax and LogSoftmax, along any axis."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

import kconsole as kc
from kconsole.kit import MACHINE_EPSILON, SMALLEST_NORMAL, checked_axis, other_axes
from kconsole_ops._shared.rows.problem import RowProblem
from kconsole_ops._shared.rows.teams import ROW_TUNABLES
from kconsole_ops._shared.rows.variants import row_variants
from kconsole_ops._shared.tolerances import blocked_sum_error
from kconsole_wgsl import SHADERS

if TYPE_CHECKING:
    from numpy.random import Generator

EXP_ULPS = 3.0
EXP_ULPS_PER_UNIT = 2.5
"""WGSL allows `exp(d)` 3 + 2|d| ULP, and the rounding of `d` adds |d| / 2."""
LOG_ULPS = 4.0


@dataclass(frozen=True)
class Attrs:
    axis: int = -1


def shapes(inputs: Mapping[str, kc.Tensor], attrs: Attrs) -> dict[str, kc.Shape]:
    checked_axis(attrs.axis, len(inputs["x"].shape))
    return {"y": inputs["x"].shape}


def _below_maximum(x: kc.Array, axis: int) -> kc.Array:
    return np.asarray(x - x.max(axis=axis, keepdims=True, initial=-math.inf))


def softmax(inputs: kc.Arrays, attrs: Attrs) -> kc.Arrays:
    with np.errstate(all="ignore"):
        powers = np.exp(_below_maximum(inputs["x"], attrs.axis))
        return {"y": powers / powers.sum(axis=attrs.axis, keepdims=True)}


def log_softmax(inputs: kc.Arrays, attrs: Attrs) -> kc.Arrays:
    with np.errstate(all="ignore"):
        below = _below_maximum(inputs["x"], attrs.axis)
        # The maximum's own power is 1, which would swallow the powers of elements far below it.
        maxima = (below == 0).sum(axis=attrs.axis, keepdims=True)
        others = np.exp(below).sum(axis=attrs.axis, keepdims=True, where=below != 0)
        return {"y": below - np.log1p(maxima - 1 + others)}


def _exp_error(x: kc.Array, axis: int) -> kc.Array:
    """Return the error of each power that grows with its exponent, as a share of the row's sum."""
    with np.errstate(all="ignore"):
        below = _below_maximum(x, axis)
        error = np.exp(below)
        error *= -EXP_ULPS_PER_UNIT * MACHINE_EPSILON / error.sum(axis=axis, keepdims=True)
        error *= below
    return np.asarray(np.fmax(error, 0, out=error))


def softmax_tolerance(call: kc.Call[Attrs], inputs: kc.Arrays) -> dict[str, kc.Tolerance]:
    return {"y": probability_tolerance(inputs["x"], call.attrs.axis, call["y"].dtype)}


def probability_tolerance(x: kc.Array, axis: int, dtype: str) -> kc.Tolerance:
    """Weighted by their powers, the elements of a row lie at most log(length) below its maximum."""
    if dtype == "float16":
        return kc.Tolerance(ulps=1)
    length = x.shape[axis]
    relative = (
        blocked_sum_error(length).relative
        + (2 * EXP_ULPS + EXP_ULPS_PER_UNIT * math.log(max(length, 1))) * MACHINE_EPSILON
    )
    return kc.Tolerance(relative=relative, absolute=_exp_error(x, axis))


def log_softmax_tolerance(call: kc.Call[Attrs], inputs: kc.Arrays) -> dict[str, kc.Tolerance]:
    """The logarithm turns the errors of the powers into an absolute one. Subnormal powers may be flushed."""
    if call["y"].dtype == "float16":
        return {"y": kc.Tolerance(ulps=1)}
    length = call["x"].shape[call.attrs.axis]
    of_powers = _exp_error(inputs["x"], call.attrs.axis).sum(axis=call.attrs.axis, keepdims=True)
    relative = blocked_sum_error(length).relative + (EXP_ULPS + LOG_ULPS) * MACHINE_EPSILON
    return {"y": kc.Tolerance(relative=relative, absolute=of_powers + length * SMALLEST_NORMAL)}


def draw(call: kc.Call[Attrs], rng: Generator) -> kc.Arrays:
    """Draw logits. Each row has its own offset, which overflows `exp` unless its maximum is subtracted."""
    shape = call["x"].shape
    each_row = list(shape)
    each_row[call.attrs.axis] = 1
    x = rng.standard_normal(shape, dtype=np.float32)
    x *= 2
    x += rng.uniform(-120, 120, each_row)
    return {"x": x}


def examples(size: int) -> Iterator[kc.Example]:
    """Put `size` along the axis, before it and behind it."""
    yield kc.Example({"x": (3, size)})
    yield kc.Example({"x": (size, 24)}, {"axis": 1})
    yield kc.Example({"x": (size, 12)}, {"axis": 0})
    yield kc.Example({"x": (2, size, 3)}, {"axis": -2})
    yield kc.Example({"x": (2, 5, size)}, {"axis": 1})


def _row_problem(problem: kc.Problem[Attrs], *, logarithm: bool) -> RowProblem:
    axis = checked_axis(problem.attrs.axis, len(problem["x"].shape))
    return RowProblem(
        template=SHADERS / "softmax" / ("log_softmax.wgsl.jinja" if logarithm else "softmax.wgsl.jinja"),
        x=problem["x"],
        y=problem["y"],
        axes=range(axis, axis + 1),
        pivoted=True,
        sums=2 if logarithm else 1,
    )


def _op(name: str, *, logarithm: bool) -> kc.Op:
    return kc.Op(
        name=name,
        inputs=[kc.Port("x", specials=(0.0, -0.0, -math.inf, -10000.0))],
        outputs=[kc.Port("y", like="x")],
        attrs=Attrs,
        shapes=shapes,
        reference=log_softmax if logarithm else softmax,
        variants=row_variants(partial(_row_problem, logarithm=logarithm), any_axis=True),
        tunables=ROW_TUNABLES,
        tolerance=log_softmax_tolerance if logarithm else softmax_tolerance,
        draw=draw,
        examples=examples,
        batch_axes=other_axes,
    )


OPS = [_op("ai.onnx.Softmax", logarithm=False), _op("ai.onnx.LogSoftmax", logarithm=True)]
