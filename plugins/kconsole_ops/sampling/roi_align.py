"""Declares RoiAlign, which pools interpolated samples in the bins of each region."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import numpy as np

import kconsole as kc
from kconsole._kit.rounding import UNIT_ROUNDOFF, running_sum_error
from kconsole_ops.sampling.tunables import CHANNELS
from kconsole_wgsl import SHADERS

if TYPE_CHECKING:
    from numpy.random import Generator

FARTHEST = 2.0**20
"""A region with a scaled corner beyond this gives zeros."""
MOST_SAMPLES = 1024
_MARGIN = 8
"""Of a bin's adaptive samples, the kernel visits at most this many more than the image has elements."""


@dataclass(frozen=True)
class Attrs:
    coordinate_transformation_mode: Literal["half_pixel", "output_half_pixel"] = "half_pixel"
    mode: Literal["avg", "max"] = "avg"
    output_height: int = 1
    output_width: int = 1
    sampling_ratio: int = 0
    spatial_scale: float = 1.0

    def __post_init__(self) -> None:
        for name in ("output_height", "output_width"):
            if getattr(self, name) < 1:
                raise kc.Invalid(f"attrs.{name}", f"must be at least 1, not {getattr(self, name)}")
        if not 0 <= self.sampling_ratio <= MOST_SAMPLES:
            raise kc.Invalid(
                "attrs.sampling_ratio", f"must be from 0 to {MOST_SAMPLES}, not {self.sampling_ratio}"
            )
        if not 1 / FARTHEST <= self.spatial_scale <= FARTHEST:
            raise kc.Invalid("attrs.spatial_scale", f"must be from 2^-20 to 2^20, not {self.spatial_scale}")

    @property
    def half_pixel(self) -> bool:
        return self.coordinate_transformation_mode == "half_pixel"


def _shapes(inputs: Mapping[str, kc.Tensor], attrs: Attrs) -> dict[str, kc.Shape]:
    x, rois = inputs["x"].shape, inputs["rois"].shape
    if len(x) != 4 or 0 in x[2:]:
        raise kc.Invalid(
            "inputs.x.shape", f"must be a batch, channels, and a height and width above 0, not {list(x)}"
        )
    if rois[1:] != (4,):
        raise kc.Invalid("inputs.rois.shape", f"must be [regions, 4], not {list(rois)}")
    if inputs["batch_indices"].shape != rois[:1]:
        raise kc.Invalid("inputs.batch_indices.shape", f"must be [{rois[0]}], an image for each region")
    return {"y": (rois[0], x[1], attrs.output_height, attrs.output_width)}


@dataclass(frozen=True)
class _Bin:
    """A bin has this on one axis: two taps for each sample that lies in the image, and the count of all."""

    indices: kc.Array
    weights: kc.Array
    samples: int


def _bins(start: float, size: float, count: int, length: int, ratio: int, margin: float) -> list[_Bin]:
    """Return the bins of one axis. A sample counts up to 1 + `margin` from the outermost elements."""
    samples, bins = ratio or max(math.ceil(size / count), 0), []
    for number in range(count):
        at = start + (number + (np.arange(samples) + 0.5) / samples) * size / count
        at = np.clip(at[(at >= -1 - margin) & (at <= length + margin)], 0, length - 1)
        low = np.floor(at).astype(np.int64)
        indices = np.concatenate([low, np.minimum(low + 1, length - 1)])
        bins.append(_Bin(indices, np.concatenate([1 - (at - low), at - low]), samples))
    return bins


def _pool(inputs: kc.Arrays, attrs: Attrs, margin: float = 0.0, *, peaks: bool = False) -> kc.Array:
    """Return y, or with `peaks` the largest magnitude around each bin. The corners are scaled in float32.

    As in ONNX's tests, `max` takes the largest weighted tap, and not the largest sample.
    """
    x, counts = inputs["x"].astype(np.float64, copy=False), (attrs.output_height, attrs.output_width)
    corners = inputs["rois"].astype(np.float32) * np.float32(attrs.spatial_scale) - np.float32(
        attrs.half_pixel / 2
    )
    y = np.zeros((len(corners), x.shape[1], *counts))
    for region, image, (left, top, right, bottom) in zip(y, inputs["batch_indices"], corners, strict=True):
        if not (0 <= image < len(x) and (np.abs([left, top, right, bottom]) <= FARTHEST).all()):
            continue
        rows, columns = (
            _bins(
                float(a),
                float(b - a if attrs.half_pixel else max(b - a, 1)),
                n,
                length,
                attrs.sampling_ratio,
                margin,
            )
            for a, b, n, length in zip((top, left), (bottom, right), counts, x.shape[2:], strict=True)
        )
        for i, j in np.ndindex(counts):
            row, column = rows[i], columns[j]
            taps, samples = x[image][:, row.indices[:, None], column.indices], row.samples * column.samples
            terms = np.abs(taps) if peaks else taps * np.outer(row.weights, column.weights)
            if attrs.mode == "avg" and not peaks:
                region[:, i, j] = terms.sum((1, 2)) / max(samples, 1)
            else:
                all_inside = 0 < 4 * samples == row.indices.size * column.indices.size
                region[:, i, j] = terms.max((1, 2), initial=-np.inf if all_inside else 0)
    return y


def _tolerance(call: kc.Call[Attrs], inputs: kc.Arrays) -> dict[str, kc.Tolerance]:
    """A sample's coordinates are off by a few roundings, which moves its weights, and can put it outside."""
    attrs, lengths = call.attrs, call["x"].shape[2:]
    corners = np.abs(inputs["rois"], dtype=np.float64) * attrs.spatial_scale
    drift = 8 * UNIT_ROUNDOFF * (np.where(corners <= FARTHEST + 1, corners, 0).max(-1) + 1)
    margin = float(drift.max(initial=0))
    peaks = np.nan_to_num(_pool(inputs, attrs, margin, peaks=True), posinf=0)
    sums = running_sum_error(attrs.sampling_ratio or max(lengths)).relative
    edge = np.nan_to_num(np.abs(_pool(inputs, attrs, margin) - _pool(inputs, attrs, -margin)), posinf=0)
    return {"y": kc.Tolerance(ulps=1, absolute=(4 * drift[:, None, None, None] + 2 * sums) * peaks + edge)}


def _draw(call: kc.Call[Attrs], rng: Generator) -> kc.Arrays:
    """Draw regions of up to half the image, of which some cross its edges."""
    (images, _, height, width), count = call["x"].shape, call["rois"].shape[0]
    starts = rng.uniform(-0.1, 0.7, (count, 2))
    corners = np.hstack([starts, starts + rng.uniform(0.15, 0.5, (count, 2))]) * ([width, height] * 2)
    return {
        "rois": corners / call.attrs.spatial_scale,
        "batch_indices": rng.integers(0, max(images, 1), count),
    }


def _examples(size: int) -> Iterator[kc.Example]:
    attrs = {"output_height": 2, "output_width": 3}
    yield kc.Example({"x": (2, size, 9, 14), "rois": (3, 4), "batch_indices": (3,)}, attrs)
    older = {"mode": "max", "sampling_ratio": 2, "coordinate_transformation_mode": "output_half_pixel"}
    yield kc.Example(
        {"x": (2, 3, 6, 5), "rois": (size, 4), "batch_indices": (size,)}, {**older, "spatial_scale": 0.25}
    )


def bins(problem: kc.Problem[Attrs]) -> kc.Answer:
    """An invocation takes the samples of one bin, in a few channels."""
    x, y, attrs = problem["x"], problem["y"], problem.attrs
    size, each = problem.tunables["WORKGROUP_SIZE"], problem.tunables["CHANNELS"]
    (images, channels, height, width), blocks = x.shape, kc.ceil_div(x.shape[1], each)
    uniforms = {"images": images, "channels": channels, "height": height, "width": width, "zero": 0}
    uniforms |= {
        "extent1": blocks,
        "extent2": y.shape[2],
        "extent3": y.shape[3],
        "ratio": attrs.sampling_ratio,
    }
    rows, columns = (attrs.sampling_ratio or length + _MARGIN for length in (height, width))
    passes = []
    for regions in problem.windows(y.shape[0], y):
        units, stride = len(regions) * blocks * math.prod(y.shape[2:]), y.size // y.shape[0]
        passes.append(
            kc.Pass(
                SHADERS / "sampling" / "roi_align.wgsl.jinja",
                bindings={
                    **{
                        name: kc.read(tensor, 4 if name == "rois" else 1)
                        for name, tensor in problem.inputs.items()
                    },
                    "y": kc.write(y, 1, range(regions.start * stride, regions.stop * stride)),
                },
                workgroups=kc.ceil_div(units, size),
                workgroup_size=size,
                uniforms={**uniforms, "units": units, "start": regions.start, "scale": attrs.spatial_scale},
                constants={
                    "each": each,
                    "mode": attrs.mode,
                    "half_pixel": attrs.half_pixel,
                    "margin": _MARGIN,
                },
                iterations=(rows + 1) * (columns + 2),
            )
        )
    return passes


ROI_ALIGN = kc.Op(
    name="ai.onnx.RoiAlign",
    inputs=[kc.Port("x"), kc.Port("rois", like="x"), kc.Port("batch_indices", ("uint32", "int32"))],
    outputs=[kc.Port("y", like="x")],
    attrs=Attrs,
    shapes=_shapes,
    reference=lambda inputs, attrs: {"y": _pool(inputs, attrs)},
    tolerance=_tolerance,
    draw=_draw,
    batch_axes=lambda call: [{"x": 1, "y": 1}],
    examples=_examples,
    variants=[bins],
    tunables=[kc.WORKGROUP_SIZE, CHANNELS],
)
