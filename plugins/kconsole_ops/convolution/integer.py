"""Declares ConvInteger and the two QLinearConv, which convolve 8-bit integers less their zero points."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

import kconsole as kc
from kconsole.kit import require_shape
from kconsole_ops._shared.draws import any_integers
from kconsole_ops._shared.requantise import requantised
from kconsole_ops._shared.sliding import sliding_axes, spatial_shape, without_unit_axes
from kconsole_ops.convolution import definition, geometry, variants
from kconsole_ops.convolution.examples import conv_examples
from kconsole_ops.convolution.problem import Convolution, Finish

if TYPE_CHECKING:
    from numpy.random import Generator

BYTES = ("uint8", "int8")
_SPREAD = 74.0
"""This is the standard deviation of a random byte."""


@dataclass(frozen=True)
class LayoutAttrs(geometry.ConvAttrs):
    channels_last: bool = False


def _order(attrs: geometry.ConvAttrs, rank: int) -> list[int]:
    """Return the axes of x or y in the order of Conv: the batch, the channels, and the spatial ones."""
    last = isinstance(attrs, LayoutAttrs) and attrs.channels_last
    return [0, rank - 1, *range(1, rank - 1)] if last else list(range(rank))


def _channels_first(tensor: kc.Tensor, attrs: geometry.ConvAttrs) -> kc.Tensor:
    shape = tuple(tensor.shape[axis] for axis in _order(attrs, len(tensor.shape)))
    return kc.Tensor(f"{tensor.name}_planes", tensor.dtype, shape)


def _shapes(inputs: Mapping[str, kc.Tensor], attrs: geometry.ConvAttrs) -> dict[str, kc.Shape]:
    spatial_shape(inputs["x"])
    y = geometry.conv_shapes({"x": _channels_first(inputs["x"], attrs), "w": inputs["w"]}, attrs)["y"]
    require_shape(inputs, "B", y[1:2])
    for name, tensor in inputs.items():
        if name[:2] in ("x_", "y_") and tensor.size != 1:
            raise kc.Invalid(f"inputs.{name}.shape", f"must have one element, not {tensor.size}")
        if name[:2] == "w_" and tensor.size != 1 and tensor.shape != y[1:2]:
            message = f"must have one element, or one for each of {y[1]} filters, not {list(tensor.shape)}"
            raise kc.Invalid(f"inputs.{name}.shape", message)
    return {"y": tuple(y[axis] for axis in np.argsort(_order(attrs, len(y))))}


def _sums(inputs: kc.Arrays, attrs: geometry.ConvAttrs) -> kc.Array:
    """These are exact in float64, which NumPy multiplies far faster than integers. Channels come first."""
    x, w = inputs["x"].transpose(_order(attrs, inputs["x"].ndim)), inputs["w"]
    x_zero, w_zero = (inputs.get(f"{name}_zero_point", np.zeros(1)).astype(np.float64) for name in "xw")
    centred = w - w_zero.reshape(-1, *[1] * (w.ndim - 1))
    return definition.correlate(x - x_zero.item(), centred, attrs).astype(np.int64)


def _qlinear_conv(inputs: kc.Arrays, attrs: geometry.ConvAttrs, call: kc.Call[Any]) -> kc.Arrays:
    rank = inputs["x"].ndim
    bias, x_scale, w_scale, y_scale, zero_point = (
        definition.per_channel(inputs.get(name, np.zeros(1, np.int64)), rank)
        for name in ("B", "x_scale", "w_scale", "y_scale", "y_zero_point")
    )
    y = requantised(_sums(inputs, attrs) + bias, x_scale, w_scale, y_scale, zero_point, call["y"].dtype)
    return {"y": y.transpose(np.argsort(_order(attrs, rank)))}


def _scalar(call: kc.Call[Any], name: str) -> float:
    """Return the one value of a host port, or 0 where the call has none."""
    return (call[name].values or (0,))[0] if name in call.inputs else 0


def _middle(tensor: kc.Tensor) -> int:
    return 128 if tensor.dtype == "uint8" else 0


def _draw(call: kc.Call[Any], rng: Generator) -> kc.Arrays:
    """Draw any bytes. With scales, centre the weights and spread y over its range."""
    tensors = {name: call[name] for name in ("x", "w", "w_zero_point") if name in call.inputs}
    drawn = {name: any_integers(tensor.dtype, tensor.shape, rng) for name, tensor in tensors.items()}
    if "w_scale" not in call.inputs:
        return drawn
    drawn["w_zero_point"] = rng.integers(-3, 4, call["w_zero_point"].shape) + _middle(call["w"])
    terms, mean = max(definition.term_count(call), 1), _middle(call["x"]) - _scalar(call, "x_zero_point")
    spread = math.hypot(math.sqrt(terms) * _SPREAD * math.hypot(_SPREAD, mean), 2 * terms * mean)
    ratio = np.clip(np.nan_to_num(_scalar(call, "y_scale") / (_scalar(call, "x_scale") or 1)), -1e30, 1e30)
    drawn["w_scale"] = rng.uniform(20, 40, call["w_scale"].shape) / spread * ratio
    if "B" in call.inputs:
        drawn["B"] = np.rint(rng.uniform(-1, 1, call["B"].shape) * min(spread, 2**30)).astype(np.int64)
    return drawn


def _integer_examples(size: int) -> Iterator[kc.Example]:
    for number, example in enumerate(conv_examples(size)):
        x, w = example.inputs["x"], example.inputs["w"]
        points = {"x_zero_point": np.array(93), "w_zero_point": () if number % 2 else w[:1]}
        yield kc.Example({"x": x, "w": w, **(points if number < 4 else {})}, example.attrs)


def _qlinear_examples(size: int) -> Iterator[kc.Example]:
    scalars = {"x_scale": 0.02, "x_zero_point": 93, "y_scale": 0.3, "y_zero_point": 60}
    for example in conv_examples(size):
        inputs = {"B" if name == "bias" else name: shape for name, shape in example.inputs.items()}
        inputs |= {"w_scale": inputs.get("B", ()), "w_zero_point": inputs.get("B", ())}
        yield kc.Example(inputs | {name: np.array(value) for name, value in scalars.items()}, example.attrs)


def _layout_examples(size: int) -> Iterator[kc.Example]:
    for number, example in enumerate(_qlinear_examples(size)):
        images, channels, *lengths = example.inputs["x"]
        inputs = {**example.inputs, "x": (images, *lengths, channels)}
        yield example if number == 1 else kc.Example(inputs, {**example.attrs, "channels_last": 1})


def _convolution(call: kc.Call[Any]) -> Convolution:
    """Return the work. With `channels_last`, its x and y are scratch."""
    x, w, y, attrs = call["x"], call["w"], call["y"], call.attrs
    if isinstance(attrs, LayoutAttrs) and attrs.channels_last:
        x, y = _channels_first(x, attrs), _channels_first(y, attrs)
    finish = Finish("sum")
    if "w_scale" in call.inputs:
        uniforms: dict[str, Any] = {name: float(_scalar(call, name)) for name in ("x_scale", "y_scale")}
        uniforms["y_zero"] = np.int32(_scalar(call, "y_zero_point"))
        bias = {"addend": call["B"]} if "B" in call.inputs else {}
        finish = Finish("requantised", {"w_scale": call["w_scale"], **bias}, uniforms=uniforms)
    axes = without_unit_axes(sliding_axes(attrs, x.shape[2:], w.shape[2:]))
    x_zero = int(_scalar(call, "x_zero_point"))
    return Convolution(x, w, y, attrs.group, axes, finish, x_zero, call.inputs.get("w_zero_point"))


def _between_transposes(form: variants.Form) -> variants.Form:
    @functools.wraps(form)
    def between_transposes(problem: kc.Problem[Any], conv: Convolution) -> kc.Answer:
        answer = form(problem, conv)
        if isinstance(answer, kc.Wrong) or not problem.attrs.channels_last:
            return answer
        order = _order(problem.attrs, len(conv.x.shape))
        before, after = (
            problem.select("ai.onnx.Transpose", {"x": source}, {"y": target}, attrs={"perm": perm})
            for source, target, perm in (
                (problem["x"], conv.x, order),
                (conv.y, problem["y"], np.argsort(order).tolist()),
            )
        )
        if isinstance(answer, kc.Slow):
            return replace(answer, passes=[*before, *answer.passes, *after])
        return [*before, *answer, *after]

    return between_transposes


_X, _W = (kc.Port(name, BYTES, domain=(-128.0, 255.0)) for name in "xw")
CONV_INTEGER = kc.Op(
    name="ai.onnx.ConvInteger",
    inputs=[
        _X,
        _W,
        kc.Port("x_zero_point", like="x", optional=True, host=True),
        kc.Port("w_zero_point", like="w", optional=True),
    ],
    outputs=[kc.Port("y", ("int32",))],
    attrs=geometry.ConvAttrs,
    shapes=_shapes,
    reference=lambda inputs, attrs: {"y": _sums(inputs, attrs)},
    draw=_draw,
    flops=definition.flops,
    batch_axes=geometry.image_axis,
    signature="x",
    examples=_integer_examples,
    variants=variants.variants(_convolution, variants.INTEGER_FORMS),
    tunables=variants.TUNABLES,
)
QLINEAR_CONV = replace(
    CONV_INTEGER,
    name="ai.onnx.QLinearConv",
    inputs=[
        _X,
        kc.Port("x_scale", ("float32",), host=True),
        kc.Port("x_zero_point", like="x", host=True),
        _W,
        kc.Port("w_scale", ("float32",)),
        kc.Port("w_zero_point", like="w"),
        kc.Port("y_scale", ("float32",), host=True),
        kc.Port("y_zero_point", BYTES, host=True),
        kc.Port("B", ("int32",), optional=True),
    ],
    outputs=[kc.Port("y", like="y_zero_point")],
    reference=_qlinear_conv,
    examples=_qlinear_examples,
)
MICROSOFT_QLINEAR_CONV = replace(
    QLINEAR_CONV,
    name="com.microsoft.QLinearConv",
    attrs=LayoutAttrs,
    examples=_layout_examples,
    variants=variants.variants(_convolution, [_between_transposes(form) for form in variants.INTEGER_FORMS]),
)
