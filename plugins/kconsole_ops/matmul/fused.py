"""Declares the products that fuse transposes, a bias or an activation. They differ in their attributes."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

import kconsole as kc
from kconsole.kit import require_broadcast_to
from kconsole_ops._shared.activations import Activation
from kconsole_ops._shared.product.matmul import (
    broadcast_view,
    draw_terms,
    matmul_batch_axes,
    matmul_shape,
    matmul_views,
    matrix_axes,
    product_error,
)
from kconsole_ops._shared.product.problem import Epilogue, Product, merge_batches
from kconsole_ops._shared.product.variants import TUNABLES, product_variants
from kconsole_ops.matmul.definition import GemmAttrs
from kconsole_wgsl import SHADERS

if TYPE_CHECKING:
    from numpy.random import Generator

Shapes = Mapping[str, kc.Shape]


@dataclass(frozen=True)
class Formula:
    """Y is activation(alpha * a.transpose(a_axes) @ b.transpose(b_axes) + beta * bias)."""

    a_axes: tuple[int, ...]
    b_axes: tuple[int, ...]
    alpha: float = 1.0
    beta: float = 1.0
    activation: Activation = field(default_factory=Activation)


def _require_rank(shapes: Shapes, name: str, rank: int) -> None:
    if name in shapes and len(shapes[name]) != rank:
        raise kc.Invalid(f"inputs.{name}.shape", f"must have rank {rank}, not {len(shapes[name])}")


@dataclass(frozen=True)
class TransposeAttrs:
    alpha: float = 1.0
    transA: int = 0
    transB: int = 0

    def formula(self, shapes: Shapes) -> Formula:
        a_axes, b_axes = (
            matrix_axes(len(shapes["A"]), self.transA),
            matrix_axes(len(shapes["B"]), self.transB),
        )
        return Formula(a_axes, b_axes, self.alpha)


@dataclass(frozen=True)
class FusedMatMulAttrs(TransposeAttrs):
    transBatchA: int = 0
    transBatchB: int = 0

    def formula(self, shapes: Shapes) -> Formula:
        plain, rank = super().formula(shapes), len(shapes["A"])
        if not (self.transBatchA or self.transBatchB):
            return plain
        if rank < 3 or len(shapes["B"]) != rank:
            flag = "transBatchA" if self.transBatchA else "transBatchB"
            raise kc.Invalid(f"attrs.{flag}", "needs A and B to have one rank, of at least 3")
        moved = (*range(1, rank - 1), 0, rank - 1)
        a_axes = tuple(moved[axis] for axis in plain.a_axes) if self.transBatchA else plain.a_axes
        b_axes = tuple(moved[axis] for axis in plain.b_axes) if self.transBatchB else plain.b_axes
        return Formula(a_axes, b_axes, self.alpha)


@dataclass(frozen=True)
class FusedGemmAttrs(GemmAttrs):
    activation: Literal["", "Relu", "LeakyRelu", "Sigmoid", "Tanh", "HardSigmoid"] = ""
    activation_alpha: float | None = None
    activation_beta: float = 0.5
    activation_gamma: float = 0.0
    """None of these activations has it."""

    def formula(self, shapes: Shapes) -> Formula:
        for name in "AB":
            _require_rank(shapes, name, 2)
        default = 0.01 if self.activation == "LeakyRelu" else 0.2
        alpha = default if self.activation_alpha is None else self.activation_alpha
        activation = Activation(self.activation or "Identity", alpha, self.activation_beta)
        return Formula(
            matrix_axes(2, self.transA), matrix_axes(2, self.transB), self.alpha, self.beta, activation
        )


@dataclass(frozen=True)
class FastGeluAttrs:
    def formula(self, shapes: Shapes) -> Formula:
        _require_rank(shapes, "W", 2)
        _require_rank(shapes, "bias", 1)
        return Formula(matrix_axes(len(shapes["X"])), (0, 1), activation=Activation("FastGelu"))


def _formula(inputs: Mapping[str, kc.Tensor] | kc.Arrays, attrs: Any) -> Formula:
    formula: Formula = attrs.formula({name: value.shape for name, value in inputs.items()})
    return formula


@dataclass(frozen=True)
class Definition:
    """The fields name the op's inputs."""

    a: str
    b: str
    bias: str = ""

    def shapes(self, inputs: Mapping[str, kc.Tensor], attrs: Any) -> Shapes:
        formula = _formula(inputs, attrs)
        axes = {self.a: formula.a_axes, self.b: formula.b_axes}
        y = matmul_shape({name: tuple(inputs[name].shape[i] for i in axes[name]) for name in axes})
        if self.bias in inputs:
            require_broadcast_to(self.bias, inputs[self.bias].shape, y)
        return {"Y": y}

    def _argument(self, inputs: kc.Arrays, formula: Formula, each: Callable[[Any], Any]) -> kc.Array:
        """Return what the activation gets, were `each` applied to every input and factor."""
        a, b = inputs[self.a].transpose(formula.a_axes), inputs[self.b].transpose(formula.b_axes)
        alpha, beta = each(np.array([formula.alpha, formula.beta], np.float32)).tolist()
        total = alpha * np.matmul(each(a), each(b))
        return np.asarray(total + beta * each(inputs[self.bias]) if self.bias in inputs and beta else total)

    def reference(self, inputs: kc.Arrays, attrs: Any) -> kc.Arrays:
        formula = _formula(inputs, attrs)
        return {"Y": formula.activation(self._argument(inputs, formula, np.asarray))}

    def _depth_axis(self, call: kc.Call[Any]) -> int:
        return _formula(call.inputs, call.attrs).a_axes[-1]

    def flops(self, call: kc.Call[Any]) -> float:
        return 2 * call["Y"].size * call[self.a].shape[self._depth_axis(call)]

    def tolerance(self, call: kc.Call[Any], inputs: kc.Arrays) -> dict[str, kc.Tolerance]:
        formula = _formula(inputs, call.attrs)
        total, sizes = (self._argument(inputs, formula, each) for each in (np.asarray, np.abs))
        error = product_error(call[self.a].shape[self._depth_axis(call)], sizes, total)
        return {"Y": kc.Tolerance(ulps=1, absolute=formula.activation.error(total, error))}

    def draw(self, call: kc.Call[Any], rng: Generator) -> kc.Arrays:
        """Keep the sums near 1 where an activation would flatten larger ones."""
        shape, axis = call[self.a].shape, self._depth_axis(call)
        flattens = _formula(call.inputs, call.attrs).activation.kind != "Identity"
        return {self.a: draw_terms(shape, axis, rng) * (2 / np.sqrt(shape[axis] + 1) if flattens else 1)}

    def batch_axes(self, call: kc.Call[Any]) -> Iterator[dict[str, int]]:
        formula, results = _formula(call.inputs, call.attrs), ["Y", *call.inputs.keys() & {self.bias}]
        return matmul_batch_axes({self.a: formula.a_axes}, {self.b: formula.b_axes}, results)

    def product(self, call: kc.Call[Any]) -> Product:
        formula = _formula(call.inputs, call.attrs)
        extents, views = matmul_views(call[self.a], call[self.b], call["Y"], formula.a_axes, formula.b_axes)
        if self.bias in call.inputs and formula.beta != 0:
            views["bias"] = broadcast_view(call[self.bias], extents)
        activation, epilogue = formula.activation, None
        if activation.kind != "Identity":
            template = SHADERS / "matmul" / "activated.wgsl.jinja"
            epilogue = Epilogue(
                template=template, uniforms=activation.uniforms, constants={"kind": activation.kind}
            )
        return Product(*merge_batches(extents, views), formula.alpha, formula.beta, epilogue=epilogue)


def _transpose_examples(size: int) -> Iterator[kc.Example]:
    yield kc.Example({"A": (size, 20), "B": (20, 36)}, {"alpha": 0.5})
    yield kc.Example({"A": (2, size, 17), "B": (2, 19, size)}, {"transA": 1, "transB": 1})
    yield kc.Example({"A": (7,), "B": (3, size, 7)}, {"transA": 1, "transB": 1, "alpha": -2.0})


def _fused_matmul_examples(size: int) -> Iterator[kc.Example]:
    yield from _transpose_examples(size)
    yield kc.Example({"A": (20, 3, size), "B": (size, 3, 12)}, {"transBatchA": 1, "transBatchB": 1})
    yield kc.Example({"A": (8, 2, 3, size), "B": (1, 3, 8, 5)}, {"transBatchA": 1, "transA": 1})


def _fused_gemm_examples(size: int) -> Iterator[kc.Example]:
    yield kc.Example({"A": (size, 12), "B": (12, 20)}, {"activation": "Relu"})
    yield kc.Example({"A": (20, size), "B": (24, size), "C": (24,)}, {"transB": 1, "activation": "Tanh"})
    yield kc.Example({"A": (9, 17), "B": (9, size), "C": (17, 1)}, {"transA": 1, "activation": "Sigmoid"})
    yield kc.Example({"A": (2, size), "B": (size, 8), "C": ()}, {"beta": 2.0, "activation": "LeakyRelu"})
    yield kc.Example({"A": (size, 3), "B": (3, 3)}, {"alpha": 3.0, "activation": "HardSigmoid"})


def _fast_gelu_examples(size: int) -> Iterator[kc.Example]:
    yield kc.Example({"X": (size, 20), "W": (20, 36)})
    yield kc.Example({"X": (33, 7), "W": (7, size), "bias": (size,)})
    yield kc.Example({"X": (2, 1, size), "W": (size, 8), "bias": (8,)})


def _op(name: str, ports: Definition, attrs: type, examples: Callable[[int], Iterable[kc.Example]]) -> kc.Op:
    bias = [kc.Port(ports.bias, like=ports.a, optional=True)] if ports.bias else []
    return kc.Op(
        name=f"com.microsoft.{name}",
        inputs=(kc.Port(ports.a), kc.Port(ports.b, like=ports.a), *bias),
        outputs=(kc.Port("Y", like=ports.a),),
        attrs=attrs,
        shapes=ports.shapes,
        reference=ports.reference,
        flops=ports.flops,
        batch_axes=ports.batch_axes,
        examples=examples,
        tolerance=ports.tolerance,
        draw=ports.draw,
        variants=product_variants(ports.product),
        tunables=TUNABLES,
    )


OPS = (
    _op("FusedMatMul", Definition("A", "B"), FusedMatMulAttrs, _fused_matmul_examples),
    _op("TransposeMatMul", Definition("A", "B"), TransposeAttrs, _transpose_examples),
    _op("FusedGemm", Definition("A", "B", "C"), FusedGemmAttrs, _fused_gemm_examples),
    _op("GemmFastGelu", Definition("X", "W", "bias"), FastGeluAttrs, _fast_gelu_examples),
)
