"""Holds the variant of Resize and Upsample for images, in which neighbouring outputs share their loads."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

import kconsole as kc
from kconsole.kit import View, boxes, vector_width
from kconsole_ops._shared.divisors import divisors
from kconsole_ops._shared.halves import loads_halves
from kconsole_ops.sampling.scaling import ResizeAttrs, ScaledAxis, resize_attrs, scaled_axes
from kconsole_wgsl import SHADERS

MOST_TAPS = 4
LONGEST_PERIOD = 8
"""A strip is made a whole number of periods high, if they have at most this many rows."""
MOST_LINES = 12
"""A strip passes about this many rows of x at most."""
SHORT_ROW, SHORTEST_ROW = 24, 16
"""Strips are lower where a row of y has fewer elements than these."""
CACHE_LINE = 128


@dataclass(frozen=True)
class _Side:
    """These are the parts of a pass that resize one axis."""

    strips: int
    tables: Mapping[str, kc.Binding]
    uniforms: Mapping[str, Any]
    constants: Mapping[str, Any]
    x_width: int = 1


def _period(axis: ScaledAxis, attrs: ResizeAttrs) -> int | None:
    """Return the outputs after which the taps repeat, if they do."""
    period = axis.step(attrs).denominator
    return period if period <= axis.outputs and not attrs.exclude_outside else None


def _tables(side: str, firsts: kc.Array, weights: kc.Array, width: int) -> dict[str, kc.Binding]:
    return {
        f"{side}_firsts": kc.read(kc.table(firsts, "int32"), width),
        f"{side}_weights": kc.read(kc.table(weights, "float32"), width),
    }


def _width(axis: ScaledAxis, attrs: ResizeAttrs, y: kc.Tensor) -> int:
    """Return the columns of a strip. Fewer keep neighbours' loads close, where each has its own."""
    width = math.gcd(vector_width(y), axis.outputs)
    if width % (_period(axis, attrs) or axis.outputs) == 0:
        return width
    return min(width, 2 if axis.outputs * y.itemsize < CACHE_LINE else 4)


def _height(axis: ScaledAxis, attrs: ResizeAttrs, columns: _Side, y: kc.Tensor) -> int:
    """Return about how many rows a strip should have.

    More rows share more loads, but take registers, and scatter a subgroup's stores where rows are short.
    """
    if not columns.tables:
        return max(4, 2 * axis.tap_count(attrs))
    wanted = 8 if y.shape[-1] >= SHORTEST_ROW else 4
    if y.itemsize == 2 and y.shape[-1] >= SHORT_ROW and (_period(axis, attrs) or math.inf) <= LONGEST_PERIOD:
        wanted = 18 if y.shape[-1] % 2 else 9
    return min(wanted, int(MOST_LINES / (axis.step(attrs) or 1)))


def _rows(axis: ScaledAxis, attrs: ResizeAttrs, wanted: int) -> _Side:
    """Tables are loaded for four rows at a time."""
    attrs = attrs if axis.changed else ResizeAttrs()
    period, step, count = _period(axis, attrs), axis.step(attrs), axis.tap_count(attrs)
    unrolled = period is not None and period <= LONGEST_PERIOD
    unit = step.denominator if unrolled else 4
    units = kc.ceil_div(axis.outputs, unit)
    height = unit * kc.ceil_div(units, kc.ceil_div(units, max(wanted // unit, 1)))
    strips = kc.ceil_div(axis.outputs, height)
    taps = axis.taps(attrs, height if unrolled else strips * height)
    firsts, weights = taps.firsts.reshape(-1, height), taps.weights.T.ravel().astype(np.float32)
    if unrolled:
        rows, corners = firsts.T.tolist(), (0, int((strips - 1) * height * step))
    else:
        rows = [np.unique(row).tolist() for row in firsts.T - firsts[:, 0]]
        corners = int(firsts[0, 0]), int(firsts[-1, 0])
    lines = sorted({first + t for row in rows for first in row for t in range(count)})
    return _Side(
        strips,
        {} if unrolled else _tables("row", taps.firsts, weights, 4),
        {"lines": axis.length, "outputs": axis.outputs, **({"row_weights": weights} if unrolled else {})},
        {
            "rows": rows,
            "row_taps": count,
            "whole_rows": axis.outputs - (strips - 1) * height,
            "down": int(height * step) if unrolled else 0,
            "lines": lines,
            "inner_lines": [line for line in lines if -corners[0] <= line < axis.length - corners[1]],
        },
    )


def _columns(axis: ScaledAxis, attrs: ResizeAttrs, x: kc.Tensor, width: int) -> _Side:
    """Tables hold the fewest periods that are a whole number of strips wide."""
    period, count = _period(axis, attrs), axis.tap_count(attrs)
    outputs = min(math.lcm(period or axis.outputs, width), axis.outputs)
    advance = int(outputs * axis.step(attrs)) if outputs < axis.outputs else 0
    taps, strips, unrolled = axis.taps(attrs, outputs), axis.outputs // width, outputs == width
    weights = taps.weights.ravel().astype(np.float32)
    columns = taps.firsts.tolist() if unrolled else []
    cells = sorted({first + t for first in columns for t in range(count)})
    x_width = math.gcd(vector_width(x), axis.length, advance) if unrolled else 1
    return _Side(
        strips,
        {} if unrolled else _tables("column", taps.firsts, weights, width),
        {"right": np.int32(axis.length // x_width - 1), **({"column_weights": weights} if unrolled else {})},
        {
            "columns": columns,
            "column_taps": count,
            "period": outputs // width,
            "across": advance,
            "cells": cells,
            "loads": sorted({cell // x_width for cell in cells}),
            "overhang": min(axis.length - (strips - 1) * advance, max(cells, default=0) + 1),
        },
        x_width,
    )


def _objection(x: kc.Tensor, axes: list[ScaledAxis], attrs: ResizeAttrs) -> str | None:
    if any(axis.changed for axis in axes[:-2]) or not axes[-1].changed:
        return "it resizes the last axis, and none but the last two"
    if attrs.coordinate_transformation_mode == "tf_crop_and_resize":
        return "it does not crop"
    if attrs.mode != "nearest" and x.dtype not in kc.FLOATS:
        return "the order of the roundings can decide an integer"
    if max(axis.tap_count(attrs) for axis in axes[-2:]) > MOST_TAPS:
        return f"an output has more than {MOST_TAPS} taps on an axis"
    return None


def strips(problem: kc.Problem[Any]) -> kc.Answer:
    """An invocation loads a patch of an image once, for a strip of outputs that is one vector wide."""
    attrs, x, y = resize_attrs(problem.inputs, problem.attrs), problem["x"], problem["y"]
    axes = [ScaledAxis(1, 1, Fraction(1))] * 2 + scaled_axes(problem)
    if reason := _objection(x, axes, attrs):
        return kc.Wrong(reason)
    size, width = problem.tunables["WORKGROUP_SIZE"], _width(axes[-1], attrs, y)
    columns = _columns(axes[-1], attrs, x, width)
    rows = _rows(axes[-2], attrs, problem.tunables["STRIP_ROWS"] or _height(axes[-2], attrs, columns, y))
    uniforms = {**rows.uniforms, **columns.uniforms}
    uniforms |= {"extent1": rows.strips, "extent2": columns.strips}
    constants = {**rows.constants, **columns.constants, "divisors": divisors(uniforms, y.size)}
    constants |= {"weighted": attrs.mode != "nearest"}
    planes = math.prod(x.shape[:-2])
    views = {name: View(t, (t.size // planes,), t.size // planes - 1) for name, t in (("x", x), ("y", y))}
    native = loads_halves(problem.device, x, columns.x_width)
    passes = []
    for box in boxes(problem, (planes,), views):
        units = len(box.ranges[0]) * rows.strips * columns.strips
        bases = {"x_base": box.bases["x"] // columns.x_width, "y_base": box.bases["y"] // width}
        passes.append(
            kc.Pass(
                SHADERS / "sampling" / "strips.wgsl.jinja",
                bindings={
                    "x": kc.read(x, columns.x_width, box.windows["x"], native=native),
                    "y": kc.write(y, width, box.windows["y"]),
                    **rows.tables,
                    **columns.tables,
                },
                workgroups=kc.ceil_div(units, size),
                workgroup_size=size,
                uniforms={**uniforms, **bases, "units": units},
                constants=constants,
            )
        )
    return passes
