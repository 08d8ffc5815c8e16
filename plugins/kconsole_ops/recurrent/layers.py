"""Declares RNN, GRU and LSTM."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

import kconsole as kc
from kconsole_ops.recurrent import definition, variants
from kconsole_ops.recurrent.attributes import GRU, LSTM, RNN
from kconsole_ops.recurrent.definition import Sizes, input_shapes, sizes_of

SWITCHES: dict[type[RNN], dict[str, Any]] = {
    RNN: {},
    GRU: {"linear_before_reset": 1},
    LSTM: {"input_forget": 1},
}


def _inputs(layer: type[RNN]) -> list[kc.Port]:
    optional = ("initial_h", "initial_c", "p") if layer is LSTM else ("initial_h",)
    return [
        kc.Port("x", ("float32",), domain=(-1000, 1000)),
        *(kc.Port(name, like="x", domain=(-4, 4)) for name in "wrb"),
        kc.Port("sequence_lens", ("int32",), optional=True),
        *(kc.Port(name, like="x", optional=True, domain=(-4, 4)) for name in optional),
    ]


def _draw(call: kc.Call[RNN], rng: np.random.Generator) -> kc.Arrays:
    """Draw weights that neither saturate the gates nor make the state chaotic, and lengths of every kind."""
    sizes = sizes_of(call.inputs, call.attrs)
    scales = {"w": 1.5 / math.sqrt(sizes.features or 1), "r": 1 / math.sqrt(sizes.hidden or 1), "b": 0.5}
    drawn = {name: scales.get(name, 1) * rng.uniform(-1, 1, t.shape) for name, t in call.inputs.items()}
    if "sequence_lens" in drawn:
        shortfalls = rng.integers(0, sizes.steps + 1, sizes.batch) * (np.arange(sizes.batch) % 3 == 1)
        drawn["sequence_lens"] = sizes.steps - shortfalls
    return drawn


def _examples(layer: type[RNN], size: int) -> Iterator[kc.Example]:
    """The reference walks the steps one by one, and the weights grow as the square of the hidden size."""
    every = [port.name for port in _inputs(layer)]
    kinds = ("HardSigmoid", "Softsign", "Elu")[: len(layer.DEFAULTS)]
    calls: list[tuple[Sizes, list[str], dict[str, Any]]] = [
        (Sizes(3, 2, 5, min(size, 300)), every[:4], {}),
        (Sizes(min(size, 80), 3, 4, 6), every, {"direction": "bidirectional", **SWITCHES[layer]}),
        (Sizes(2, min(size, 5000), 3, 5), every, {"direction": "reverse", "layout": 1, "clip": 0.75}),
        (Sizes(4, 1, min(size, 5000), 9), every[:4], {"activations": kinds, "activation_alpha": (0.3,)}),
    ]
    for sizes, ports, attrs in calls:
        wanted = input_shapes(sizes, layer(**attrs))
        yield kc.Example({name: wanted[name] for name in ports}, {"hidden_size": sizes.hidden, **attrs})


def _flops(call: kc.Call[RNN]) -> int:
    sizes = sizes_of(call.inputs, call.attrs)
    return 2 * sizes.steps * sizes.batch * (call["w"].size + call["r"].size)


LAYERS = [
    kc.Op(
        name=f"ai.onnx.{layer.__name__}",
        inputs=_inputs(layer),
        outputs=[kc.Port(name, like="x") for name in ("y", "y_h", "y_c")[: 3 if layer is LSTM else 2]],
        attrs=layer,
        shapes=definition.shapes,
        reference=definition.reference,
        variants=[variants.persistent, variants.stepwise],
        tunables=variants.TUNABLES,
        tolerance=definition.tolerance,
        draw=_draw,
        examples=partial(_examples, layer),
        flops=_flops,
        signature="y",
    )
    for layer in (GRU, LSTM, RNN)
]
