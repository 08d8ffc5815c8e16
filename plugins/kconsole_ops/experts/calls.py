"""Draws the inputs of a mixture of experts, and lists the probe's calls."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

import kconsole as kc
from kconsole_ops.experts.definition import Attrs, QuantisedAttrs, Sizes, sizes_of

if TYPE_CHECKING:
    from numpy.random import Generator


def draw(call: kc.Call[Attrs], rng: Generator) -> kc.Arrays:
    """Draw weights that keep each layer's sums near 1, where the activations bend."""
    attrs = call.attrs
    drawn: dict[str, kc.Array] = {"routerT": rng.uniform(-2, 2, call["routerT"].shape)}
    for layer, (_, depth) in sizes_of(call.inputs, attrs).layers(attrs).items():
        codes, scales, size = f"{layer}T", f"{layer}ScalesT", 3 / np.sqrt(depth + 1)
        if scales in call.inputs:
            drawn[codes] = rng.integers(0, 256, call[codes].shape, np.uint8)
            drawn[scales] = rng.uniform(1, 3, call[scales].shape) * size / 2**attrs.bits
        elif codes in call.inputs:
            drawn[codes] = (rng.random(call[codes].shape, np.float32) * 2 - 1) * np.float32(size)
    return drawn


def _example(kind: type[Attrs], sizes: Sizes, ports: str, attrs: Mapping[str, Any]) -> kc.Example:
    shapes = sizes.shapes(kind(**attrs))
    inputs = {"inputT": (sizes.tokens, sizes.hidden), "routerT": (sizes.tokens, sizes.experts)}
    return kc.Example(inputs | {name: shapes[name] for name in ("fc1T", "fc2T", *ports.split())}, attrs)


_SWIGLU = {
    "k": 2,
    "activation_type": "swiglu",
    "swiglu_limit": 1.0,
    "activation_alpha": 1.702,
    "activation_beta": 1.0,
}


def moe_examples(size: int) -> Iterator[kc.Example]:
    silu = {"k": 2, "activation_type": "silu", "normalize_routing_weights": 1}
    yield _example(Attrs, Sizes(size, 4, 12, 8), "fc1BiasT fc2BiasT", {"k": 2})
    yield _example(Attrs, Sizes(2, 5, size, 12), "fc3T fc3BiasT", silu)
    yield _example(Attrs, Sizes(9, 3, 8, size), "fc1BiasT", {**_SWIGLU, "swiglu_fusion": 1})
    yield _example(Attrs, Sizes(3, size + 2, 4, 4), "", {**_SWIGLU, "swiglu_fusion": 2})
    batched = _example(Attrs, Sizes(2 * size, 3, 5, 7), "fc2BiasT", {"activation_type": "gelu"})
    yield replace(batched, inputs={**batched.inputs, "inputT": (2, size, 5)})


def qmoe_examples(size: int) -> Iterator[kc.Example]:
    ports, fused = "fc1ScalesT fc2ScalesT", {**_SWIGLU, "swiglu_fusion": 1, "normalize_routing_weights": 1}
    yield _example(QuantisedAttrs, Sizes(size, 4, 32, 48), ports, {**fused, "block_size": 16})
    yield _example(QuantisedAttrs, Sizes(2, 5, 2 * size, 8), ports, fused)
    yield _example(QuantisedAttrs, Sizes(9, 3, 8, size), ports, {"expert_weight_bits": 8})
