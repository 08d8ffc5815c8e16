"""Declares BiasAdd, GatedAdd and LinearAttentionGate."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

import kconsole as kc
from kconsole.kit import MACHINE_EPSILON, SMALLEST_NORMAL, View, require_shape, shape_of_rank
from kconsole_ops._shared.activations import Activation
from kconsole_ops._shared.tolerances import finite
from kconsole_ops._shared.vector_map import VectorMap
from kconsole_ops.activation import common

Inputs = Mapping[str, kc.Tensor]
SOFTPLUS, SIGMOID = Activation("Softplus"), Activation("Sigmoid")


def _bias_add_shapes(inputs: Inputs, attrs: None) -> dict[str, kc.Shape]:
    shape = shape_of_rank(inputs, "X", 3, 3)
    require_shape(inputs, "bias", shape[-1:])
    require_shape(inputs, "skip", shape)
    return {"Y": shape}


def _bias_add_tolerance(call: kc.Call[None], inputs: kc.Arrays) -> dict[str, kc.Tolerance]:
    """The three terms may be added in any order."""
    sizes = np.abs(inputs["X"]) + np.abs(inputs["bias"]) + np.abs(inputs["skip"])
    return {"Y": kc.Tolerance(ulps=1, absolute=finite(MACHINE_EPSILON * sizes))}


BIAS_ADD = common.declare(
    lambda problem: VectorMap(
        template=common.FOLDER / "bias_add.wgsl.jinja",
        inputs={"x": problem["X"], "skip": problem["skip"]},
        outputs={"y": problem["Y"]},
        extents=common.rows_of(problem["Y"]),
        views={"bias": common.by_column(problem["bias"])},
    ),
    name="com.microsoft.BiasAdd",
    inputs=[kc.Port("X"), kc.Port("bias", like="X"), kc.Port("skip", like="X")],
    outputs=[kc.Port("Y", like="X")],
    shapes=_bias_add_shapes,
    reference=lambda inputs, attrs: {"Y": inputs["X"] + inputs["bias"] + inputs["skip"]},
    tolerance=_bias_add_tolerance,
    examples=lambda size: (kc.Example({"X": s, "bias": s[-1:], "skip": s}) for s in common.row_shapes(size)),
)


def _gated_add_shapes(inputs: Inputs, attrs: None) -> dict[str, kc.Shape]:
    shape = shape_of_rank(inputs, "X", 1)
    require_shape(inputs, "Y", shape)
    require_shape(inputs, "gate", (*shape[:-1], 1))
    return {"output": shape}


def _gated_add(inputs: kc.Arrays, attrs: None, call: kc.Call[None]) -> kc.Arrays:
    with np.errstate(all="ignore"):
        return {"output": inputs["X"] + kc.round_to(inputs["Y"] * inputs["gate"], call["X"].dtype)}


def _gated_add_tolerance(call: kc.Call[None], inputs: kc.Arrays) -> dict[str, kc.Tolerance]:
    """A float32 product may round the other way. That of two float16 is exact until it is rounded."""
    error = finite(MACHINE_EPSILON * np.abs(inputs["Y"] * inputs["gate"]))
    return {"output": kc.Tolerance(ulps=1, absolute=error if call["X"].dtype == "float32" else 0.0)}


GATED_ADD = common.declare(
    lambda problem: VectorMap(
        template=common.FOLDER / "gated_add.wgsl.jinja",
        inputs={"x": problem["X"], "gated": problem["Y"]},
        outputs={"y": problem["output"]},
        extents=common.rows_of(problem["X"]),
        views={"gate": View(problem["gate"], (1, 0))},
    ),
    name="com.microsoft.GatedAdd",
    inputs=[kc.Port("X"), kc.Port("Y", like="X"), kc.Port("gate", like="X")],
    outputs=[kc.Port("output", like="X")],
    shapes=_gated_add_shapes,
    reference=_gated_add,
    tolerance=_gated_add_tolerance,
    examples=lambda size: (
        kc.Example({"X": s, "Y": s, "gate": (*s[:-1], 1)}) for s in common.row_shapes(size)
    ),
)


def _gate_shapes(inputs: Inputs, attrs: None, call: kc.Call[None]) -> dict[str, kc.Shape]:
    if "betaT" in call.outputs and "bT" not in inputs:
        raise kc.Invalid("outputs.betaT", "needs the input bT")
    shape = shape_of_rank(inputs, "aT", 1)
    require_shape(inputs, "dtBiasT", shape[-1:])
    require_shape(inputs, "decayScaleT", shape[-1:])
    require_shape(inputs, "bT", shape)
    return {"decayT": shape} | ({"betaT": shape} if "bT" in inputs else {})


@np.errstate(all="ignore")
def _gate(inputs: kc.Arrays, attrs: None) -> kc.Arrays:
    decay = inputs["decayScaleT"] * SOFTPLUS(inputs["aT"] + inputs["dtBiasT"])
    return {"decayT": decay} | ({"betaT": SIGMOID(inputs["bT"])} if "bT" in inputs else {})


def _gate_tolerance(call: kc.Call[None], inputs: kc.Arrays) -> dict[str, kc.Tolerance]:
    x = inputs["aT"] + inputs["dtBiasT"]
    error = (SOFTPLUS.error(x, MACHINE_EPSILON * np.abs(x)) + SMALLEST_NORMAL) * np.abs(inputs["decayScaleT"])
    errors = {"decayT": finite(error)} | (
        {"betaT": SIGMOID.error(inputs["bT"])} if "betaT" in call.outputs else {}
    )
    return {name: kc.Tolerance(ulps=1, absolute=error) for name, error in errors.items()}


def _gate_examples(size: int) -> Iterator[kc.Example]:
    both, alone = common.row_shapes(size)
    for shape, inputs, outputs in ((both, {"bT": both}, {"betaT": both}), (alone, {}, {})):
        vectors = dict.fromkeys(("dtBiasT", "decayScaleT"), shape[-1:])
        yield kc.Example({"aT": shape, **vectors, **inputs}, outputs={"decayT": shape, **outputs})


def _gate_map(problem: kc.Problem[Any]) -> VectorMap:
    both = "betaT" in problem.outputs
    return VectorMap(
        template=common.FOLDER / "attention_gate.wgsl.jinja",
        inputs={"a": problem["aT"]} | ({"b": problem["bT"]} if both else {}),
        outputs={"decay": problem["decayT"]} | ({"beta": problem["betaT"]} if both else {}),
        extents=common.rows_of(problem["aT"]),
        views={
            "bias": common.by_column(problem["dtBiasT"]),
            "scale": common.by_column(problem["decayScaleT"]),
        },
    )


LINEAR_ATTENTION_GATE = common.declare(
    _gate_map,
    name="com.microsoft.LinearAttentionGate",
    inputs=[
        kc.Port("aT", specials=common.SPECIALS),
        kc.Port("dtBiasT", ("float32",)),
        kc.Port("decayScaleT", ("float32",)),
        kc.Port("bT", like="aT", optional=True, specials=common.SPECIALS),
    ],
    outputs=[kc.Port("decayT", like="aT"), kc.Port("betaT", like="aT", optional=True)],
    shapes=_gate_shapes,
    reference=_gate,
    tolerance=_gate_tolerance,
    examples=_gate_examples,
)

OPS = [BIAS_ADD, GATED_ADD, LINEAR_ATTENTION_GATE]
