"""Declares MatMulNBits, whose weights have 2, 4 or 8 bits, and a scale and a zero point for each block."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

import kconsole as kc
from kconsole.kit import require_shape
from kconsole_ops._shared.draws import any_integers
from kconsole_ops._shared.product.matmul import draw_terms
from kconsole_ops._shared.product.problem import Product
from kconsole_ops._shared.product.variants import product_variants
from kconsole_ops._shared.product.weight_dots import WEIGHT_FORMS, WEIGHT_TUNABLES
from kconsole_ops._shared.product.weights import Weights, unpacked
from kconsole_ops.quantised_matmul.linear import (
    leading_shape,
    linear,
    linear_error,
    require_blocks,
)

if TYPE_CHECKING:
    from numpy.random import Generator


@dataclass(frozen=True, kw_only=True)
class Layout:
    """These attributes say how the weights are stored."""

    K: int
    block_size: int
    bits: Literal[2, 4, 8] = 4
    accuracy_level: Literal[0, 1, 2, 3, 4] = 0
    """It permits a less exact product, which the kernels do not use."""

    @property
    def blocks(self) -> int:
        return kc.ceil_div(self.K, self.block_size)

    def shapes(self, rows: int) -> tuple[kc.Shape, kc.Shape]:
        """Return the shapes of the codes and of the scales."""
        return (rows, self.blocks, self.block_size * self.bits // 8), (rows, self.blocks)

    def require(self, inputs: Mapping[str, kc.Tensor], codes: str, scales: str, rows: int) -> None:
        require_shape(inputs, codes, self.shapes(rows)[0])
        require_shape(inputs, scales, (rows, self.blocks), (rows * self.blocks,))

    def weights(self, codes: kc.Tensor, scales: kc.Tensor, zero_points: kc.Tensor | None = None) -> Weights:
        return Weights(
            codes=codes,
            pitch=self.blocks * self.block_size if codes.size else 0,
            bits=self.bits,
            scales=scales,
            block=self.block_size,
            zero_points=zero_points,
        )

    def dequantised(self, data: kc.Array, scales: kc.Array, zero_points: kc.Array | None = None) -> kc.Array:
        """Return the weights as [N, K]."""
        shape = (len(data), self.blocks, 1)
        if zero_points is None:
            zero_points = np.full(shape, 2.0 ** (self.bits - 1))
        elif zero_points.dtype.kind != "f":
            rows = zero_points.reshape(len(data), kc.ceil_div(self.blocks * self.bits, 8))
            zero_points = unpacked(rows, self.bits)[:, : self.blocks].astype(np.float64)
        weights = (unpacked(data, self.bits) - zero_points.reshape(shape)) * scales.reshape(shape)
        return np.asarray(weights.reshape(len(data), self.blocks * self.block_size)[:, : self.K])

    def draw(self, call: kc.Call[Any], codes: str, scales: str, rng: Generator) -> dict[str, kc.Array]:
        """Draw every code, and scales of both signs that keep the sums near 1."""
        shape = call[scales].shape
        sizes = rng.uniform(2, 6, shape) / 2**self.bits / np.sqrt(self.K + 1)
        return {
            codes: any_integers("uint8", call[codes].shape, rng),
            scales: sizes * rng.choice([-1, 1], shape),
        }


@dataclass(frozen=True, kw_only=True)
class Attrs(Layout):
    N: int
    weight_prepacked: Literal[0] = 0

    def __post_init__(self) -> None:
        require_blocks(self, "K", "N")


def shapes(inputs: Mapping[str, kc.Tensor], attrs: Attrs) -> dict[str, kc.Shape]:
    leading = leading_shape(inputs, attrs.K)
    require_shape(inputs, "biasT", (attrs.N,))
    b, full = inputs["bT"].shape, attrs.shapes(attrs.N)[0]
    omitted = len(b) == 3 and 0 in b and all(n in (0, wanted) for n, wanted in zip(b, full, strict=True))
    if not omitted:
        attrs.require(inputs, "bT", "scalesT", attrs.N)
    if (points := inputs.get("zeroPointsT")) and not omitted:
        if points.dtype not in ("uint8", inputs["aT"].dtype):
            raise kc.Invalid("inputs.zeroPointsT.dtype", f"must be uint8 or that of aT, not {points.dtype}")
        length = kc.ceil_div(attrs.blocks * attrs.bits, 8) if points.dtype == "uint8" else attrs.blocks
        require_shape(inputs, "zeroPointsT", (attrs.N, length), (attrs.N * length,))
    return {"yT": (*leading, attrs.N)}


def _operands(inputs: kc.Arrays, attrs: Attrs) -> tuple[kc.Array, kc.Array, kc.Array | float]:
    """Empty weights stand for a projection that is left out, which reads nothing of aT."""
    a, bias = inputs["aT"], inputs.get("biasT", 0.0)
    if not inputs["bT"].size:
        return a[..., :0], np.zeros((attrs.N, 0)), bias
    return a, attrs.dequantised(inputs["bT"], inputs["scalesT"], inputs.get("zeroPointsT")), bias


def reference(inputs: kc.Arrays, attrs: Attrs) -> kc.Arrays:
    a, weights, bias = _operands(inputs, attrs)
    return {"yT": a @ weights.T + bias}


def tolerance(call: kc.Call[Attrs], inputs: kc.Arrays) -> dict[str, kc.Tolerance]:
    return {
        "yT": kc.Tolerance(ulps=1, absolute=linear_error(*_operands(inputs, call.attrs), call["aT"].dtype))
    }


def draw(call: kc.Call[Attrs], rng: Generator) -> kc.Arrays:
    drawn = {"aT": draw_terms(call["aT"].shape, -1, rng), **call.attrs.draw(call, "bT", "scalesT", rng)}
    if (points := call.inputs.get("zeroPointsT")) and points.dtype == "uint8":
        drawn["zeroPointsT"] = any_integers("uint8", points.shape, rng)
    elif points:
        drawn["zeroPointsT"] = rng.uniform(0, 2**call.attrs.bits - 1, points.shape)
    return drawn


def batch_axes(call: kc.Call[Attrs]) -> Iterator[dict[str, int]]:
    yield from ({"aT": axis, "yT": axis} for axis in range(len(call["aT"].shape) - 1))
    by_row = [name for name in ("bT", "scalesT", "zeroPointsT", "biasT") if name in call.inputs]
    if call["bT"].size and all(call[name].shape[0] == call.attrs.N for name in by_row):
        yield {**dict.fromkeys(by_row, 0), "yT": -1}


def examples(size: int) -> Iterator[kc.Example]:
    calls: list[tuple[kc.Shape, int, Any, int, str]] = [
        ((1, size), 12, 4, 32, ""),
        ((1, 64), size, 4, 32, "bias"),
        ((size, 96), 20, 4, 64, "floats bias"),
        ((2, 3, size), 7, 2, 16, "packed"),
        ((20, size), 36, 8, 128, "floats"),
        ((2, 80), size, 4, 16, "packed bias"),
    ]
    for a, n, bits, block, extras in calls:
        layout = Layout(K=a[-1], bits=bits, block_size=block)
        codes, scales = layout.shapes(n)
        optional = {
            "bias": ("biasT", (n,)),
            "floats": ("zeroPointsT", scales),
            "packed": ("zeroPointsT", (n, kc.ceil_div(layout.blocks * bits, 8))),
        }
        inputs = {"aT": a, "bT": codes, "scalesT": scales, **dict(optional[word] for word in extras.split())}
        yield kc.Example(inputs, {"K": a[-1], "N": n, "bits": bits, "block_size": block})


def product_of(call: kc.Call[Attrs]) -> Product:
    weights = call.attrs.weights(call["bT"], call["scalesT"], call.inputs.get("zeroPointsT"))
    return linear(call["aT"], weights, call["yT"], call.inputs.get("biasT"))


OP = kc.Op(
    name="com.microsoft.MatMulNBits",
    inputs=(
        kc.Port("aT"),
        kc.Port("bT", ("uint8",), packed=True),
        kc.Port("scalesT", like="aT"),
        kc.Port("zeroPointsT", (*kc.FLOATS, "uint8"), optional=True),
        kc.Port("biasT", like="aT", optional=True),
    ),
    outputs=(kc.Port("yT", like="aT"),),
    attrs=Attrs,
    shapes=shapes,
    reference=reference,
    tolerance=tolerance,
    draw=draw,
    examples=examples,
    batch_axes=batch_axes,
    flops=lambda call: 2 * call["yT"].size * call.attrs.K,
    signature="aT",
    variants=product_variants(product_of, WEIGHT_FORMS),
    tunables=WEIGHT_TUNABLES,
)
