"""Declares MatMulBnb4, whose weights are in the two 4-bit formats of bitsandbytes."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import numpy as np

import kconsole as kc
from kconsole.kit import require_shape
from kconsole_ops._shared.draws import any_integers
from kconsole_ops._shared.product.matmul import draw_terms
from kconsole_ops._shared.product.problem import Product
from kconsole_ops._shared.product.variants import product_variants
from kconsole_ops._shared.product.weight_dots import WEIGHT_FORMS, WEIGHT_TUNABLES
from kconsole_ops._shared.product.weights import Weights
from kconsole_ops.quantised_matmul.linear import (
    leading_shape,
    linear,
    linear_error,
    require_blocks,
)

if TYPE_CHECKING:
    from numpy.random import Generator

_FP4 = [size / 12 for size in (0, 1 / 16, 8, 12, 4, 6, 2, 3)]
# fmt: off
_NF4 = [
    -1.0, -0.6961928, -0.52507305, -0.39491749, -0.28444138, -0.18477343, -0.091050036, 0.0,
    0.0795803, 0.1609302, 0.2461123, 0.33791524, 0.44070983, 0.562617, 0.72295684, 1.0,
]
# fmt: on
LEVELS = np.array([[*_FP4, *(-size for size in _FP4)], _NF4], np.float32)
"""This has the value of each code, for each `quant_type`."""


@dataclass(frozen=True)
class Attrs:
    K: int
    N: int
    block_size: int
    quant_type: Literal[0, 1]
    transB: bool = True
    training_mode: bool = False
    """It does not change the result."""

    def __post_init__(self) -> None:
        require_blocks(self, "K", "N")

    @property
    def depth(self) -> int:
        return self.K if self.transB else self.N


def _weight_shapes(count: int, block: int) -> dict[str, kc.Shape]:
    return {"bT": (kc.ceil_div(count, 2),), "absmaxT": (kc.ceil_div(count, block),)}


def shapes(inputs: Mapping[str, kc.Tensor], attrs: Attrs) -> dict[str, kc.Shape]:
    for name, shape in _weight_shapes(attrs.N * attrs.K, attrs.block_size).items():
        require_shape(inputs, name, shape)
    return {"yT": (*leading_shape(inputs, attrs.depth), attrs.N if attrs.transB else attrs.K)}


def _dequantised(inputs: kc.Arrays, attrs: Attrs) -> kc.Array:
    """Return the weights, with the summed axis last."""
    count = attrs.N * attrs.K
    codes = np.stack(np.divmod(inputs["bT"].astype(np.uint8), 16), -1).ravel()[:count]
    scales = np.repeat(inputs["absmaxT"], min(attrs.block_size, count))[:count]
    weights = np.reshape(LEVELS[attrs.quant_type][codes] * scales, (attrs.N, attrs.K))
    return weights if attrs.transB else weights.T


def reference(inputs: kc.Arrays, attrs: Attrs) -> kc.Arrays:
    return {"yT": inputs["aT"] @ _dequantised(inputs, attrs).T}


def tolerance(call: kc.Call[Attrs], inputs: kc.Arrays) -> dict[str, kc.Tolerance]:
    error = linear_error(inputs["aT"], _dequantised(inputs, call.attrs), 0.0, call["aT"].dtype)
    return {"yT": kc.Tolerance(ulps=1, absolute=error)}


def draw(call: kc.Call[Attrs], rng: Generator) -> kc.Arrays:
    return {
        "aT": draw_terms(call["aT"].shape, -1, rng),
        "bT": any_integers("uint8", call["bT"].shape, rng),
        "absmaxT": rng.uniform(0.25, 1, call["absmaxT"].shape),
    }


def examples(size: int) -> Iterator[kc.Example]:
    for m, k, n, block, kind, forward in (
        (1, size, 12, 64, 1, 1),
        (3, 40, size, 16, 0, 1),
        (size, 33, 7, 32, 1, 1),
        (18, 20, size, 16, 0, 0),
    ):
        attrs = {"K": k, "N": n, "block_size": block, "quant_type": kind, "transB": forward}
        yield kc.Example({"aT": (m, k if forward else n), **_weight_shapes(n * k, block)}, attrs)


def product_of(call: kc.Call[Attrs]) -> Product:
    attrs = call.attrs
    weights = Weights(
        codes=call["bT"],
        pitch=attrs.K if attrs.transB else 1,
        step=1 if attrs.transB else attrs.K,
        bits=4,
        scales=call["absmaxT"],
        block=attrs.block_size,
        levels=kc.table(LEVELS[attrs.quant_type]),
    )
    return linear(call["aT"], weights, call["yT"])


OP = kc.Op(
    name="com.microsoft.MatMulBnb4",
    inputs=(kc.Port("aT"), kc.Port("bT", ("uint8",)), kc.Port("absmaxT", like="aT")),
    outputs=(kc.Port("yT", like="aT"),),
    attrs=Attrs,
    shapes=shapes,
    reference=reference,
    tolerance=tolerance,
    draw=draw,
    examples=examples,
    batch_axes=lambda call: ({"aT": axis, "yT": axis} for axis in range(len(call["aT"].shape) - 1)),
    flops=lambda call: 2 * call["yT"].size * call.attrs.depth,
    signature="aT",
    variants=product_variants(product_of, WEIGHT_FORMS),
    tunables=WEIGHT_TUNABLES,
)
