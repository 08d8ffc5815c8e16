"""Computes a mixture of experts in NumPy, and carries a bound of the kernels' error through its layers."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

import kconsole as kc
from kconsole.kit import MACHINE_EPSILON, SMALLEST_NORMAL, pairwise_sum_error
from kconsole_ops._shared.product.matmul import product_error
from kconsole_ops._shared.product.weights import unpacked
from kconsole_ops.experts.definition import Attrs, sizes_of

Bounded = tuple[kc.Array, kc.Array]
"""These are values, and how far a kernel's may be from them."""


def _routes(logits: kc.Array, attrs: Attrs) -> tuple[kc.Array, Bounded]:
    """Return each token's experts, and their weights. A tie goes to the higher expert."""
    chosen = np.argsort(logits, -1, kind="stable")[:, ::-1][:, : attrs.k]
    below = logits - logits.max(-1, keepdims=True)
    picked = np.take_along_axis(below, chosen, -1)
    weights = np.exp(picked) / np.exp(picked if attrs.normalises else below).sum(-1, keepdims=True)
    relative = (16 + 4 * np.minimum(-picked, 100)) * MACHINE_EPSILON + pairwise_sum_error(
        logits.shape[1]
    ).relative
    return chosen, (weights, relative * weights + np.minimum(weights, SMALLEST_NORMAL))


def _layer(inputs: kc.Arrays, attrs: Attrs, layer: str, expert: int, given: Bounded) -> Bounded:
    (x, x_error), weights = given, inputs[f"{layer}T"][expert]
    if attrs.bits:
        scales = inputs[f"{layer}ScalesT"][expert]
        scales = np.repeat(scales, attrs.block, -1) if attrs.block else scales[:, None]
        weights = (unpacked(weights, attrs.bits) - 2.0 ** (attrs.bits - 1)) * scales
    bias = inputs[f"{layer}BiasT"][expert] if f"{layer}BiasT" in inputs else 0.0
    total = x @ weights.T + bias
    # The errors of the inputs have mixed signs, and their own bounds are generous.
    carried = np.minimum(x_error @ np.abs(weights).T, 4 * np.sqrt(x_error**2 @ (weights**2).T))
    return total, product_error(x.shape[1] + 2, np.abs(x) @ np.abs(weights).T + np.abs(bias), total) + carried


def _expert(inputs: kc.Arrays, attrs: Attrs, expert: int, x: kc.Array) -> Bounded:
    gate, linear = _layer(inputs, attrs, "fc1", expert, (x, np.zeros_like(x))), None
    if attrs.fusion:
        half = gate[0].shape[1] // 2
        cuts = (np.s_[:, 0::2], np.s_[:, 1::2]) if attrs.fusion == 1 else (np.s_[:, :half], np.s_[:, half:])
        gate, linear = ((gate[0][cut], gate[1][cut]) for cut in cuts)
    elif "fc3T" in inputs:
        linear = _layer(inputs, attrs, "fc3", expert, (x, np.zeros_like(x)))
    limit, offset = np.array([attrs.limit, attrs.linear_offset], np.float32).tolist()
    capped = np.minimum(gate[0], limit)
    hidden, error = attrs.activation(capped), attrs.activation.error(capped, gate[1])
    if linear:
        factor = np.clip(linear[0], -limit, limit) + offset
        error = error * (np.abs(factor) + linear[1]) + np.abs(hidden) * linear[1]
        hidden = hidden * factor
    return _layer(inputs, attrs, "fc2", expert, (hidden, error + MACHINE_EPSILON * np.abs(hidden)))


def _shares(inputs: kc.Arrays, attrs: Attrs, x: kc.Array) -> Iterator[tuple[kc.Array, Bounded]]:
    """Yield each expert's tokens, and what it adds to them."""
    chosen, routing = _routes(inputs["routerT"], attrs)
    for expert in np.unique(chosen):
        tokens, slots = np.nonzero(chosen == expert)
        y, error = _expert(inputs, attrs, expert, x[tokens])
        weight, of_weight = (values[tokens, slots, None] for values in routing)
        yield (
            tokens,
            (weight * y, weight * error + np.abs(y) * (of_weight + attrs.k * MACHINE_EPSILON * weight)),
        )


def _mixture(inputs: kc.Arrays, attrs: Attrs) -> kc.Array:
    """Return the output, stacked on the bound of its error."""
    sizes = sizes_of(inputs, attrs)
    totals = np.zeros((2, sizes.tokens, sizes.hidden))
    with np.errstate(all="ignore"):
        for tokens, share in _shares(inputs, attrs, inputs["inputT"].reshape(totals.shape[1:])):
            totals[:, tokens] += share
    return totals.reshape(2, *inputs["inputT"].shape)


def reference(inputs: kc.Arrays, attrs: Attrs) -> kc.Arrays:
    return {"outputT": _mixture(inputs, attrs)[0]}


def tolerance(call: kc.Call[Attrs], inputs: kc.Arrays) -> dict[str, kc.Tolerance]:
    return {
        "outputT": kc.Tolerance(ulps=1, absolute=np.nan_to_num(_mixture(inputs, call.attrs)[1], posinf=0.0))
    }
