"""Holds the variants of Resize and Upsample. Tables give their kernel each axis's taps, whatever the mode."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

import kconsole as kc
from kconsole.kit import View, boxes
from kconsole_ops.sampling.scaling import (
    NEARLY_WHOLE,
    Taps,
    resize_attrs,
    scaled_axes,
    shrinking_first,
    truncated,
)
from kconsole_wgsl import SHADERS

TUNABLES = (
    kc.WORKGROUP_SIZE,
    kc.Tunable("STRIP_ROWS", 0, range(25), (0, 4, 8, 12, 18), "About how many rows a strip has. 0 chooses."),
    kc.Tunable(
        "PLANES", 4, (1, 2, 4, 8, 16), doc="Planes for which an invocation uses the taps that it loads."
    ),
)
MOST_TAPS = 16
"""A shader unrolls at most this many taps for an output."""
_OUTSIDE = -(2**31)


@dataclass(frozen=True)
class _Axis:
    length: int
    outputs: int
    taps: Taps | None = None

    @property
    def count(self) -> int:
        return len(self.taps.weights) if self.taps else 1


def _merged_axes(call: kc.Call[Any]) -> list[_Axis]:
    """Return the axes, with each run of unchanged ones as one. The first counts the unchanged planes."""
    attrs, axes = resize_attrs(call.inputs, call.attrs), [_Axis(1, 1)]
    for axis in scaled_axes(call):
        if axis.changed:
            axes.append(_Axis(axis.length, axis.outputs, axis.taps(attrs)))
        elif axes[-1].taps and axis.length > 1:
            axes.append(_Axis(axis.length, axis.length))
        elif axis.length > 1:
            axes[-1] = _Axis(axes[-1].length * axis.length, axes[-1].length * axis.length)
    return axes if len(axes) > 1 else [_Axis(1, 1), *axes]


def _stage(
    problem: kc.Problem[Any],
    axes: Sequence[_Axis],
    x: kc.Tensor,
    y: kc.Tensor,
    active: Sequence[int],
    *,
    last: bool,
) -> list[kc.Pass]:
    """Resize the active axes in order, from x to y in their merged shapes. The last stage extrapolates."""
    attrs, size = resize_attrs(problem.inputs, problem.attrs), problem.tunables["WORKGROUP_SIZE"]
    counts = {i: axes[i].count for i in reversed(active)}
    looped = math.prod(counts.values()) > MOST_TAPS
    width, each = 1 if y.shape[-1] % 4 else 4, 1 if looped else min(problem.tunables["PLANES"], y.shape[0])
    uniforms: dict[str, Any] = {
        "each": each,
        "zero": 0,
        "extrapolation": _extrapolation(attrs.extrapolation_value, y.dtype),
    }
    firsts: list[kc.Array] = []
    weights: list[kc.Array] = []
    cropped = []
    for i, axis in enumerate(axes):
        uniforms |= {
            f"extent{i}": y.shape[i] // (width if i == len(axes) - 1 else 1),
            f"length{i}": x.shape[i],
        }
        uniforms |= {f"x_step{i}": math.prod(x.shape[i + 1 :]), f"taps{i}": axis.count}
        if axis.taps and last and axis.taps.outside.any():
            cropped.append(i)
        if axis.taps and (i in active or i in cropped):
            uniforms |= {f"first_row{i}": sum(map(len, firsts)), f"weight_row{i}": sum(map(len, weights))}
            uniforms[f"outputs{i}"] = axis.outputs
            firsts.append(np.where(axis.taps.outside, _OUTSIDE, axis.taps.firsts))
            weights.append(axis.taps.weights.ravel())
    tables = {"firsts": kc.read(kc.table(np.concatenate(firsts), "int32"))} if firsts else {}
    if active and attrs.mode != "nearest":
        tables["weights"] = kc.read(kc.table(np.concatenate(weights), "float32"))
    constants = {
        "rank": len(axes),
        "counts": dict.fromkeys(counts, 1) if looped else counts,
        "looped": looped,
    }
    constants |= {
        "cropped": cropped,
        "nearly_whole": NEARLY_WHOLE,
        "integers": problem["x"].dtype not in kc.FLOATS,
    }
    views = {
        name: View(t, (t.size // t.shape[0],), t.size // t.shape[0] - 1) for name, t in (("x", x), ("y", y))
    }
    passes = []
    for box in boxes(problem, y.shape[:1], views):
        planes, vectors = len(box.ranges[0]), y.size // y.shape[0] // width
        units = kc.ceil_div(planes, each) * vectors
        place = {"planes": planes, "vectors": vectors, "units": units}
        passes.append(
            kc.Pass(
                SHADERS / "sampling" / "resize.wgsl.jinja",
                bindings={
                    "x": kc.read(x, 1 if len(axes) - 1 in active else width, box.windows["x"]),
                    "y": kc.write(y, width, box.windows["y"]),
                    **tables,
                },
                workgroups=kc.ceil_div(units, size),
                workgroup_size=size,
                uniforms=uniforms | place | {f"{name}_base": base for name, base in box.bases.items()},
                constants=constants,
                iterations=each * (2 + looped * max(counts.values(), default=0)),
            )
        )
    return passes


def _extrapolation(value: float, dtype: str) -> int:
    """Return the bits of the value, as a shader computes with the dtype."""
    with np.errstate(over="ignore"):
        single = np.float32(value)
    if dtype in kc.FLOATS:
        return int(single.view(np.uint32))
    return int(truncated(np.asarray(single), dtype)) % 2**32


def _changed(axes: Sequence[_Axis]) -> list[int]:
    return shrinking_first({i: (axis.length, axis.outputs) for i, axis in enumerate(axes) if axis.taps})


def direct(problem: kc.Problem[Any]) -> kc.Answer:
    """An invocation gathers every tap of four neighbouring outputs, in each of a few planes."""
    axes = _merged_axes(problem)
    active = _changed(axes)
    if len(active) > 1 and math.prod(axis.count for axis in axes) > MOST_TAPS:
        return kc.Wrong(f"an output has more than {MOST_TAPS} taps on several axes")
    x = problem["x"].view(shape=tuple(axis.length for axis in axes))
    y = problem["y"].view(shape=tuple(axis.outputs for axis in axes))
    return _stage(problem, axes, x, y, active, last=True)


def separable(problem: kc.Problem[Any]) -> kc.Answer:
    """Resizes one axis in each pass, first the one that shrinks most."""
    axes = _merged_axes(problem)
    order = _changed(axes)
    if len(order) < 2 or problem.attrs.mode == "nearest":
        return kc.Wrong("there are no two axes to interpolate")
    shapes = [
        tuple(axis.outputs if i in order[:done] else axis.length for i, axis in enumerate(axes))
        for done in range(len(order) + 1)
    ]
    between = [kc.Tensor(f"resized{i}", "float32", shape) for i, shape in enumerate(shapes[1:-1])]
    tensors = [problem["x"].view(shape=shapes[0]), *between, problem["y"].view(shape=shapes[-1])]
    return [
        step
        for i, (x, y) in zip(order, itertools.pairwise(tensors), strict=True)
        for step in _stage(problem, axes, x, y, [i], last=i == order[-1])
    ]
