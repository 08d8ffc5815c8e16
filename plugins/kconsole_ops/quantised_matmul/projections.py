"""Declares MatMulNBitsMlp and MatMulNBitsQkv, which project one normalised input several times."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

import kconsole as kc
from kconsole.kit import MACHINE_EPSILON, View, require_shape
from kconsole_ops._shared.activations import Activation
from kconsole_ops._shared.product.matmul import draw_terms
from kconsole_ops._shared.product.problem import Epilogue
from kconsole_ops._shared.product.variants import best_form
from kconsole_ops._shared.product.weight_dots import WEIGHT_FORMS, WEIGHT_TUNABLES
from kconsole_ops._shared.tolerances import blocked_sum_error
from kconsole_ops.quantised_matmul.linear import (
    leading_shape,
    linear,
    linear_error,
    require_blocks,
)
from kconsole_ops.quantised_matmul.nbits import Layout
from kconsole_wgsl import SHADERS

if TYPE_CHECKING:
    from numpy.random import Generator

SILU = Activation("Swish")
_HALF_ROUNDINGS = 2.0**-10
"""A norm rounds a float16 twice."""


@dataclass(frozen=True, kw_only=True)
class MlpAttrs(Layout):
    N: int
    activation: Literal["silu"]
    epsilon: float = 1e-5

    def __post_init__(self) -> None:
        require_blocks(self, "K", "N")

    @property
    def projections(self) -> dict[str, int]:
        """This has the outputs of each, by the start of its ports' names."""
        return {"gate": self.N, "up": self.N}


@dataclass(frozen=True, kw_only=True)
class QkvAttrs(Layout):
    Nq: int
    Nkv: int
    epsilon: float = 1e-6

    def __post_init__(self) -> None:
        require_blocks(self, "K", "Nq", "Nkv")

    @property
    def projections(self) -> dict[str, int]:
        return {"q": self.Nq, "k": self.Nkv, "v": self.Nkv}


Attrs = MlpAttrs | QkvAttrs


def shapes(inputs: Mapping[str, kc.Tensor], attrs: Attrs) -> dict[str, kc.Shape]:
    leading = leading_shape(inputs, attrs.K)
    require_shape(inputs, "skipT", inputs["aT"].shape)
    require_shape(inputs, "normScaleT", (attrs.K,))
    if "skipT" in inputs and "normScaleT" not in inputs:
        raise kc.Invalid("inputs.skipT", "needs normScaleT")
    for name, n in attrs.projections.items():
        attrs.require(inputs, f"{name}BT", f"{name}ScalesT", n)
        require_shape(inputs, f"{name}BiasT", (n,))
    widths = {"y": attrs.N} if isinstance(attrs, MlpAttrs) else attrs.projections
    return {f"{name}T": (*leading, n) for name, n in widths.items()} | {"residualT": inputs["aT"].shape}


def _projected(
    inputs: kc.Arrays, call: kc.Call[Attrs]
) -> Iterator[tuple[str, kc.Array, kc.Array, kc.Array | float]]:
    """Yield the name, the input, the weights and the bias of each projection."""
    x, attrs = inputs["aT"] + inputs.get("skipT", 0.0), call.attrs
    if "normScaleT" in inputs:
        mean = np.sum(x * x, -1, keepdims=True) / max(attrs.K, 1)
        x = x / np.sqrt(mean + np.float32(attrs.epsilon)) * inputs["normScaleT"]
        # The schema makes this a norm's output, so it overflows as one does. The tolerance has its roundings.
        stored = kc.round_to(x, call["aT"].dtype)
        x = np.where(np.isinf(stored), stored, x)
    for name in attrs.projections:
        weights = attrs.dequantised(inputs[f"{name}BT"], inputs[f"{name}ScalesT"])
        yield name, x, weights, inputs.get(f"{name}BiasT", 0.0)


def reference(inputs: kc.Arrays, attrs: Attrs, call: kc.Call[Attrs]) -> kc.Arrays:
    outputs = {f"{name}T": x @ weights.T + bias for name, x, weights, bias in _projected(inputs, call)}
    if isinstance(attrs, MlpAttrs):
        outputs = {"yT": SILU(outputs["gateT"]) * outputs["upT"]}
    return outputs | {"residualT": inputs["aT"] + inputs.get("skipT", 0.0)}


def _norm_error(x: kc.Array, weights: kc.Array, dtype: str) -> kc.Array:
    """The root's error is common to a row. Roundings to float16 have mixed signs, unless terms are alike."""
    total, sizes = np.abs(x @ weights.T), np.abs(x) @ np.abs(weights).T
    error = blocked_sum_error(x.shape[-1]).relative * total + 4 * MACHINE_EPSILON * sizes
    if dtype == "float16":
        error = error + _HALF_ROUNDINGS * (
            np.minimum(sizes, 3 * np.sqrt((x * x) @ (weights * weights).T)) + total
        )
        error = error + 2.0**-24 * np.abs(weights).sum(-1)  # Subnormal elements.
    return np.asarray(error)


def tolerance(call: kc.Call[Attrs], inputs: kc.Arrays) -> dict[str, kc.Tolerance]:
    dtype, values, errors = call["aT"].dtype, {}, {}
    for name, x, weights, bias in _projected(inputs, call):
        values[name] = x @ weights.T + bias
        errors[name] = linear_error(x, weights, bias, dtype)
        if "normScaleT" in inputs:
            errors[name] = errors[name] + _norm_error(x, weights, dtype)
    if isinstance(call.attrs, MlpAttrs):
        of_gate = SILU.error(values["gate"], errors["gate"])
        errors = {
            "y": of_gate * (np.abs(values["up"]) + errors["up"]) + np.abs(SILU(values["gate"])) * errors["up"]
        }
    rules = {
        f"{name}T": kc.Tolerance(ulps=1, absolute=np.nan_to_num(e, posinf=0.0)) for name, e in errors.items()
    }
    return rules | {name: kc.Tolerance(ulps=1) for name in call.outputs.keys() - rules.keys()}


def draw(call: kc.Call[Attrs], rng: Generator) -> kc.Arrays:
    drawn = {"aT": draw_terms(call["aT"].shape, -1, rng)}
    for name in call.attrs.projections:
        drawn |= call.attrs.draw(call, f"{name}BT", f"{name}ScalesT", rng)
    return drawn


def _example(a: kc.Shape, widths: Mapping[str, int], extras: str, attrs: Mapping[str, Any]) -> kc.Example:
    layout = Layout(K=a[-1], block_size=32)
    optional = {"skipT": a, "normScaleT": a[-1:], **{f"{name}BiasT": (n,) for name, n in widths.items()}}
    inputs = {"aT": a, **{name: optional[name] for name in extras.split()}}
    for name, n in widths.items():
        inputs[f"{name}BT"], inputs[f"{name}ScalesT"] = layout.shapes(n)
    return kc.Example(inputs, {"K": a[-1], "block_size": 32, **attrs})


def mlp_examples(size: int) -> Iterator[kc.Example]:
    for a, n, extras in (
        ((1, size), 12, "skipT normScaleT"),
        ((size, 64), 20, "gateBiasT upBiasT"),
        ((1, 3, 40), size, "normScaleT upBiasT"),
    ):
        yield _example(a, {"gate": n, "up": n}, extras, {"N": n, "activation": "silu"})


def qkv_examples(size: int) -> Iterator[kc.Example]:
    for a, q, kv, extras in (
        ((1, size), 16, 8, "skipT"),
        ((size, 64), 24, 12, ""),
        ((1, 3, 40), size, 4, "skipT"),
    ):
        yield _example(a, {"q": q, "k": kv, "v": kv}, f"normScaleT {extras}", {"Nq": q, "Nkv": kv})


def _normalising(problem: kc.Problem[Attrs]) -> tuple[kc.Tensor, list[kc.Pass]]:
    """Return the input of the projections, and the passes that make it and the residual."""
    a, attrs = problem["aT"], {"epsilon": problem.attrs.epsilon}
    shape = (math.prod(a.shape[:-1]), a.shape[-1])
    rows = {
        n: problem[n].view(shape=shape)
        for n in ("aT", "skipT", "residualT")
        if n in {**problem.inputs, **problem.outputs}
    }
    normal, scale = kc.Tensor("normalised", a.dtype, shape), problem.inputs.get("normScaleT")
    if "skipT" not in rows:
        passes = []
        if "residualT" in rows:  # With nothing to add, it is a copy.
            passes += problem.select(
                "ai.onnx.Transpose", {"x": rows["aT"]}, {"y": rows["residualT"]}, attrs={"perm": [0, 1]}
            )
        if scale:
            norm = {"x": rows["aT"], "scale": scale}
            passes += problem.select("ai.onnx.SimplifiedLayerNormalization", norm, {"y": normal}, attrs=attrs)
        return normal if scale else a, passes
    inputs = {"inputT": rows["aT"], "skipT": rows["skipT"], "gammaT": problem["normScaleT"]}
    outputs = {"outputT": normal} | ({"residualT": rows["residualT"]} if "residualT" in rows else {})
    return normal, problem.select(
        "com.microsoft.SkipSimplifiedLayerNormalization", inputs, outputs, attrs=attrs
    )


def composed(problem: kc.Problem[Attrs]) -> kc.Answer:
    """Runs the norm, and then the kernel that MatMulNBits would choose for each projection."""
    x, passes = _normalising(problem)
    for name, n in problem.attrs.projections.items():
        gate = kc.Tensor("gate", "float32", (*x.shape[:-1], n))
        y = gate if name == "gate" else problem["yT" if name == "up" else f"{name}T"]
        weights = problem.attrs.weights(problem[f"{name}BT"], problem[f"{name}ScalesT"])
        product = replace(linear(x, weights, y, problem.inputs.get(f"{name}BiasT")), scratch=f"{name} parts")
        if name == "up":
            template = SHADERS / "quantised_matmul" / "gated.wgsl.jinja"
            product = replace(
                product, epilogue=Epilogue(template=template, views={"gate": View(gate, (n, 1, 0))})
            )
        steps = best_form(problem, product, WEIGHT_FORMS) if y.size else []
        if isinstance(steps, kc.Wrong):
            return steps
        passes += [replace(step, label=f"{name} {step.label}".strip()) for step in steps]
    return passes


def _op(name: str, attrs: type, inputs: str, outputs: str, examples: Any) -> kc.Op:
    def port(word: str) -> kc.Port:
        if word.endswith("BT"):
            return kc.Port(word, ("uint8",), packed=True)
        return kc.Port(word.rstrip("?"), like="aT", optional=word.endswith("?"))

    return kc.Op(
        name=f"com.microsoft.{name}",
        inputs=[kc.Port("aT"), *map(port, inputs.split())],
        outputs=[*map(port, outputs.split())],
        attrs=attrs,
        shapes=shapes,
        reference=reference,
        tolerance=tolerance,
        draw=draw,
        examples=examples,
        flops=lambda call: 2 * call["aT"].size * sum(call.attrs.projections.values()),
        signature="aT",
        variants=(composed,),
        tunables=WEIGHT_TUNABLES,
    )


MLP = _op(
    "MatMulNBitsMlp",
    MlpAttrs,
    "skipT? normScaleT? gateBT gateScalesT gateBiasT? upBT upScalesT upBiasT?",
    "yT residualT?",
    mlp_examples,
)
QKV = _op(
    "MatMulNBitsQkv",
    QkvAttrs,
    "skipT? normScaleT qBT qScalesT kBT kScalesT vBT vScalesT",
    "qT kT vT residualT?",
    qkv_examples,
)
