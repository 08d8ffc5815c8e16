"""Defines what MatMul and Gemm compute: shapes, references, tolerances and the probe's calls."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

import kconsole as kc
from kconsole.kit import require_broadcast_to, running_sum_error
from kconsole_ops._shared.product.matmul import draw_terms, matmul_batch_axes, matmul_shape, matrix_axes
from kconsole_ops._shared.product.problem import LONGEST_CHAIN

if TYPE_CHECKING:
    from numpy.random import Generator


@dataclass(frozen=True)
class GemmAttrs:
    alpha: float = 1.0
    beta: float = 1.0
    transA: int = 0
    transB: int = 0


def matmul_shapes(inputs: Mapping[str, kc.Tensor], attrs: object) -> dict[str, kc.Shape]:
    return {"y": matmul_shape({name: inputs[name].shape for name in "ab"})}


def gemm_shapes(inputs: Mapping[str, kc.Tensor], attrs: GemmAttrs) -> dict[str, kc.Shape]:
    if len(inputs["b"].shape) != 2:
        raise kc.Invalid("inputs.b.shape", f"must have 2 axes, not {len(inputs['b'].shape)}")
    y = matmul_shape(
        {x: tuple(inputs[x].shape[i] for i in axes) for x, axes in axes_of(inputs, attrs).items()}
    )
    if "bias" in inputs:
        require_broadcast_to("bias", inputs["bias"].shape, y)
    return {"y": y}


def axes_of(inputs: Mapping[str, kc.Tensor], attrs: object) -> dict[str, tuple[int, ...]]:
    """Return the axes of a and b in the order of the product."""
    flags = (attrs.transA, attrs.transB) if isinstance(attrs, GemmAttrs) else (0, 0)
    return {name: matrix_axes(len(inputs[name].shape), flag) for name, flag in zip("ab", flags, strict=True)}


def matmul(inputs: kc.Arrays, attrs: object) -> kc.Arrays:
    return {"y": np.matmul(inputs["a"], inputs["b"])}


def gemm(inputs: kc.Arrays, attrs: GemmAttrs) -> kc.Arrays:
    a, b = inputs["a"], inputs["b"]
    product = np.matmul(a.mT if attrs.transA and a.ndim > 1 else a, b.T if attrs.transB else b)
    integers = product.dtype.kind != "f"
    alpha, beta = float(np.float32(attrs.alpha)), float(np.float32(attrs.beta))  # ONNX stores them as float32
    if integers and alpha.is_integer() and beta.is_integer():
        alpha, beta = int(alpha) % 2**32, int(beta) % 2**32
    y = alpha * product
    if "bias" in inputs and beta != 0:
        y = y + beta * inputs["bias"]
    return {"y": y.astype(np.int64) if integers else y}


def _depth_axis(call: kc.Call[Any]) -> int:
    """Return the axis of a that is summed."""
    return axes_of(call.inputs, call.attrs)["a"][-1]


def batch_axes(call: kc.Call[Any]) -> Iterator[dict[str, int]]:
    axes = axes_of(call.inputs, call.attrs)
    return matmul_batch_axes({"a": axes["a"]}, {"b": axes["b"]}, ["y", *call.inputs.keys() & {"bias"}])


def flops(call: kc.Call[Any]) -> float:
    return 2 * call["y"].size * call["a"].shape[_depth_axis(call)]


def tolerance(call: kc.Call[Any], inputs: kc.Arrays) -> dict[str, kc.Tolerance]:
    """Allow the error of the longest running sum."""
    if call["y"].dtype not in kc.FLOATS:
        return {}
    sizes = {name: np.abs(array, dtype=np.float64) for name, array in inputs.items()}
    attrs = call.attrs
    if isinstance(attrs, GemmAttrs):
        terms = gemm(sizes, GemmAttrs(abs(attrs.alpha), abs(attrs.beta), attrs.transA, attrs.transB))["y"]
    else:
        terms = matmul(sizes, attrs)["y"]
    error = running_sum_error(min(call["a"].shape[_depth_axis(call)], LONGEST_CHAIN))
    absolute = error.of_terms * np.nan_to_num(terms, posinf=0.0)
    return {"y": kc.Tolerance(ulps=1, relative=error.of_total, absolute=absolute)}


def draw(call: kc.Call[Any], rng: Generator) -> kc.Arrays:
    """Draw floats whose first and last terms stand out of a long sum, since kernels lose those."""
    if call["a"].dtype not in kc.FLOATS:
        low = 0 if call["a"].dtype == "uint32" else -(2**15)
        return {name: rng.integers(low, low + 2**16, tensor.shape) for name, tensor in call.inputs.items()}
    return {"a": draw_terms(call["a"].shape, _depth_axis(call), rng)}


def matmul_examples(size: int) -> Iterator[kc.Example]:
    pairs: list[tuple[kc.Shape, kc.Shape]] = [
        ((size, 20), (20, 36)),
        ((33, 7), (7, size)),
        ((17, size), (size, 19)),
        ((36, size), (size, 40)),
        ((size,), (size,)),
        ((5, size), (size,)),
        ((size, 12), (12,)),
        ((size,), (size, 8)),
        ((2, 9), (9, size)),
        ((size, 3, 3), (size, 3, 3)),
        ((2, 1, size, 4), (3, 4, 8)),
        ((18, 5), (2, 5, size)),
    ]
    for a, b in pairs:
        yield kc.Example({"a": a, "b": b})


def gemm_examples(size: int) -> Iterator[kc.Example]:
    yield kc.Example({"a": (size, 12), "b": (12, 20)})
    yield kc.Example({"a": (20, size), "b": (24, size), "bias": (24,)}, {"transB": 1})
    yield kc.Example({"a": (size, 17), "b": (size, 18), "bias": (17, 1)}, {"transA": 1, "alpha": 3.0})
    yield kc.Example(
        {"a": (8, 20), "b": (size, 8), "bias": (20, size)}, {"transA": 1, "transB": 1, "beta": 2.0}
    )
    yield kc.Example({"a": (size,), "b": (7, size), "bias": ()}, {"transB": 1, "alpha": -1.0})
    yield kc.Example({"a": (6, size), "b": (6, 2), "bias": (2,)}, {"transA": 1, "beta": 0.0})
    yield kc.Example({"a": (2, size, 5), "b": (5, 4), "bias": (2, 1, 4)}, {"alpha": 5.0, "beta": -2.0})
