"""Defines what Conv, FusedConv and ConvTranspose compute, and how far a kernel may be off."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

import kconsole as kc
from kconsole.kit import running_sum_error
from kconsole_ops._shared.activations import Activation
from kconsole_ops._shared.product.problem import LONGEST_CHAIN
from kconsole_ops._shared.sliding import SlidingAxis, output_shape, sliding_axes, sliding_view
from kconsole_ops.convolution.geometry import ConvAttrs, TransposeAttrs, transposed_axes

if TYPE_CHECKING:
    from numpy.random import Generator

ACTIVATION_PARAMS: dict[str, tuple[float | None, ...]] = {
    **dict.fromkeys(("", "Relu", "Sigmoid", "Tanh", "HardSwish", "Softplus", "Erf", "FastGelu"), ()),
    "LeakyRelu": (None,),
    "HardSigmoid": (None, None),
    "Clip": (None, None),
    "QuickGelu": (1.702,),
    "Elu": (1.0,),
    "ThresholdedRelu": (1.0,),
    "Gelu": (0.0,),
}
"""Each of FusedConv's activations has these defaults. A parameter with None is required."""


@dataclass(frozen=True)
class FusedAttrs(ConvAttrs):
    activation: str = ""
    activation_params: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        activation_of(self)


def activation_of(attrs: ConvAttrs) -> Activation:
    """Return the function that follows the sum. Raise `Invalid` where the attributes name none."""
    if not isinstance(attrs, FusedAttrs):
        return Activation()
    name, given = attrs.activation, attrs.activation_params
    if name not in ACTIVATION_PARAMS:
        names = ", ".join(filter(None, sorted(ACTIVATION_PARAMS)))
        raise kc.Invalid("attrs.activation", f"must be left out or one of {names}, not {name!r}")
    defaults = ACTIVATION_PARAMS[name]
    values = [value for value in (*given, *defaults[len(given) :]) if value is not None]
    if len(values) != len(defaults):
        message = f"{name or 'no activation'} takes {len(defaults)} value(s), not {len(given)}"
        raise kc.Invalid("attrs.activation_params", message)
    if name == "Gelu":
        return Activation("FastGelu" if values[0] else "Gelu")
    return Activation({"": "Identity", "QuickGelu": "Swish"}.get(name, name), *values)


def per_channel(values: kc.Array, rank: int) -> kc.Array:
    """Shape a value for each channel so that it broadcasts over a tensor of that rank."""
    return values.reshape(-1, *[1] * (rank - 2))


def tap_weights(w: kc.Array, tap: Any, groups: int) -> kc.Array:
    """Return a matrix for each group. It is a copy, since older NumPy multiplies a view without BLAS."""
    return w[..., *tap].reshape(groups, len(w) // groups, w.shape[1]).copy()


def correlate(x: kc.Array, w: kc.Array, attrs: ConvAttrs) -> kc.Array:
    """Return the sums of a convolution. Padding is zeros."""
    axes = sliding_axes(attrs, x.shape[2:], w.shape[2:])
    windows, outputs = sliding_view(x, axes), output_shape(axes)
    groups, filters, channels = attrs.group, len(w) // attrs.group, w.shape[1]
    y = np.zeros((len(x), groups, filters, math.prod(outputs)))
    for tap in np.ndindex(w.shape[2:]):
        seen = windows[..., *tap].reshape(len(x), groups, channels, y.shape[-1])
        y += tap_weights(w, tap, groups) @ np.ascontiguousarray(seen)
    return y.reshape(len(x), len(w), *outputs)


def overlap_add(lead: kc.Shape, axes: Sequence[SlidingAxis], values: Callable[[Any], kc.Array]) -> kc.Array:
    """Add the `values` of each tap, one for every window, to the elements that the tap lies on."""
    padded: Any = np.zeros((*lead, *(a.before + a.length + a.overhang for a in axes)))
    for tap in np.ndindex(*(axis.taps for axis in axes)):
        starts = [t * axis.dilation for t, axis in zip(tap, axes, strict=True)]
        places = [slice(s, s + a.outputs * a.stride, a.stride) for s, a in zip(starts, axes, strict=True)]
        padded[..., *places] += values(tap).reshape(*lead, *output_shape(axes))
    return np.asarray(padded[..., *(slice(a.before, a.before + a.length) for a in axes)])


def _transposed(x: kc.Array, w: kc.Array, attrs: TransposeAttrs) -> kc.Array:
    groups, channels, filters = attrs.group, len(w) // attrs.group, w.shape[1]
    planes = x.reshape(len(x), groups, channels, math.prod(x.shape[2:]))
    return overlap_add(
        (len(x), groups * filters),
        transposed_axes(attrs, x.shape[2:], w.shape[2:]),
        lambda tap: tap_weights(w, tap, groups).mT @ planes,
    )


def _linear(inputs: kc.Arrays, attrs: ConvAttrs) -> kc.Array:
    """Return what comes before the activation."""
    x, w = inputs["x"], inputs["w"]
    y = _transposed(x, w, attrs) if isinstance(attrs, TransposeAttrs) else correlate(x, w, attrs)
    return np.asarray(y + per_channel(inputs.get("bias", np.zeros(1)), y.ndim) + inputs.get("zResidual", 0))


def reference(inputs: kc.Arrays, attrs: ConvAttrs) -> kc.Arrays:
    return {"y": activation_of(attrs)(_linear(inputs, attrs))}


def term_count(call: kc.Call[Any]) -> int:
    """Return the most products in one element of y."""
    w = call["w"].shape
    if not isinstance(call.attrs, TransposeAttrs):
        return math.prod(w[1:])
    axes = transposed_axes(call.attrs, call["x"].shape[2:], w[2:])
    taps = (kc.ceil_div(a.taps, a.stride // math.gcd(a.stride, a.dilation)) for a in axes)
    return w[0] // call.attrs.group * math.prod(taps)


def flops(call: kc.Call[Any]) -> float:
    driver = call["x" if isinstance(call.attrs, TransposeAttrs) else "y"]
    return 2 * driver.size * math.prod(call["w"].shape[1:])


def tolerance(call: kc.Call[ConvAttrs], inputs: kc.Arrays) -> dict[str, kc.Tolerance]:
    """Allow the error of the longest running sum, and what the activation makes of it."""
    error = running_sum_error(min(term_count(call), LONGEST_CHAIN))
    sizes = _linear({name: np.abs(array, dtype=np.float64) for name, array in inputs.items()}, call.attrs)
    absolute = error.of_terms * np.nan_to_num(sizes, posinf=0.0)
    activation = activation_of(call.attrs)
    if activation.kind == "Identity":
        return {"y": kc.Tolerance(ulps=1, relative=error.of_total, absolute=absolute)}
    sums = _linear(inputs, call.attrs)
    absolute = activation.error(sums, absolute + error.of_total * np.abs(sums))
    return {"y": kc.Tolerance(ulps=1, absolute=absolute)}


def draw(call: kc.Call[ConvAttrs], rng: Generator) -> kc.Arrays:
    """Draw weights that keep the sums near 1, where an activation bends."""
    return {"w": rng.uniform(-4, 4, call["w"].shape) / math.sqrt(max(term_count(call), 4))}
