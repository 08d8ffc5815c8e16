"""Declares com.microsoft.MultiHeadAttention."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import kconsole as kc
from kconsole.kit import View
from kconsole_ops.attention import checks
from kconsole_ops.attention.checks import Tensors, require_extents
from kconsole_ops.attention.declaration import BIAS_SPECIALS, Defined, attention_op, visible_pairs
from kconsole_ops.attention.formula import Formula, added, window
from kconsole_ops.attention.kernels import Lowered
from kconsole_ops.attention.moves import Move, move_passes
from kconsole_ops.attention.operands import Bounded, exact, scale_of, split_heads
from kconsole_ops.attention.work import UNBOUNDED, Attention, Mask, Sequences, broadcast_mask, by_token

OPERANDS = ("queryT", "keyT", "valueT")
ATTENTION_BIAS = kc.Port("attentionBiasT", like="queryT", optional=True, specials=BIAS_SPECIALS)


@dataclass(frozen=True, kw_only=True)
class HeadAttrs:
    """Every com.microsoft attention has these."""

    num_heads: int
    scale: float = 0.0

    def __post_init__(self) -> None:
        checks.require_heads(self.num_heads, getattr(self, "kv_num_heads", None))
        checks.require_finite(self, *(name for name in ("scale", "softcap") if hasattr(self, name)))


@dataclass(frozen=True, kw_only=True)
class Attrs(HeadAttrs):
    unidirectional: int = 0
    mask_filter_value: float = -10000.0


def shapes(inputs: Tensors, attrs: Attrs) -> dict[str, kc.Shape]:
    batch, queries, hidden = require_extents(inputs, "queryT", "batch", "queries", "columns")
    keys = require_extents(inputs, "keyT", batch, "keys", hidden)[1]
    v_hidden = require_extents(inputs, "valueT", batch, keys, "columns")[2]
    checks.head_size("queryT", hidden, attrs.num_heads, least=min(v_hidden, 1))
    checks.head_size("valueT", v_hidden, attrs.num_heads, least=0)
    require_extents(inputs, "biasT", 2 * hidden + v_hidden)
    checks.require_bias(inputs, "attentionBiasT", batch, attrs.num_heads, queries, keys)
    return {"outputT": (batch, queries, v_hidden)}


def biased(operands: list[kc.Array], bias: kc.Array | None, dtype: str) -> list[Bounded]:
    """Add its part of the bias to each of q, k and v, whose heads lie in their last axis."""
    if bias is None:
        return [exact(array) for array in operands]
    hidden = operands[0].shape[-1]
    parts = (bias[:hidden], bias[hidden : 2 * hidden], bias[2 * hidden :])
    return [exact(array).plus(part).rounded(dtype) for array, part in zip(operands, parts, strict=True)]


def define(inputs: kc.Arrays, call: kc.Call[Attrs]) -> Defined:
    operands = biased([inputs[name] for name in OPERANDS], inputs.get("biasT"), call["queryT"].dtype)
    q, k, v = (operand.map(lambda a: split_heads(a, call.attrs.num_heads)) for operand in operands)
    biases = [added(inputs["attentionBiasT"])] if "attentionBiasT" in inputs else []
    biases += [window(0)] if call.attrs.unidirectional else []
    return Defined(Formula(q, k, v, scale_of(call.attrs.scale, q.value.shape[3]), biases))


def add_bias(
    problem: kc.Problem[Any], views: Mapping[str, View], shapes: Mapping[str, kc.Shape]
) -> tuple[list[View], list[kc.Pass]]:
    """Return q, k and v with any biasT added, in scratch of those shapes, and the passes that add it."""
    if "biasT" not in problem.inputs:
        return list(views.values()), []
    heads, bias = problem.attrs.num_heads, problem["biasT"]
    moves, channel = [], 0
    for name, view in views.items():
        *batch, tokens, columns = shapes[name]
        size = columns // heads
        target = by_token(kc.Tensor(f"biased_{name}", bias.dtype, shapes[name]), size)
        moves.append(
            Move(view, target, batch[0] if batch else 1, heads, size, tokens, channel=channel, bias=bias)
        )
        channel += columns
    return [move.target for move in moves], move_passes(problem, moves)


def attention_bias(problem: kc.Problem[Any]) -> tuple[Mask, ...]:
    return (broadcast_mask(problem["attentionBiasT"]),) if "attentionBiasT" in problem.inputs else ()


def lower(problem: kc.Problem[Attrs]) -> Lowered:
    heads = problem.attrs.num_heads
    extents = {name: problem[name].shape for name in OPERANDS}
    views = {name: by_token(problem[name], shape[2] // heads) for name, shape in extents.items()}
    (q, k, v), passes = add_bias(problem, views, extents)
    (batch, queries, hidden), (_, keys, v_hidden) = extents["queryT"], extents["valueT"]
    work = Attention(
        q=q,
        k=k,
        v=v,
        y=by_token(problem["outputT"], v_hidden // heads),
        batch=batch,
        heads=heads,
        kv_heads=heads,
        size=hidden // heads,
        v_size=v_hidden // heads,
        sequences=Sequences(queries, keys),
        scale=scale_of(problem.attrs.scale, hidden // heads),
        right=0 if problem.attrs.unidirectional else UNBOUNDED,
        masks=attention_bias(problem),
    )
    return Lowered(work, before=passes)


def flops(call: kc.Call[Attrs]) -> float:
    (batch, queries, hidden), (_, keys, v_hidden) = call["queryT"].shape, call["valueT"].shape
    right = 0 if call.attrs.unidirectional else UNBOUNDED
    return 2 * batch * (hidden + v_hidden) * visible_pairs(queries, keys, 0, UNBOUNDED, right)


def examples(size: int) -> Iterator[kc.Example]:
    yield kc.Example({"queryT": (1, 1, 32), "keyT": (1, size, 32), "valueT": (1, size, 32)}, {"num_heads": 2})
    yield kc.Example(
        {"queryT": (2, size, 16), "keyT": (2, 35, 16), "valueT": (2, 35, 16), "biasT": (48,)},
        {"num_heads": 2, "unidirectional": 1},
    )
    yield kc.Example(
        {"queryT": (2, 18, 9), "keyT": (2, size, 9), "valueT": (2, size, 15), "biasT": (33,)}
        | {"attentionBiasT": (1, 3, 18, size)},
        {"num_heads": 3, "scale": 0.4},
    )


MULTI_HEAD_ATTENTION = attention_op(
    define,
    lower,
    name="com.microsoft.MultiHeadAttention",
    inputs=(
        kc.Port("queryT"),
        kc.Port("keyT", like="queryT"),
        kc.Port("valueT", like="queryT"),
        kc.Port("biasT", like="queryT", optional=True),
        ATTENTION_BIAS,
    ),
    outputs=(kc.Port("outputT", like="queryT"),),
    attrs=Attrs,
    shapes=shapes,
    flops=flops,
    examples=examples,
)
