"""Declares BatchNormalization, for inference."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

import kconsole as kc
from kconsole.kit import MACHINE_EPSILON, View, axis_split, require_shape, shape_of_rank
from kconsole_ops._shared.tolerances import finite
from kconsole_ops._shared.vector_map import MAP_TUNABLES, VectorMap, map_variants
from kconsole_ops.normalisation import common

VECTORS = ("scale", "b", "inputMean", "inputVar")


@dataclass(frozen=True)
class Attrs:
    epsilon: float = 1e-5
    momentum: float = 0.9
    """It only affects training."""
    training_mode: int = 0

    def __post_init__(self) -> None:
        if self.training_mode:
            raise kc.Invalid("attrs.training_mode", "can only be 0: the op is for inference")


def shapes(inputs: Mapping[str, kc.Tensor], attrs: Attrs) -> dict[str, kc.Shape]:
    x = shape_of_rank(inputs, "x", 2)
    for name in VECTORS:
        require_shape(inputs, name, x[1:2])
    return {"y": x}


@np.errstate(all="ignore")
def _terms(inputs: kc.Arrays, attrs: Attrs) -> tuple[kc.Array, kc.Array]:
    x = inputs["x"]
    scale, b, mean, variance = (inputs[name].reshape(x.shape[1], *[1] * (x.ndim - 2)) for name in VECTORS)
    return (x - mean) / np.sqrt(variance + attrs.epsilon) * scale, b


def tolerance(call: kc.Call[Attrs], inputs: kc.Arrays) -> dict[str, kc.Tolerance]:
    """The inverse root has 2 ULP, and there are four more roundings before the bias."""
    scaled, _ = _terms(inputs, call.attrs)
    return {"y": kc.Tolerance(ulps=1, absolute=finite(5 * MACHINE_EPSILON * np.abs(scaled)))}


def draw(call: kc.Call[Attrs], rng: np.random.Generator) -> kc.Arrays:
    channels = call["scale"].shape
    return {"scale": common.draw_gains(channels, rng), "inputVar": 2.0 ** rng.uniform(-8, 4, channels)}


def examples(size: int) -> Iterator[kc.Example]:
    for x, attrs in (((2, 3, size), {}), ((3, size), {"epsilon": 0.25}), ((size, 5, 2, 2), {})):
        yield kc.Example({"x": x} | dict.fromkeys(VECTORS, x[1:2]), attrs)


def _map(problem: kc.Problem[Attrs]) -> VectorMap:
    split = axis_split(problem["x"].shape, 1)
    return VectorMap(
        template=common.FOLDER / "batch.wgsl.jinja",
        inputs={"x": problem["x"]},
        outputs={"y": problem["y"]},
        extents=(split.outer, split.length, split.inner),
        views={name: View(problem[name], (0, 1, 0)) for name in VECTORS},
        uniforms={"epsilon": float(problem.attrs.epsilon)},
    )


BATCH = kc.Op(
    name="ai.onnx.BatchNormalization",
    inputs=[
        kc.Port("x"),
        *(kc.Port(name, like="x") for name in VECTORS[:-1]),
        kc.Port("inputVar", like="x", domain=(0, math.inf)),
    ],
    outputs=[kc.Port("y", like="x")],
    attrs=Attrs,
    shapes=shapes,
    reference=lambda inputs, attrs: {"y": np.add(*_terms(inputs, attrs))},
    variants=map_variants(_map),
    tunables=MAP_TUNABLES,
    tolerance=tolerance,
    draw=draw,
    examples=examples,
    batch_axes=lambda call: [{"x": axis, "y": axis} for axis in range(len(call["x"].shape)) if axis != 1],
)
