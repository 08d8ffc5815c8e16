"""Declares SkipGroupNorm: a sum, rounded to the dtype, and then GroupNorm."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import asdict

import numpy as np

import kconsole as kc
from kconsole.kit import View, dense_strides, require_shape, shape_of_rank
from kconsole_ops.normalisation import common
from kconsole_ops.normalisation.groups import FUSED_TUNABLES, FusedAttrs, fused_calls


def _by_channel(x: kc.Shape, channels_last: bool) -> kc.Shape:
    """Return the shape of x with 1 for each axis of its pixels."""
    ones = (1,) * (len(x) - 2)
    return (x[0], *ones, x[-1]) if channels_last else (*x[:2], *ones)


def shapes(inputs: Mapping[str, kc.Tensor], attrs: FusedAttrs) -> dict[str, kc.Shape]:
    x = shape_of_rank(inputs, "X", 3)
    channels = attrs.grouping(inputs["X"]).channels
    for name in ("gamma", "beta", "bias"):
        require_shape(inputs, name, (channels,))
    require_shape(inputs, "skip", x, _by_channel(x, attrs.channels_last), (x[0], channels))
    return {"Y": x, "S": x}


def _addend_shapes(call: kc.Call[FusedAttrs]) -> dict[str, kc.Shape]:
    """Return the shapes in which the addends broadcast against X."""
    x = call["X"].shape
    by_channel = _by_channel(x, call.attrs.channels_last)
    skip = x if call["skip"].shape == x else by_channel
    return {"skip": skip} | ({"bias": by_channel[1:]} if "bias" in call.inputs else {})


def _sum(inputs: kc.Arrays, call: kc.Call[FusedAttrs]) -> kc.Array:
    addends = {name: inputs[name].reshape(shape) for name, shape in _addend_shapes(call).items()}
    return kc.round_to(common.float32_sum({**inputs, **addends}, "X", "skip", "bias"), call["X"].dtype)


def reference(inputs: kc.Arrays, attrs: FusedAttrs, call: kc.Call[FusedAttrs]) -> kc.Arrays:
    total = _sum(inputs, call)
    return {"Y": attrs.grouping(call["X"]).reference(total, inputs["gamma"], inputs["beta"]), "S": total}


def tolerance(call: kc.Call[FusedAttrs], inputs: kc.Arrays) -> dict[str, kc.Tolerance]:
    y = call.attrs.grouping(call["X"]).tolerance(_sum(inputs, call), inputs["gamma"], inputs["beta"])
    return {name: y if name == "Y" else kc.Tolerance(ulps=1) for name in call.outputs}


def draw(call: kc.Call[FusedAttrs], rng: np.random.Generator) -> kc.Arrays:
    return dict(zip(("X", "gamma"), call.attrs.grouping(call["X"]).draw(rng), strict=True))


def examples(size: int) -> Iterator[kc.Example]:
    for number, (x, attrs) in enumerate(fused_calls(size)):
        channels = x[-1 if attrs.get("channels_last", True) else 1]
        vectors = dict.fromkeys(("gamma", "beta") if number == 1 else ("gamma", "beta", "bias"), (channels,))
        yield kc.Example({"X": x, "skip": (x[0], channels) if number else x, **vectors}, attrs)


def sum_first(problem: kc.Problem[FusedAttrs]) -> kc.Answer:
    """Writes the sum, and then runs GroupNorm on it."""
    x = problem["X"]
    total = problem.outputs.get("S") or kc.Tensor("sum", x.dtype, x.shape)
    views = {n: View(problem[n], dense_strides(s, len(x.shape))) for n, s in _addend_shapes(problem).items()}
    inputs = {"X": total, "gamma": problem["gamma"], "beta": problem["beta"]}
    return [
        *common.sum_passes(problem, x, x.shape, views, {"sum": total}),
        *problem.select(
            "com.microsoft.GroupNorm",
            inputs,
            {"Y": problem["Y"]},
            attrs=asdict(problem.attrs),
            tunables=problem.tunables,
        ),
    ]


SKIP_GROUP = kc.Op(
    name="com.microsoft.SkipGroupNorm",
    inputs=[
        kc.Port("X"),
        kc.Port("gamma"),
        kc.Port("beta", like="gamma"),
        kc.Port("skip", like="X"),
        kc.Port("bias", like="X", optional=True),
    ],
    outputs=[kc.Port("Y", like="X"), kc.Port("S", like="X", optional=True)],
    attrs=FusedAttrs,
    shapes=shapes,
    reference=reference,
    variants=[sum_first],
    tunables=FUSED_TUNABLES,
    tolerance=tolerance,
    draw=draw,
    examples=examples,
    batch_axes=lambda call: [dict.fromkeys(("X", "skip", *call.outputs), 0)],
)
