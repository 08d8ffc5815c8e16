"""Declares DeformConv, in which each tap of each window is moved by its own offset, and interpolated."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

import kconsole as kc
from kconsole.kit import UNIT_ROUNDOFF, View, fits, require_shape, running_sum_error
from kconsole_ops._shared.product import tiled as tiles
from kconsole_ops._shared.product.problem import LONGEST_CHAIN
from kconsole_ops._shared.product.variants import TUNABLES
from kconsole_ops._shared.sliding import output_shape, sliding_axes
from kconsole_ops._shared.tolerances import finite
from kconsole_ops.convolution import definition, geometry
from kconsole_ops.convolution.implicit import Implicit, joined_images
from kconsole_ops.convolution.problem import float_convolution, template

if TYPE_CHECKING:
    from numpy.random import Generator

FARTHEST = 2.0**24
"""A tap whose offset is this large, or NaN, lies outside the image."""


@dataclass(frozen=True)
class Attrs(geometry.ConvAttrs):
    offset_group: int = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.offset_group < 1:
            raise kc.Invalid("attrs.offset_group", f"must be at least 1, not {self.offset_group}")


def _shapes(inputs: Mapping[str, kc.Tensor], attrs: Attrs) -> dict[str, kc.Shape]:
    y, channels = geometry.conv_shapes(inputs, attrs)["y"], inputs["x"].shape[1]
    if channels % attrs.offset_group:
        raise kc.Invalid("attrs.offset_group", f"{attrs.offset_group} does not divide {channels} channels")
    taps = attrs.offset_group * math.prod(inputs["w"].shape[2:])
    require_shape(inputs, "offset", (y[0], taps * len(y[2:]), *y[2:]))
    require_shape(inputs, "mask", (y[0], taps, *y[2:]))
    return {"y": y}


def _neighbours(starts: kc.Array, offsets: kc.Array, length: int) -> Iterator[tuple[kc.Array, kc.Array]]:
    """Yield the index and the weight of the elements on either side. Outside, the index is `length`."""
    near = np.abs(offsets) < FARTHEST
    offsets = np.where(near, offsets, 0)
    whole = np.floor(offsets)
    for step, weight in enumerate((whole + 1 - offsets, offsets - whole)):
        index = starts + whole.astype(np.int64) + step
        yield np.where(near & (index >= 0) & (index < length), index, length), weight


def _convolve(inputs: kc.Arrays, attrs: Attrs) -> kc.Array:
    x, w = inputs["x"], inputs["w"]
    axes = sliding_axes(attrs, x.shape[2:], w.shape[2:])
    outputs, kernel, rank = output_shape(axes), w.shape[2:], len(axes)
    (images, channels), places, lead = x.shape[:2], math.prod(outputs), (len(x), attrs.offset_group)
    offsets = inputs["offset"].reshape(*lead, math.prod(kernel), rank, places)
    masks = inputs["mask"].reshape(*offsets.shape[:3], places) if "mask" in inputs else None
    padded = np.pad(x, [(0, 0)] * 2 + [(0, 1)] * rank)
    planes = padded.reshape(*lead, channels // attrs.offset_group, math.prod(padded.shape[2:]))
    windows, filters = np.indices(outputs).reshape(rank, places), len(w) // attrs.group
    y = np.zeros((images, attrs.group, filters, places))
    for number, tap in enumerate(np.ndindex(kernel)):
        starts = [
            o * a.stride + t * a.dilation - a.before for o, t, a in zip(windows, tap, axes, strict=True)
        ]
        pairs = [_neighbours(starts[i], offsets[:, :, number, i], a.length) for i, a in enumerate(axes)]
        seen = np.zeros((*planes.shape[:3], places))
        for corner in itertools.product(*pairs):
            index = np.ravel_multi_index([index for index, _ in corner], padded.shape[2:])
            weight = np.prod([weight for _, weight in corner], axis=0)
            seen += weight[:, :, None] * np.take_along_axis(planes, index[:, :, None], -1)
        if masks is not None:
            seen *= masks[:, :, number, None]
        grouped = seen.reshape(images, attrs.group, w.shape[1], places)
        y += definition.tap_weights(w, tap, attrs.group) @ grouped
    bias = definition.per_channel(inputs.get("bias", np.zeros(1)), x.ndim)
    return np.asarray(y.reshape(images, len(w), *outputs) + bias)


def _tolerance(call: kc.Call[Attrs], inputs: kc.Arrays) -> dict[str, kc.Tolerance]:
    """Allow Conv's error. A term also has three roundings for each axis, and the mask's."""
    error = running_sum_error(min(definition.term_count(call), LONGEST_CHAIN))
    magnitudes = {name: array if name == "offset" else np.abs(array) for name, array in inputs.items()}
    share = error.of_terms + (3 * len(call["x"].shape[2:]) + 1) * UNIT_ROUNDOFF
    absolute = share * finite(_convolve(magnitudes, call.attrs))
    return {"y": kc.Tolerance(ulps=1, relative=error.of_total, absolute=absolute)}


def _draw(call: kc.Call[Attrs], rng: Generator) -> kc.Arrays:
    """Draw offsets that reach past the neighbouring elements."""
    return {"offset": rng.uniform(-1.5, 1.5, call["offset"].shape)}


def _examples(size: int) -> Iterator[kc.Example]:
    inputs = {"x": (1, 2, 4, size), "w": (3, 2, 2, 3), "offset": (1, 12, 3, size), "bias": (3,)}
    yield kc.Example(inputs, {"pads": [0, 1, 0, 1]})
    inputs = {"x": (size, 6, 5, 4), "w": (4, 3, 2, 1), "offset": (size, 12, 3, 2), "mask": (size, 6, 3, 2)}
    yield kc.Example(inputs, {"group": 2, "offset_group": 3, "strides": [1, 2], "dilations": [2, 1]})
    yield kc.Example({"x": (2, size, 3, 4, 3), "w": (2, size, 2, 1, 1), "offset": (2, 6, 2, 4, 3)})


def tiled(problem: kc.Problem[Attrs]) -> kc.Answer:
    """Multiplies tiles of the filters and the windows, whose taps are interpolated as they load."""
    conv, attrs = float_convolution(problem), problem.attrs
    conv = replace(conv, axes=sliding_axes(attrs, conv.x.shape[2:], conv.w.shape[2:]))
    moves = {name: problem[name] for name in ("offset", "mask") if name in problem.inputs}
    joined = joined_images(problem, conv) if fits(problem, moves["offset"]) else 1
    product = Implicit(conv, joined).product()
    windows = product.loads["b"]
    views, uniforms = dict(windows.views), dict(windows.uniforms)
    for name, tensor in moves.items():
        image = uniforms[f"{name}_image"] = tensor.size // conv.images
        views[name] = View(tensor, (joined * image, 0, 0, 0, 0, 0), joined * image - 1)
    uniforms |= {"channels": conv.channels, "taps": conv.taps}
    uniforms["offset_channels"] = conv.x.shape[1] // attrs.offset_group
    load = replace(
        windows,
        template=template("deformed"),
        views=views,
        widths={},
        uniforms=uniforms,
        dtype="float32",
        decodes=False,
    )
    return tiles.tiled(problem, replace(product, loads={"b": load}))


DEFORM_CONV = kc.Op(
    name="ai.onnx.DeformConv",
    inputs=[
        kc.Port("x"),
        kc.Port("w", like="x"),
        kc.Port("offset", like="x", specials=(0.0, 1.0, -1.0, np.inf, -np.inf, np.nan)),
        kc.Port("bias", like="x", optional=True),
        kc.Port("mask", like="x", optional=True),
    ],
    outputs=[kc.Port("y", like="x")],
    attrs=Attrs,
    shapes=_shapes,
    reference=lambda inputs, attrs: {"y": _convolve(inputs, attrs)},
    tolerance=_tolerance,
    draw=_draw,
    flops=definition.flops,
    batch_axes=geometry.image_axis,
    signature="x",
    examples=_examples,
    variants=[tiled],
    tunables=TUNABLES,
)
