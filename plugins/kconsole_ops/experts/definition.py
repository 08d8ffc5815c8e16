"""Defines the attributes, the shapes and the work of a mixture of experts."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import kconsole as kc
from kconsole.kit import require_shape
from kconsole_ops._shared.activations import Activation

_KINDS = {"relu": "Relu", "gelu": "FastGelu", "silu": "Swish", "swiglu": "Swish", "identity": "Identity"}


@dataclass(frozen=True)
class Attrs:
    k: int = 1
    activation_type: Literal["relu", "gelu", "silu", "swiglu", "identity"] = "relu"
    normalize_routing_weights: bool = False
    swiglu_fusion: Literal[0, 1, 2] = 0
    swiglu_limit: float | None = None
    activation_alpha: float = 1.0
    activation_beta: float = 0.0
    use_sparse_mixer: Literal[0] = 0

    @property
    def swiglu(self) -> bool:
        return self.activation_type == "swiglu"

    @property
    def fusion(self) -> int:
        """At 1 the rows of fc1 alternate between gate and linear part. At 2 the gate's come first."""
        return self.swiglu_fusion if self.swiglu else 0

    @property
    def activation(self) -> Activation:
        return Activation(_KINDS[self.activation_type], self.activation_alpha if self.swiglu else 1.0)

    @property
    def limit(self) -> float:
        return self.swiglu_limit if self.swiglu and self.swiglu_limit is not None else math.inf

    @property
    def linear_offset(self) -> float:
        return self.activation_beta if self.swiglu else 0.0

    @property
    def normalises(self) -> bool:
        """The routing weights are a softmax over the chosen experts, not over all."""
        return self.normalize_routing_weights

    @property
    def bits(self) -> int:
        """A weight has this many, or 0 if it is a float."""
        return 0

    @property
    def block(self) -> int:
        return 0

    @property
    def per_element(self) -> int:
        """An element of a weight's tensor holds this many."""
        return 8 // self.bits if self.bits else 1


@dataclass(frozen=True)
class QuantisedAttrs(Attrs):
    expert_weight_bits: Literal[4, 8] = 4
    block_size: int = 0
    quant_type: Literal["int"] = "int"
    weights_prepacked: Literal[-1, 0] = -1

    def __post_init__(self) -> None:
        if (size := self.block_size) and (size < 16 or size & (size - 1)):
            raise kc.Invalid("attrs.block_size", f"must be a power of two from 16, not {size}")

    @property
    def normalises(self) -> bool:
        return True

    @property
    def bits(self) -> int:
        return self.expert_weight_bits

    @property
    def block(self) -> int:
        return self.block_size


@dataclass(frozen=True)
class Sizes:
    tokens: int
    experts: int
    hidden: int
    inter: int

    def layers(self, attrs: Attrs) -> dict[str, tuple[int, int]]:
        """Return the outputs and the inputs of each layer of an expert."""
        first = (self.inter * (2 if attrs.fusion else 1), self.hidden)
        return {"fc1": first, "fc3": (self.inter, self.hidden), "fc2": (self.hidden, self.inter)}

    def shapes(self, attrs: Attrs) -> dict[str, kc.Shape]:
        """Return the shape of every input that a layer can have."""
        shapes: dict[str, kc.Shape] = {}
        for layer, (rows, depth) in self.layers(attrs).items():
            shapes[f"{layer}T"] = (self.experts, rows, depth // attrs.per_element)
            shapes[f"{layer}BiasT"] = (self.experts, rows)
            shapes[f"{layer}ScalesT"] = (self.experts, rows, *([depth // attrs.block] if attrs.block else []))
        return shapes


def sizes_of(inputs: Mapping[str, kc.Tensor] | kc.Arrays, attrs: Attrs) -> Sizes:
    x, (experts, _, length) = inputs["inputT"].shape, inputs["fc2T"].shape
    return Sizes(math.prod(x[:-1]), experts, x[-1], length * attrs.per_element)


def shapes(inputs: Mapping[str, kc.Tensor], attrs: Attrs) -> dict[str, kc.Shape]:
    for name, ranks in (("inputT", (2, 3)), ("fc2T", (3,))):
        if (rank := len(inputs[name].shape)) not in ranks:
            raise kc.Invalid(
                f"inputs.{name}.shape", f"must have {' or '.join(map(str, ranks))} axes, not {rank}"
            )
    sizes = sizes_of(inputs, attrs)
    require_shape(inputs, "routerT", (sizes.tokens, sizes.experts))
    if not 1 <= attrs.k <= sizes.experts:
        raise kc.Invalid("attrs.k", f"must be from 1 to the {sizes.experts} experts, not {attrs.k}")
    if sizes.hidden % attrs.per_element:
        raise kc.Invalid("inputs.inputT.shape", "must end in an even extent, since a byte holds two weights")
    if attrs.block and (sizes.hidden % attrs.block or sizes.inter % attrs.block):
        raise kc.Invalid(
            "attrs.block_size", f"must divide both layers' inputs, {sizes.hidden} and {sizes.inter}"
        )
    if attrs.swiglu and ("fc3T" in inputs) == bool(attrs.fusion):
        raise kc.Invalid("attrs.swiglu_fusion", "must be 0 with fc3T, and 1 or 2 without it")
    if "fc3BiasT" in inputs and "fc3T" not in inputs:
        raise kc.Invalid("inputs.fc3BiasT", "needs fc3T")
    for name, shape in sizes.shapes(attrs).items():
        require_shape(inputs, name, shape)
    return {"outputT": inputs["inputT"].shape}


def flops(call: kc.Call[Attrs]) -> float:
    sizes = sizes_of(call.inputs, call.attrs)
    layers = [shape for layer, shape in sizes.layers(call.attrs).items() if f"{layer}T" in call.inputs]
    return 2 * sizes.tokens * call.attrs.k * sum(map(math.prod, layers))


def moved_bytes(call: kc.Call[Attrs]) -> float:
    """Count the weights of as many experts as an even routing would choose."""
    sizes = sizes_of(call.inputs, call.attrs)
    chosen = 1 - (1 - call.attrs.k / sizes.experts) ** sizes.tokens
    weights = sum(tensor.nbytes for name, tensor in call.inputs.items() if name.startswith("fc"))
    return 2 * call["inputT"].nbytes + call["routerT"].nbytes + round(chosen * weights)
