"""Declares GridSample, which interpolates an image at the points of a grid."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import numpy as np

import kconsole as kc
from kconsole.kit import UNIT_ROUNDOFF, View, boxes, largest_workgroup
from kconsole_ops._shared.divisors import LARGE, divisors
from kconsole_ops._shared.layouts import AUTO_WORKGROUP_SIZE
from kconsole_ops._shared.sliding import spatial_shape
from kconsole_ops.sampling.filters import RADII, filter_weights
from kconsole_ops.sampling.tunables import CHANNELS
from kconsole_wgsl import SHADERS

CORE_CACHE_BYTES = 256 << 10

if TYPE_CHECKING:
    from numpy.random import Generator

FARTHEST = 2.0**30
"""A coordinate beyond this counts as this, and NaN as its negative."""


@dataclass(frozen=True)
class Attrs:
    mode: Literal["linear", "nearest", "cubic"] = "linear"
    padding_mode: Literal["zeros", "border", "reflection"] = "zeros"
    align_corners: bool = False


def _shapes(inputs: Mapping[str, kc.Tensor], attrs: Attrs) -> dict[str, kc.Shape]:
    x, grid, rank = inputs["x"].shape, inputs["grid"].shape, len(spatial_shape(inputs["x"]))
    if len(grid) != len(x) or (grid[0], grid[-1]) != (x[0], rank):
        message = f"must be the batch of {x[0]}, {rank} extent(s), and {rank} coordinates, not {list(grid)}"
        raise kc.Invalid("inputs.grid.shape", message)
    y = (*x[:2], *grid[1:-1])
    if 0 in x[2:] and 0 not in y:
        raise kc.Invalid("inputs.x.shape", "an empty image has nothing to sample")
    return {"y": y}


def _taps(points: kc.Array, length: int, attrs: Attrs) -> Iterator[tuple[kc.Array, kc.Array]]:
    """Yield each tap's index and weight on one axis. The index of a zero of padding is `length`.

    The coordinate is computed in float32, as the pinned values of other runtimes need.
    """
    shifted, extent = points.astype(np.float32) + 1, np.float32(length - attrs.align_corners)
    at = (shifted * extent - np.float32(not attrs.align_corners)) / 2
    at = np.clip(np.nan_to_num(at.astype(np.float64), nan=-FARTHEST), -FARTHEST, FARTHEST)
    radius = RADII.get(attrs.mode)
    for place in [np.floor(at) + t for t in range(1 - radius, radius + 1)] if radius else [np.rint(at)]:
        index = place.astype(np.int64)
        if attrs.padding_mode == "zeros":
            index = np.where((index >= 0) & (index < length), index, length)
        elif attrs.padding_mode == "border":
            index = np.clip(index, 0, length - 1)
        else:
            period = max(2 * (length - attrs.align_corners), 1)
            index = np.minimum(index % period, period - (not attrs.align_corners) - index % period)
        yield index, filter_weights(attrs.mode, place - at) if radius else np.ones_like(at)


def _sample(x: kc.Array, grid: kc.Array, attrs: Attrs, slack: float | None = None) -> kc.Array:
    """Return y. With `slack`, each weight is its magnitude plus that."""
    rank = x.ndim - 2
    padded = np.moveaxis(np.pad(x, [(0, 0)] * 2 + [(0, 1)] * rank), 1, -1)
    images = np.arange(len(x)).reshape(-1, *[1] * rank)
    y = np.zeros((*grid.shape[:-1], x.shape[1]))
    axes = [list(_taps(grid[..., -1 - i], length, attrs)) for i, length in enumerate(x.shape[2:])]
    for taps in itertools.product(*axes):
        weights = np.prod([w if slack is None else np.abs(w) + slack for _, w in taps], axis=0)
        y += weights[..., None] * padded[(images, *(index for index, _ in taps))]
    return np.moveaxis(y, -1, 1)


def _tolerance(call: kc.Call[Attrs], inputs: kc.Arrays) -> dict[str, kc.Tolerance]:
    """On each axis a weight is off by a few roundings of 1, however small it is."""
    if call.attrs.mode == "nearest":
        return {"y": kc.Tolerance()}
    sizes = _sample(np.abs(inputs["x"], dtype=np.float64), inputs["grid"], call.attrs, slack=0.25)
    share = 8 * RADII[call.attrs.mode] * call["grid"].shape[-1] * UNIT_ROUNDOFF
    return {"y": kc.Tolerance(ulps=1, absolute=share * np.nan_to_num(sizes, posinf=0))}


def _draw(call: kc.Call[Attrs], rng: Generator) -> kc.Arrays:
    """Draw points of which some lie beyond each edge."""
    return {"grid": rng.uniform(-1.2, 1.2, call["grid"].shape)}


def _examples(size: int) -> Iterator[kc.Example]:
    yield kc.Example({"x": (1, 2, 5, 4), "grid": (1, size, 2, 2)})
    yield kc.Example(
        {"x": (2, size, 3, 4), "grid": (2, 2, 3, 2)}, {"mode": "cubic", "padding_mode": "reflection"}
    )
    attrs = {"mode": "nearest", "padding_mode": "border", "align_corners": 1}
    yield kc.Example({"x": (1, 1, 2, size + 1, 3), "grid": (1, 2, 3, 4, 3)}, attrs)


def points(problem: kc.Problem[Attrs]) -> kc.Answer:
    """An invocation works out the taps of one point, and uses them for a few channels."""
    x, grid, y = problem["x"], problem["grid"], problem["y"]
    each, (images, channels) = problem.tunables["CHANNELS"], x.shape[:2]
    plane, count, rank = math.prod(x.shape[2:]), math.prod(y.shape[2:]), grid.shape[-1]
    each = min(each, max(channels, 1))
    # Scattered taps hit a core's cache only if its few workgroups stay in the same planes.
    cached = each * plane * x.itemsize <= CORE_CACHE_BYTES and y.size >= LARGE
    size = problem.tunables["WORKGROUP_SIZE"] or min(
        1024 if cached else 256, largest_workgroup(problem.device, 1)
    )
    views = {
        "x": View(x, (channels * plane, plane), plane - 1),
        "grid": View(grid, (count * rank, 0), count * rank - 1),
        "y": View(y, (channels * count, count), count - 1),
    }
    uniforms = {f"length{i}": length for i, length in enumerate(x.shape[2:])}
    uniforms |= {"x_plane": plane, "all_channels": channels, "extent2": count, "zero": 0}
    passes = []
    for box in boxes(problem, (images, channels), views):
        blocks = kc.ceil_div(len(box.ranges[1]), each)
        place = {
            "channels": len(box.ranges[1]),
            "extent1": blocks,
            "units": len(box.ranges[0]) * blocks * count,
        }
        passes.append(
            kc.Pass(
                SHADERS / "sampling" / "grid_sample.wgsl.jinja",
                bindings={
                    name: (kc.write if name == "y" else kc.read)(view.tensor, 1, box.windows[name])
                    for name, view in views.items()
                },
                workgroups=kc.ceil_div(place["units"], size),
                workgroup_size=size,
                uniforms=uniforms | place | {f"{name}_base": base for name, base in box.bases.items()},
                constants={"each": each, "rank": rank, **vars(problem.attrs)}
                | {"divisors": divisors(uniforms | place, y.size)},
            )
        )
    return passes


GRID_SAMPLE = kc.Op(
    name="ai.onnx.GridSample",
    inputs=[kc.Port("x"), kc.Port("grid", specials=(0.0, 1.0, -1.0, np.inf, -np.inf, np.nan))],
    outputs=[kc.Port("y", like="x")],
    attrs=Attrs,
    shapes=_shapes,
    reference=lambda inputs, attrs: {"y": _sample(inputs["x"], inputs["grid"], attrs)},
    tolerance=_tolerance,
    draw=_draw,
    batch_axes=lambda call: [0, {"x": 1, "y": 1}],
    examples=_examples,
    variants=[points],
    tunables=[AUTO_WORKGROUP_SIZE, CHANNELS],
)
