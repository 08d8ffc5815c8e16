"""Declares MatMulInteger and QLinearMatMul, which multiply 8-bit integers less their zero points."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

import kconsole as kc
from kconsole_ops._shared.draws import any_integers
from kconsole_ops._shared.product.matmul import matmul_batch_axes, matmul_shape
from kconsole_ops._shared.product.variants import TUNABLES
from kconsole_ops._shared.requantise import requantised
from kconsole_ops.quantised_matmul.integer_variants import VARIANTS, aligned_shape

if TYPE_CHECKING:
    from numpy.random import Generator

BYTES = ("uint8", "int8")
_SPREAD = 74.0
"""This is the standard deviation of a random byte."""


def shapes(inputs: Mapping[str, kc.Tensor], attrs: object) -> dict[str, kc.Shape]:
    y = matmul_shape({name: inputs[name].shape for name in "ab"})
    for name, tensor in inputs.items():
        if name[0] == "y" and tensor.size != 1:
            raise kc.Invalid(f"inputs.{name}.shape", f"must have one element, not {tensor.size}")
        if name[:2] in ("a_", "b_"):
            aligned_shape(name, tensor.shape, inputs[name[0]].shape)
    return {"y": y}


def _parameter(inputs: kc.Arrays, name: str) -> kc.Array:
    value = inputs.get(name, np.zeros(()))
    return value.reshape(aligned_shape(name, value.shape, inputs[name[0]].shape))


def _sums(inputs: kc.Arrays) -> kc.Array:
    """These are exact in float64, which NumPy multiplies far faster than integers."""
    a, b = (inputs[name].astype(np.float64) - _parameter(inputs, f"{name}_zero_point") for name in "ab")
    return np.asarray(np.matmul(a, b)).astype(np.int64)


def matmul_integer(inputs: kc.Arrays, attrs: object) -> kc.Arrays:
    return {"y": _sums(inputs)}


def qlinear_matmul(inputs: kc.Arrays, attrs: object, call: kc.Call[Any]) -> kc.Arrays:
    a_scale, b_scale = _parameter(inputs, "a_scale"), _parameter(inputs, "b_scale")
    # A product with a vector lacks that vector's axis.
    if inputs["b"].ndim == 1 and a_scale.ndim:
        a_scale = a_scale[..., 0]
    if inputs["a"].ndim == 1 and b_scale.ndim > 1:
        b_scale = b_scale[..., 0, :]
    y_scale, zero_point = inputs["y_scale"].reshape(()), inputs["y_zero_point"].reshape(())
    return {"y": requantised(_sums(inputs), a_scale, b_scale, y_scale, zero_point, call["y"].dtype)}


def draw(call: kc.Call[Any], rng: Generator) -> kc.Arrays:
    """Draw any bytes. With scales, centre the zero points and spread y over its range."""
    drawn = {name: any_integers(t.dtype, t.shape, rng) for name, t in call.inputs.items() if t.dtype in BYTES}
    if "y_scale" in call.inputs:
        for name in "aby":
            points = call[f"{name}_zero_point"]
            drawn[f"{name}_zero_point"] = rng.integers(-4, 5, points.shape) + 128 * (points.dtype == "uint8")
            drawn[f"{name}_scale"] = rng.uniform(0.01, 0.02, call[f"{name}_scale"].shape)
        drawn["y_scale"] = drawn["y_scale"] * 0.015 * _SPREAD**2 * np.sqrt(call["a"].shape[-1] + 1) / 40
    return drawn


def batch_axes(call: kc.Call[Any]) -> Iterator[dict[str, int]]:
    def side(x: str) -> dict[str, Any]:
        shapes = {n: t.shape for n, t in call.inputs.items() if n == x or (n[0] == x and t.size > 1)}
        return {n: (0, 0) if x == "a" != n and len(s) == 1 else range(len(s)) for n, s in shapes.items()}

    return matmul_batch_axes(side("a"), side("b"), ["y"])


def _calls(size: int) -> Iterator[tuple[kc.Shape, kc.Shape, kc.Shape, kc.Shape]]:
    """Yield the shapes of a and b, and those of their zero points and scales."""
    yield (size, 20), (20, 36), (1,), (1,)
    yield (17, size), (size, 19), (), (19,)
    yield (1, 33), (33, size), (1,), (size,)
    yield (2, 5, 12), (2, 12, size), (2, 5, 1), (2, 1, size)
    yield (size,), (size,), (), ()


def integer_examples(size: int) -> Iterator[kc.Example]:
    yield kc.Example({"a": (2, 1, 3, size), "b": (3, size, 8)})
    for a, b, of_a, of_b in _calls(size):
        yield kc.Example({"a": a, "b": b, "a_zero_point": of_a, "b_zero_point": of_b})


def qlinear_examples(size: int) -> Iterator[kc.Example]:
    for a, b, *lines in _calls(size):
        pairs = zip("aby", (*lines, (1,)), strict=True)
        yield kc.Example(
            {"a": a, "b": b, **{f"{x}_{part}": s for x, s in pairs for part in ("scale", "zero_point")}}
        )


_COMMON: dict[str, Any] = {
    "shapes": shapes,
    "draw": draw,
    "batch_axes": batch_axes,
    "flops": lambda call: 2 * call["y"].size * call["a"].shape[-1],
    "variants": VARIANTS,
    "tunables": TUNABLES,
}
_WHOLE = (-128.0, 255.0)
OPS = (
    kc.Op(
        name="ai.onnx.MatMulInteger",
        inputs=(
            *(kc.Port(x, BYTES, domain=_WHOLE) for x in "ab"),
            *(kc.Port(f"{x}_zero_point", like=x, optional=True) for x in "ab"),
        ),
        outputs=(kc.Port("y", ("int32",)),),
        reference=matmul_integer,
        examples=integer_examples,
        **_COMMON,
    ),
    kc.Op(
        name="ai.onnx.QLinearMatMul",
        inputs=(
            kc.Port("a", BYTES, domain=_WHOLE),
            kc.Port("a_scale"),
            kc.Port("a_zero_point", like="a"),
            kc.Port("b", BYTES, domain=_WHOLE),
            kc.Port("b_scale", like="a_scale"),
            kc.Port("b_zero_point", like="b"),
            kc.Port("y_scale", like="a_scale"),
            kc.Port("y_zero_point", BYTES),
        ),
        outputs=(kc.Port("y", like="y_zero_point"),),
        reference=qlinear_matmul,
        examples=qlinear_examples,
        **_COMMON,
    ),
)
