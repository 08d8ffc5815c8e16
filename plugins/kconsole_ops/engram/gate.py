"""Declares EngramGate, which scales a value by how well a key matches a query."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

import kconsole as kc
from kconsole.kit import (
    MACHINE_EPSILON,
    SMALLEST_NORMAL,
    next_power_of_two,
    pairwise_sum_error,
    require_shape,
    shape_of_rank,
    vector_width,
)
from kconsole_ops._shared.activations import Activation
from kconsole_ops._shared.tolerances import finite
from kconsole_wgsl import SHADERS

FLOOR = 1e-6
"""The root is taken of no less than this."""
SIGMOID = Activation("Sigmoid")
SCALES = {"keyT": "keyNormScaleT", "queryT": "queryNormScaleT"}


@dataclass(frozen=True)
class Attrs:
    epsilon: float = 1e-5


def shapes(inputs: Mapping[str, kc.Tensor], attrs: Attrs) -> dict[str, kc.Shape]:
    shape = shape_of_rank(inputs, "keyT", 4, 4)
    require_shape(inputs, "queryT", shape)
    require_shape(inputs, "valueT", (*shape[:2], shape[3]))
    for name in SCALES.values():
        require_shape(inputs, name, shape[2:])
    return {"outputT": shape}


@np.errstate(all="ignore")
def _terms(inputs: kc.Arrays, attrs: Attrs) -> kc.Array:
    """Return the terms of the scaled dot product of the normalised key and query."""
    hidden = np.float64(inputs["keyT"].shape[-1])
    key, query = (
        inputs[x]
        / np.sqrt(np.square(inputs[x]).sum(-1, keepdims=True) / hidden + attrs.epsilon)
        * inputs[scale]
        for x, scale in SCALES.items()
    )
    return np.asarray(key * query / np.sqrt(hidden))


def _signed_root(dot: kc.Array) -> kc.Array:
    return np.asarray(np.sign(dot) * np.sqrt(np.maximum(np.abs(dot), FLOOR)))


def reference(inputs: kc.Arrays, attrs: Attrs) -> kc.Arrays:
    gate = SIGMOID(_signed_root(_terms(inputs, attrs).sum(-1, keepdims=True)))
    return {"outputT": gate * inputs["valueT"][:, :, None]}


def tolerance(call: kc.Call[Attrs], inputs: kc.Arrays) -> dict[str, kc.Tolerance]:
    """The root is steep beside 0, so the error of the dot product is taken through it, both ways."""
    terms, sums = _terms(inputs, call.attrs), pairwise_sum_error(call["keyT"].shape[-1]).relative
    dot = terms.sum(-1, keepdims=True)
    error = (2 * sums + 8 * MACHINE_EPSILON) * np.abs(terms).sum(-1, keepdims=True)
    root = _signed_root(dot)
    reach = np.maximum(root - _signed_root(dot - error), _signed_root(dot + error) - root)
    of_gate = SIGMOID.error(root, reach + 4 * MACHINE_EPSILON * np.abs(root)) + SMALLEST_NORMAL
    return {"outputT": kc.Tolerance(ulps=1, absolute=finite(of_gate * np.abs(inputs["valueT"][:, :, None])))}


def examples(size: int) -> Iterator[kc.Example]:
    for shape, attrs in (((1, 2, 3, size), {}), ((2, size, 2, 16), {"epsilon": 0.25})):
        inputs = dict.fromkeys(SCALES, shape) | dict.fromkeys(SCALES.values(), shape[2:])
        yield kc.Example(inputs | {"valueT": (*shape[:2], shape[3])}, attrs)


def teams(problem: kc.Problem[Attrs]) -> kc.Answer:
    """A team takes the three sums of a row in one reading of the key and the query, and then writes it."""
    y, size = problem["outputT"], problem.tunables["WORKGROUP_SIZE"]
    batch, length, connections, hidden = y.shape
    width = math.gcd(vector_width(y), hidden)
    values = hidden // width
    team = min(next_power_of_two(kc.ceil_div(values, 2)), size)
    by_token = {name: problem[name] for name in ("keyT", "queryT", "valueT", "outputT")}
    uniforms = {"values": values, "connections": connections, "share": 1 / hidden, "floor": FLOOR}
    passes = []
    for part in problem.windows(batch * length, *by_token.values()):
        bindings = {name: kc.read(problem[name], width) for name in SCALES.values()}
        for name, tensor in by_token.items():
            bind, each = kc.write if tensor is y else kc.read, tensor.size // (batch * length)
            bindings[name] = bind(tensor, width, range(part.start * each, part.stop * each))
        passes.append(
            kc.Pass(
                SHADERS / "engram" / "gate.wgsl.jinja",
                bindings=bindings,
                workgroups=kc.ceil_div(len(part) * connections, size // team),
                workgroup_size=size,
                uniforms={
                    **uniforms,
                    "rows": len(part) * connections,
                    "epsilon": float(problem.attrs.epsilon),
                },
                constants={"team": team, "subgroups": "subgroups" in problem.device.features},
                iterations=2 * kc.ceil_div(values, team) + team // 16,
                zero_workgroup_memory=False,
            )
        )
    return passes


GATE = kc.Op(
    name="com.microsoft.EngramGate",
    inputs=[
        kc.Port("keyT"),
        *(kc.Port(name, like="keyT") for name in ("queryT", "valueT", *SCALES.values())),
    ],
    outputs=[kc.Port("outputT", like="keyT")],
    attrs=Attrs,
    shapes=shapes,
    reference=reference,
    variants=[teams],
    tolerance=tolerance,
    draw=lambda call, rng: {name: rng.standard_normal(tensor.shape) for name, tensor in call.inputs.items()},
    examples=examples,
    batch_axes=lambda call: [dict.fromkeys(("keyT", "queryT", "valueT", "outputT"), axis) for axis in (0, 1)],
)
