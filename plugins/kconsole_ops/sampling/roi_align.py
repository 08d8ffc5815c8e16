"""Declares RoiAlign, which pools interpolated samples in the bins of each region."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import numpy as np

import kconsole as kc
from kconsole.kit import UNIT_ROUNDOFF, running_sum_error
from kconsole_ops._shared.tolerances import finite
from kconsole_ops.sampling.tunables import CHANNELS
from kconsole_wgsl import SHADERS

if TYPE_CHECKING:
    from numpy.random import Generator

FARTHEST = 2.0**20
"""A region with a scaled corner beyond this gives zeros."""
MOST_SAMPLES = 1024
_BATCH_SAMPLES = 1 << 16
"""The reference takes about this many samples at once."""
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
class _Taps:
    """On one axis, a bin has two taps for each sample. Each array is [regions, taps]."""

    indices: kc.Array
    weights: kc.Array
    inside: kc.Array


def _taps(starts: kc.Array, sizes: kc.Array, samples: int, length: int, margins: kc.Array) -> _Taps:
    """Return the taps of one bin in each region. Of many samples outside the image, only some are kept."""
    at = starts[:, None] + (np.arange(samples) + 0.5) / samples * sizes[:, None]
    inside = (at >= -1 - margins[:, None]) & (at <= length + margins[:, None])
    kept = np.argsort(~inside, kind="stable")[:, : inside.sum(1).max() + 1]
    at = np.clip(np.take_along_axis(at, kept, 1), 0, length - 1)
    low = np.floor(at).astype(np.int64)
    return _Taps(
        np.hstack([low, np.minimum(low + 1, length - 1)]),
        np.hstack([1 - (at - low), at - low]),
        np.tile(np.take_along_axis(inside, kept, 1), 2),
    )


def _batches(samples: kc.Array, usable: kc.Array, channels: int) -> Iterator[tuple[kc.Array, list[int]]]:
    """Yield regions whose bins have the same counts of samples, and those counts."""
    kinds, kind_of = np.unique(samples[:, 0] + 1j * samples[:, 1], return_inverse=True)
    for number, kind in enumerate(kinds):
        regions, counts = np.flatnonzero(usable & (kind_of == number)), [int(kind.real), int(kind.imag)]
        most = _BATCH_SAMPLES // max(channels * math.prod(counts), 1) + 1
        for first in range(0, len(regions), most):
            yield regions[first : first + most], counts


def _pool(
    inputs: kc.Arrays, attrs: Attrs, margin: kc.Array | float = 0.0, *, peaks: bool = False
) -> kc.Array:
    """Return y, or with `peaks` the largest magnitude around each bin. The corners are scaled in float32.

    A sample counts up to 1 + `margin` from the outermost elements, and is 0 beyond. As in ONNX's tests, `max`
    takes the largest weighted tap, and not the largest sample.
    """
    x, images, bins = inputs["x"], inputs["batch_indices"], (attrs.output_height, attrs.output_width)
    corners = inputs["rois"].astype(np.float32) * np.float32(attrs.spatial_scale)
    corners = corners[:, [1, 0, 3, 2]] - np.float32(attrs.half_pixel / 2)
    usable = (images >= 0) & (images < len(x)) & (np.abs(corners) <= FARTHEST).all(1)
    starts, ends = np.hsplit(np.where(usable[:, None], corners, 0), 2)
    sizes = (ends - starts if attrs.half_pixel else np.maximum(ends - starts, 1)).astype(np.float64) / bins
    samples = np.full(sizes.shape, attrs.sampling_ratio) if attrs.sampling_ratio else np.ceil(sizes)
    y, margins = np.zeros((len(corners), x.shape[1], *bins)), np.broadcast_to(margin, len(corners))
    for regions, counts in _batches(samples, usable & (samples > 0).all(1), x.shape[1]):
        start, size = starts[regions].T, sizes[regions].T
        rows, columns = (
            [_taps(start[a] + i * size[a], size[a], counts[a], n, margins[regions]) for i in range(bins[a])]
            for a, n in enumerate(x.shape[2:])
        )
        for (i, row), (j, column) in itertools.product(enumerate(rows), enumerate(columns)):
            taps = x[images[regions, None, None], :, row.indices[:, :, None], column.indices[:, None]]
            weights = row.weights[:, :, None, None] * column.weights[:, None, :, None]
            inside = row.inside[:, :, None, None] & column.inside[:, None, :, None]
            terms = np.where(inside, np.abs(taps) if peaks else taps * weights, 0)
            largest = peaks or attrs.mode == "max"
            y[regions, :, i, j] = terms.max((1, 2)) if largest else terms.sum((1, 2)) / math.prod(counts)
    return y


def _tolerance(call: kc.Call[Attrs], inputs: kc.Arrays) -> dict[str, kc.Tolerance]:
    """A sample's coordinates are off by a few roundings, which moves its weights, and can put it outside."""
    attrs, lengths = call.attrs, call["x"].shape[2:]
    corners = np.abs(inputs["rois"], dtype=np.float64) * attrs.spatial_scale
    drift = 8 * UNIT_ROUNDOFF * (np.where(corners <= FARTHEST + 1, corners, 0).max(-1) + 1)
    peaks = finite(_pool(inputs, attrs, drift, peaks=True))
    sums = running_sum_error(attrs.sampling_ratio or max(lengths)).relative
    edge = finite(np.abs(_pool(inputs, attrs, drift) - _pool(inputs, attrs, -drift)))
    absolute = (4 * drift[:, None, None, None] + 2 * sums) * peaks + edge
    return {"y": kc.Tolerance(ulps=1, absolute=absolute)}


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
    batch_axes=lambda call: [{"x": 1, "y": 1}, {"rois": 0, "batch_indices": 0, "y": 0}],
    examples=_examples,
    variants=[bins],
    tunables=[kc.WORKGROUP_SIZE, CHANNELS],
)
