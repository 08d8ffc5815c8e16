"""Says where the taps of a sliding window fall, from the attributes that pools and convolutions share."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from kconsole import Array, Invalid, Shape, Tensor, ceil_div

MOST_AXES = 3
"""A window slides along at most this many axes."""
LONGEST_AXIS = 2**30
"""With its padding an axis is at most this long, so that no coordinate overflows in a shader."""


@dataclass(frozen=True)
class SlidingAxis:
    """Tap t of output o reads the element at `o * stride + t * dilation - before`, or else padding."""

    length: int
    outputs: int
    taps: int = 1
    stride: int = 1
    dilation: int = 1
    before: int = 0
    after: int = 0

    @property
    def span(self) -> int:
        """This counts the elements from the first tap to the last."""
        return (self.taps - 1) * self.dilation + 1

    @property
    def overhang(self) -> int:
        """The last window passes the end by this much. With `ceil_mode` that can be more than `after`."""
        return max((self.outputs - 1) * self.stride + self.span - self.before - self.length, 0)

    @property
    def filled(self) -> bool:
        """Every window surely holds an element, and not only padding."""
        return self.dilation <= self.length and max(self.before, self.overhang) < self.span

    @property
    def pointwise(self) -> bool:
        """Each output reads only the element at its own place."""
        return (self.taps, self.before, self.outputs) == (1, 0, self.length) and (
            self.stride == 1 or self.length == 1
        )


@dataclass(frozen=True)
class SlidingAttrs:
    """An attribute that is left out, or empty, has its default on every axis."""

    auto_pad: Literal["NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID"] = "NOTSET"
    kernel_shape: tuple[int, ...] = ()
    strides: tuple[int, ...] = ()
    dilations: tuple[int, ...] = ()
    pads: tuple[int, ...] = ()


def spatial_shape(x: Tensor, most: int = MOST_AXES) -> Shape:
    """Return the extents after the batch and the channels. Raise `Invalid` unless there are 1 to `most`."""
    if not 1 <= len(x.shape) - 2 <= most:
        raise Invalid(
            "inputs.x.shape",
            f"must have a batch, channels and 1 to {most} spatial axes, not {len(x.shape)} axes in all",
        )
    return x.shape[2:]


def listed(name: str, values: Sequence[int], count: int, least: int, *, required: bool = False) -> Shape:
    """Return an attribute's `count` values, which default to `least`. Raise `Invalid` for others."""
    if len(values) != count and (values or required):
        raise Invalid(f"attrs.{name}", f"must have {count} values for this input, not {len(values)}")
    if not all(least <= value <= LONGEST_AXIS for value in values):
        raise Invalid(f"attrs.{name}", f"each must be from {least} to 2^30, unlike {list(values)}")
    return tuple(values) or (least,) * count


def declared_axes(attrs: SlidingAttrs, lengths: Shape, kernel: Shape) -> list[SlidingAxis]:
    """Return the axes with the checked attributes and the explicit padding, and as yet no outputs."""
    rank = len(lengths)
    strides, dilations = (
        listed("strides", attrs.strides, rank, 1),
        listed("dilations", attrs.dilations, rank, 1),
    )
    pads = listed("pads", attrs.pads, 2 * rank, 0)
    if attrs.auto_pad != "NOTSET":
        pads = (0,) * 2 * rank
    return [
        SlidingAxis(lengths[i], 0, kernel[i], strides[i], dilations[i], pads[i], pads[rank + i])
        for i in range(rank)
    ]


def sliding_axes(
    attrs: SlidingAttrs, lengths: Shape, kernel: Shape, *, ceil_mode: bool = False
) -> tuple[SlidingAxis, ...]:
    """Return each spatial axis with its padding and its count of windows. `auto_pad` overrides `pads`."""
    axes = []
    for number, axis in enumerate(declared_axes(attrs, lengths, kernel)):
        before, after = axis.before, axis.after
        if attrs.auto_pad.startswith("SAME"):
            outputs = ceil_div(axis.length, axis.stride)
            total = max((outputs - 1) * axis.stride + axis.span - axis.length, 0)
            before = (total + (attrs.auto_pad == "SAME_LOWER")) // 2
            after = total - before
        else:
            room = before + axis.length + after - axis.span
            outputs = (ceil_div(room, axis.stride) if ceil_mode else room // axis.stride) + 1
            if ceil_mode and outputs > 0 and (outputs - 1) * axis.stride >= before + axis.length:
                outputs -= 1  # That window would start in the padding at the end.
        padded = before + axis.length + after
        if outputs < 0:
            message = (
                f"the window spans {axis.span} on spatial axis {number}, which has {padded} with its pads"
            )
            raise Invalid("attrs.kernel_shape", message)
        if max(padded, axis.span) > LONGEST_AXIS:
            raise Invalid("attrs.pads", f"spatial axis {number} is longer than 2^30 with its padding")
        axes.append(SlidingAxis(axis.length, outputs, axis.taps, axis.stride, axis.dilation, before, after))
    return tuple(axes)


def output_shape(axes: Sequence[SlidingAxis]) -> Shape:
    """Return the count of windows on each axis."""
    return tuple(axis.outputs for axis in axes)


def without_unit_axes(axes: Sequence[SlidingAxis]) -> tuple[SlidingAxis, ...]:
    """Drop the axes that have one element and leave it alone, but keep at least one axis."""
    return tuple(a for a in axes if not (a.pointwise and a.length == 1)) or (SlidingAxis(1, 1),)


def sliding_view(x: Array, axes: Sequence[SlidingAxis], fill: float = 0) -> Array:
    """Return x, whose last axes are the spatial ones, as [..., *outputs, *taps], with `fill` for padding."""
    lead = x.ndim - len(axes)
    padded = np.pad(x, [(0, 0)] * lead + [(a.before, a.overhang) for a in axes], constant_values=fill)
    steps = list(zip(axes, padded.strides[lead:], strict=True))
    return np.lib.stride_tricks.as_strided(
        padded,
        (*x.shape[:lead], *output_shape(axes), *(axis.taps for axis in axes)),
        (*padded.strides[:lead], *(a.stride * s for a, s in steps), *(a.dilation * s for a, s in steps)),
        writeable=False,
    )
