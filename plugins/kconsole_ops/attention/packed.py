"""Declares PackedMultiHeadAttention and PackedAttention, whose sequences lie end to end without padding."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

import kconsole as kc
from kconsole.kit import View, running_sum_error
from kconsole_ops.attention import checks
from kconsole_ops.attention.checks import Tensors, require, require_extents, values_of
from kconsole_ops.attention.declaration import INDICES, Defined, attention_op, draw_operands
from kconsole_ops.attention.formula import Formula, added
from kconsole_ops.attention.kernels import Lowered
from kconsole_ops.attention.multi_head import (
    ATTENTION_BIAS,
    OPERANDS,
    HeadAttrs,
    add_bias,
    attention_bias,
    biased,
)
from kconsole_ops.attention.operands import Bounded, join_heads, scale_of, split_heads
from kconsole_ops.attention.work import Attention, Sequences, by_token

if TYPE_CHECKING:
    from numpy.random import Generator

STARTS = kc.Port("cumulativeSequenceLengthT", INDICES, host=True)
TOKEN_OFFSET = kc.Port("tokenOffsetT", INDICES)


@dataclass(frozen=True, kw_only=True)
class MultiHeadAttrs(HeadAttrs):
    mask_filter_value: float = -10000.0


@dataclass(frozen=True, kw_only=True)
class ProjectionAttrs(HeadAttrs):
    qkv_hidden_sizes: tuple[int, ...] = ()


def lengths_of(call: kc.Call[Any]) -> kc.Array:
    return np.diff(values_of(call[STARTS.name]))


def _real_tokens(lengths: kc.Array) -> kc.Array:
    """Return a mask of [batch, longest] that is true where a sequence has a token."""
    return np.asarray(np.arange(lengths.max(initial=0)) < lengths[:, None])


def padded(packed: Bounded, lengths: kc.Array, heads: int) -> Bounded:
    """Turn [tokens, heads * size] into [batch, heads, longest, size]."""
    real = _real_tokens(lengths)

    def pad(array: kc.Array) -> kc.Array:
        result = np.zeros((*real.shape, array.shape[1]))
        result[real] = array
        return split_heads(result, heads)

    return packed.map(pad)


def packing(lengths: kc.Array) -> Callable[[kc.Array], kc.Array]:
    """Return the inverse of `padded`."""
    return lambda array: join_heads(array)[_real_tokens(lengths)]


def _require_packing(inputs: Tensors, heads: int, tokens: int) -> None:
    batch, longest = require_extents(inputs, "tokenOffsetT", "batch", "length")
    most = checks.require_starts(inputs, batch, tokens).max(initial=0)
    require(
        most <= longest, "inputs.tokenOffsetT.shape", f"pads to {longest} tokens, but a sequence has {most}."
    )
    checks.require_bias(inputs, "attentionBiasT", batch, heads, longest, longest)


def _attended(operands: Sequence[Bounded], inputs: kc.Arrays, call: kc.Call[Any]) -> Defined:
    lengths = lengths_of(call)
    q, k, v = (padded(operand, lengths, call.attrs.num_heads) for operand in operands)
    biases = [added(inputs["attentionBiasT"])] if "attentionBiasT" in inputs else []
    formula = Formula(q, k, v, scale_of(call.attrs.scale, q.value.shape[3]), biases, lengths=lengths)
    return Defined(formula, arrange=packing(lengths))


def _attention(problem: kc.Problem[Any], views: Sequence[View], size: int) -> Attention:
    heads, lengths = problem.attrs.num_heads, lengths_of(problem)
    starts, v_size = np.cumsum(lengths) - lengths, problem["outputT"].shape[1] // heads
    return Attention(
        q=views[0],
        k=views[1],
        v=views[2],
        y=by_token(problem["outputT"], v_size),
        batch=len(lengths),
        heads=heads,
        kv_heads=heads,
        size=size,
        v_size=v_size,
        sequences=Sequences(lengths, lengths, q_start=starts, k_start=starts),
        scale=scale_of(problem.attrs.scale, size),
        masks=attention_bias(problem),
    )


def _attention_flops(call: kc.Call[Any], hidden: int) -> float:
    return float(2 * (hidden + call["outputT"].shape[1]) * np.sum(lengths_of(call) ** 2.0))


def draw(call: kc.Call[Any], rng: Generator) -> kc.Arrays:
    drawn = draw_operands(call, rng)
    if "weightsT" in drawn:
        drawn["weightsT"] /= np.sqrt(2 * max(len(drawn["weightsT"]), 1))
        drawn["biasT"] /= 4
    batch, longest = call["tokenOffsetT"].shape
    padding = np.arange(longest) >= lengths_of(call)[:, None]
    drawn["tokenOffsetT"] = np.argsort(padding.ravel(), kind="stable").reshape(batch, longest)
    return drawn


def _batch(*lengths: int) -> dict[str, Any]:
    return {"tokenOffsetT": (len(lengths), max(lengths)), STARTS.name: np.cumsum([0, *lengths])}


def _multi_head_widths(inputs: Tensors, heads: int) -> tuple[int, int]:
    """Return the columns of the queries and of the values."""
    if not checks.require_together(inputs, "keyT", "valueT"):
        size = require_extents(inputs, "queryT", "tokens", heads, 3, "size")[3]
        return heads * size, heads * size
    tokens, hidden = require_extents(inputs, "keyT", *require_extents(inputs, "queryT", "tokens", "columns"))
    return hidden, require_extents(inputs, "valueT", tokens, "columns")[1]


def multi_head_shapes(inputs: Tensors, attrs: MultiHeadAttrs) -> dict[str, kc.Shape]:
    hidden, v_hidden = _multi_head_widths(inputs, attrs.num_heads)
    checks.head_size("queryT", hidden, attrs.num_heads)
    checks.head_size("valueT", v_hidden, attrs.num_heads)
    require_extents(inputs, "biasT", 2 * hidden + v_hidden)
    _require_packing(inputs, attrs.num_heads, inputs["queryT"].shape[0])
    return {"outputT": (inputs["queryT"].shape[0], v_hidden)}


def define_multi_head(inputs: kc.Arrays, call: kc.Call[MultiHeadAttrs]) -> Defined:
    if "keyT" in inputs:
        operands = [inputs[name] for name in OPERANDS]
    else:
        tokens, heads, _, size = inputs["queryT"].shape
        operands = [inputs["queryT"][:, :, part].reshape(tokens, heads * size) for part in range(3)]
    return _attended(biased(operands, inputs.get("biasT"), call["queryT"].dtype), inputs, call)


def lower_multi_head(problem: kc.Problem[MultiHeadAttrs]) -> Lowered:
    heads, query = problem.attrs.num_heads, problem["queryT"]
    hidden, v_hidden = _multi_head_widths(problem.inputs, heads)
    size, tokens = hidden // heads, query.shape[0]
    extents = {name: (tokens, n) for name, n in zip(OPERANDS, (hidden, hidden, v_hidden), strict=True)}
    if "keyT" in problem.inputs:
        views = {name: by_token(problem[name], shape[1] // heads) for name, shape in extents.items()}
    else:
        views = {
            name: View(query, (0, 3 * size, 3 * hidden, 1), offset=n * size)
            for n, name in enumerate(OPERANDS)
        }
    ready, passes = add_bias(problem, views, extents)
    return Lowered(_attention(problem, ready, size), before=passes)


def multi_head_examples(size: int) -> Iterator[kc.Example]:
    tokens = size + 26
    separate = {"queryT": (tokens, 16), "keyT": (tokens, 16), "valueT": (tokens, 32)}
    yield kc.Example(separate | _batch(21, size, 0, 5), {"num_heads": 2})
    longest = max(size, 3)
    yield kc.Example(
        {"queryT": (size + 3, 3, 3, 5), "biasT": (45,), "attentionBiasT": (2, 1, longest, longest)}
        | _batch(3, size),
        {"num_heads": 3, "scale": 0.3},
    )


def _projection_widths(inputs: Tensors, attrs: ProjectionAttrs) -> tuple[int, int]:
    columns = inputs["weightsT"].shape[1]
    sizes = (
        attrs.qkv_hidden_sizes
        or (checks.head_size("weightsT", columns, 3 * attrs.num_heads) * attrs.num_heads,) * 3
    )
    fits = len(sizes) == 3 and sizes[0] == sizes[1] and sum(sizes) == columns
    fits = fits and all(n > 0 and n % attrs.num_heads == 0 for n in sizes)
    message = f"must be three multiples of num_heads that add up to {columns}, the first two equal."
    require(fits, "attrs.qkv_hidden_sizes", message)
    return sizes[0], sizes[2]


def projection_shapes(inputs: Tensors, attrs: ProjectionAttrs) -> dict[str, kc.Shape]:
    tokens, depth = require_extents(inputs, "inputT", "tokens", "columns")
    require_extents(inputs, "biasT", require_extents(inputs, "weightsT", depth, "columns")[1])
    _require_packing(inputs, attrs.num_heads, tokens)
    return {"outputT": (tokens, _projection_widths(inputs, attrs)[1])}


def define_projection(inputs: kc.Arrays, call: kc.Call[ProjectionAttrs]) -> Defined:
    x, weights = inputs["inputT"], inputs["weightsT"]
    product, error = x @ weights, running_sum_error(len(weights))
    projected = Bounded(
        product, error.of_terms * (np.abs(x) @ np.abs(weights)) + error.of_total * np.abs(product)
    )
    projected = projected.plus(inputs["biasT"]).rounded(call["inputT"].dtype)
    hidden = _projection_widths(call.inputs, call.attrs)[0]
    values, errors = (
        np.split(array, [hidden, 2 * hidden], 1) for array in (projected.value, projected.error)
    )
    return _attended(list(map(Bounded, values, errors)), inputs, call)


def lower_projection(problem: kc.Problem[ProjectionAttrs]) -> Lowered:
    heads, x = problem.attrs.num_heads, problem["inputT"]
    hidden, v_hidden = _projection_widths(problem.inputs, problem.attrs)
    projected = kc.Tensor("projected", x.dtype, (x.shape[0], 2 * hidden + v_hidden))
    passes = problem.select(
        "Gemm", {"a": x, "b": problem["weightsT"], "bias": problem["biasT"]}, {"y": projected}
    )
    views = [
        by_token(projected, n // heads, part * hidden) for part, n in enumerate((hidden, hidden, v_hidden))
    ]
    return Lowered(_attention(problem, views, hidden // heads), before=passes)


def projection_flops(call: kc.Call[ProjectionAttrs]) -> float:
    projecting = 2 * call["inputT"].shape[0] * call["weightsT"].size
    return projecting + _attention_flops(call, _projection_widths(call.inputs, call.attrs)[0])


def projection_examples(size: int) -> Iterator[kc.Example]:
    yield kc.Example(
        {"inputT": (size + 20, 12), "weightsT": (12, 48), "biasT": (48,)} | _batch(size, 20), {"num_heads": 2}
    )
    yield kc.Example(
        {"inputT": (9, size), "weightsT": (size, 22), "biasT": (22,), "attentionBiasT": (1, 2, 7, 7)}
        | _batch(2, 7),
        {"num_heads": 2, "qkv_hidden_sizes": [6, 6, 10]},
    )


PACKED_MULTI_HEAD_ATTENTION = attention_op(
    define_multi_head,
    lower_multi_head,
    name="com.microsoft.PackedMultiHeadAttention",
    inputs=(
        kc.Port("queryT"),
        *(kc.Port(name, like="queryT", optional=True) for name in ("keyT", "valueT", "biasT")),
        TOKEN_OFFSET,
        STARTS,
        ATTENTION_BIAS,
    ),
    outputs=(kc.Port("outputT", like="queryT"),),
    attrs=MultiHeadAttrs,
    shapes=multi_head_shapes,
    flops=lambda call: _attention_flops(call, _multi_head_widths(call.inputs, call.attrs.num_heads)[0]),
    draw=draw,
    examples=multi_head_examples,
)
PACKED_ATTENTION = attention_op(
    define_projection,
    lower_projection,
    name="com.microsoft.PackedAttention",
    inputs=(
        kc.Port("inputT"),
        kc.Port("weightsT", like="inputT"),
        kc.Port("biasT", like="inputT"),
        TOKEN_OFFSET,
        STARTS,
        replace(ATTENTION_BIAS, like="inputT"),
    ),
    outputs=(kc.Port("outputT", like="inputT"),),
    attrs=ProjectionAttrs,
    shapes=projection_shapes,
    flops=projection_flops,
    draw=draw,
    examples=projection_examples,
)
