"""Holds the pools' variants, which differ in how many invocations a window gets."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import kconsole as kc
from kconsole.kit import View, boxes, next_power_of_two, vector_width
from kconsole_ops._shared.divisors import divisors
from kconsole_ops._shared.halves import loads_halves
from kconsole_ops._shared.sliding import without_unit_axes
from kconsole_ops._shared.stencil import MOST_TAPS, STENCIL_TUNABLES, Stencil, stencil_of
from kconsole_ops.pooling.definition import (
    MOST_LANES,
    AverageAttrs,
    NormAttrs,
    axes_of,
    longest_chain,
    window_size,
)
from kconsole_wgsl import SHADERS

LANES = kc.Tunable(
    "LANES", 0, (0, 2, 4, 8, 16, 32, 64, 128, 256), doc="Invocations that share a long window. 0 chooses."
)
TUNABLES = (kc.WORKGROUP_SIZE, *STENCIL_TUNABLES, LANES)
BUSY_WINDOWS = 1 << 16
"""This many invocations, each with a window, keep a large GPU busy."""
TURNS = 4
"""An invocation that shares a window loads this many of its taps at once."""


@dataclass(frozen=True)
class Fold:
    """A fold is what a pool does with a window's elements."""

    template: str
    constants: Mapping[str, Any]
    reduction: str | None
    """This op does the same with a whole axis."""


def _fold(call: kc.Call[Any]) -> Fold:
    attrs = call.attrs
    if isinstance(attrs, NormAttrs):
        order = int(attrs.p) if attrs.p in (1, 2) else None
        return Fold("norm", {"order": order}, f"ReduceL{order}" if order else None)
    if isinstance(attrs, AverageAttrs):
        return Fold("mean", {"count_pads": attrs.count_include_pad}, "ReduceMean")
    indexed = "indices" in call.outputs
    filled = all(axis.filled for axis in axes_of(call["x"].shape, attrs))
    constants = {"column_major": indexed and attrs.storage_order, "filled": filled}
    return Fold("largest", constants, None if indexed else "ReduceMax")


def reduce_planes(problem: kc.Problem[Any], reduction: str) -> list[kc.Pass]:
    """Return the passes of a Reduce op over each plane."""
    x, y = problem["x"], problem["y"]
    rows = x.view(shape=(y.size, math.prod(x.shape[2:])))
    return problem.select(reduction, {"x": rows}, {"y": y.view(shape=(y.size, 1))}, attrs={"axes": [1]})


def reduced(problem: kc.Problem[Any]) -> kc.Answer:
    """Hands each plane to a Reduce op, where one window covers all of it."""
    axes = axes_of(problem["x"].shape, problem.attrs)
    if any((a.outputs, a.before, a.taps, a.span) != (1, 0, a.length, a.length) for a in axes):
        return kc.Wrong("the window is not the whole plane")
    reduction = _fold(problem).reduction
    return reduce_planes(problem, reduction) if reduction else kc.Wrong("no Reduce op gives this result")


def blocks(problem: kc.Problem[Any]) -> kc.Answer:
    """An invocation loads a patch once for a block of neighbouring windows."""
    axes = axes_of(problem["x"].shape, problem.attrs)
    stencil = stencil_of(axes, problem.tunables, widest=vector_width(problem["x"]))
    if stencil.block[-2:] == (2, 8) and not problem.tunables["BLOCK_ROWS"]:
        # Halves leave half the time for each element, and more rows share more of the folds along them.
        stencil = replace(stencil, block=(*stencil.block[:-2], 4, 8))
    passes = _launch(problem, stencil, 1)
    scattered = problem["y"].size < BUSY_WINDOWS or axes[-1].stride * problem["x"].itemsize > 32
    if window_size(problem) > MOST_TAPS and scattered and not isinstance(passes, kc.Wrong):
        return kc.Slow("the windows are long, and too few or too far apart for an invocation each", passes)
    return passes


def shared(problem: kc.Problem[Any]) -> kc.Answer:
    """Neighbouring invocations take turns at the taps of one long window."""
    axes, taps = without_unit_axes(axes_of(problem["x"].shape, problem.attrs)), window_size(problem)
    # Merging the lanes costs more than their taps, unless each has many or the GPU would idle.
    wanted = max(taps // 64, min(max(2 * BUSY_WINDOWS // problem["y"].size, 4), taps // 8))
    lanes = problem.tunables["LANES"] or min(next_power_of_two(wanted), MOST_LANES)
    return _launch(
        problem, Stencil(axes, (1,) * len(axes), len(axes)), min(lanes, problem.tunables["WORKGROUP_SIZE"])
    )


def _launch(problem: kc.Problem[Any], stencil: Stencil, lanes: int) -> list[kc.Pass] | kc.Wrong:
    x, size, fold = problem["x"], problem.tunables["WORKGROUP_SIZE"], _fold(problem)
    taps = window_size(problem)
    if fold.template != "largest" and kc.ceil_div(taps, lanes) > longest_chain(taps):
        return kc.Wrong(f"rounding errors would pile up over a chain of {kc.ceil_div(taps, lanes):,} terms")
    planes = math.prod(x.shape[:2])
    tensors = {"x": x, **problem.outputs}
    views = {name: View(t, (t.size // planes,), t.size // planes - 1) for name, t in tensors.items()}
    constants = {"s": stencil.constants(), "fold": fold.template, "lanes": lanes, **fold.constants}
    uniforms = {**stencil.uniforms(), "steps": stencil.steps if x.size else 0, "zero": 0}
    constants["divisors"] = divisors(uniforms, x.size) | divisors(uniforms, x.size, "taps")
    constants["turns"] = TURNS if lanes > 1 else 1
    native = loads_halves(problem.device, x, stencil.x_width)
    passes = []
    for box in boxes(problem, (planes,), views):
        units = len(box.ranges[0]) * math.prod(stencil.blocks)
        outputs = {
            name: kc.write(y, stencil.y_width, box.windows[name]) for name, y in problem.outputs.items()
        }
        place = {f"{name}_base": base for name, base in box.bases.items()} | {
            "x_start": box.windows["x"].start
        }
        passes.append(
            kc.Pass(
                SHADERS / "pooling" / "pool.wgsl.jinja",
                bindings={"x": kc.read(x, stencil.x_width, box.windows["x"], native=native), **outputs},
                workgroups=kc.ceil_div(units * lanes, size),
                workgroup_size=size,
                zero_workgroup_memory=False,
                uniforms={**uniforms, **place, "units": units, "p": float(getattr(problem.attrs, "p", 1))},
                constants=constants,
                iterations=kc.ceil_div(stencil.steps, lanes) + lanes.bit_length() + 1,
            )
        )
    return passes
