"""Declares com.microsoft.DecoderMaskedMultiHeadAttention: one query, over a cache or an encoder's keys."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

import kconsole as kc
from kconsole_ops.attention import checks
from kconsole_ops.attention.checks import Tensors, require, require_extents, values_of
from kconsole_ops.attention.declaration import INDICES, Defined, attention_op, draw_operands
from kconsole_ops.attention.formula import Formula, added, scores_of
from kconsole_ops.attention.kernels import Lowered
from kconsole_ops.attention.moves import Move, copy_of_cache
from kconsole_ops.attention.multi_head import ATTENTION_BIAS, HeadAttrs, attention_bias
from kconsole_ops.attention.operands import exact, extended, scale_of, split_heads, written
from kconsole_ops.attention.work import Attention, Sequences, by_head, by_token, padding_mask

if TYPE_CHECKING:
    from numpy.random import Generator


@dataclass(frozen=True, kw_only=True)
class Attrs(HeadAttrs):
    mask_filter_value: float = -10000.0
    past_present_share_buffer: int = 0
    output_qk: int = 0


def _is_cross(inputs: Tensors) -> bool:
    return len(inputs["keyT"].shape) == 4


def _key_count(inputs: Tensors, attrs: Attrs) -> int:
    if _is_cross(inputs):
        return inputs["keyT"].shape[2]
    if "pastKeyT" not in inputs:
        return 1
    if attrs.past_present_share_buffer:
        return int(values_of(inputs["pastSequenceLengthT"])[0]) + 1
    return inputs["pastKeyT"].shape[2] + 1


def _present_length(inputs: Tensors, attrs: Attrs, batch: int, size: int) -> int:
    heads = attrs.num_heads
    has_past = checks.require_together(inputs, "pastKeyT", "pastValueT")
    if _is_cross(inputs):
        require(not has_past, "inputs.pastKeyT", "has no place beside keys of rank 4.")
        require_extents(inputs, "valueT", *require_extents(inputs, "keyT", batch, heads, "keys", size))
        return inputs["keyT"].shape[2]
    require_extents(inputs, "valueT", *require_extents(inputs, "keyT", batch, 1, heads * size))
    if not has_past:
        return 1
    past = require_extents(
        inputs, "pastValueT", *require_extents(inputs, "pastKeyT", batch, heads, "length", size)
    )[2]
    if not attrs.past_present_share_buffer:
        return past + 1
    name = "pastSequenceLengthT"
    require(name in inputs, f"inputs.{name}", "is missing, and past_present_share_buffer needs it.")
    require(inputs[name].size == 1, f"inputs.{name}.shape", "must be [1].")
    checks.require_within(inputs, name, 0, past - 1, f"a cache of {past} rows")
    return past


def shapes(inputs: Tensors, attrs: Attrs) -> dict[str, kc.Shape]:
    batch, _, hidden = require_extents(inputs, "queryT", "batch", 1, "columns")
    heads, size = attrs.num_heads, checks.head_size("queryT", hidden, attrs.num_heads)
    length = _present_length(inputs, attrs, batch, size)
    keys = _key_count(inputs, attrs)
    # In a cache with room to spare, the mask and the bias may span that too.
    spans = {name: max([keys, *tensor.shape[-1:]]) for name, tensor in inputs.items()}
    require_extents(inputs, "maskIndexT", batch, spans.get("maskIndexT", 0))
    checks.require_bias(inputs, "attentionBiasT", batch, heads, 1, spans.get("attentionBiasT", 0))
    present = (batch, heads, length, size)
    return {
        "outputT": (batch, 1, hidden),
        "presentKeyT": present,
        "presentValueT": present,
        "qkT": (batch, heads, 1, keys),
    }


def define(inputs: kc.Arrays, call: kc.Call[Attrs]) -> Defined:
    attrs, keys = call.attrs, _key_count(call.inputs, call.attrs)
    outputs = {}
    for name in ("Key", "Value"):
        new, past = inputs[f"{name.lower()}T"], inputs.get(f"past{name}T")
        rows = exact(new if new.ndim == 4 else split_heads(new, attrs.num_heads))
        if past is not None:
            rows = written(past, rows, keys - 1) if attrs.past_present_share_buffer else extended(past, rows)
        outputs[f"present{name}T"] = rows
    biases = [added(inputs["attentionBiasT"])] if "attentionBiasT" in inputs else []
    if "maskIndexT" in inputs:
        biases.append(added(np.where(inputs["maskIndexT"] == 0, attrs.mask_filter_value, 0)[:, None, None]))
    q = split_heads(inputs["queryT"], attrs.num_heads)
    k, v = (exact(cache.value[:, :, :keys]) for cache in outputs.values())
    formula = Formula(exact(q), k, v, scale_of(attrs.scale, q.shape[3]), biases)
    if "qkT" in call.outputs:
        outputs["qkT"] = scores_of(formula).rounded(call["qkT"].dtype)
    return Defined(formula, outputs)


def lower(problem: kc.Problem[Attrs]) -> Lowered:
    attrs, keys = problem.attrs, _key_count(problem.inputs, problem.attrs)
    batch, _, hidden = problem["queryT"].shape
    heads, size, cross = attrs.num_heads, hidden // attrs.num_heads, _is_cross(problem.inputs)
    moves, views = [], []
    for name in ("Key", "Value"):
        new, past = problem[f"{name.lower()}T"], problem.inputs.get(f"past{name}T")
        view = by_head(new) if cross else by_token(new, size)
        if past or f"present{name}T" in problem.outputs:
            present = problem.outputs.get(
                f"present{name}T", kc.Tensor(f"all{name}", new.dtype, (batch, heads, keys, size))
            )
            count = keys if cross else 1
            moves += copy_of_cache(past, present, keys - 1) if past else []
            moves.append(Move(view, by_head(present), batch, heads, size, count, to=keys - count))
            view = by_head(present)
        views.append(view)
    padding = (padding_mask(problem["maskIndexT"]),) if "maskIndexT" in problem.inputs else ()
    work = Attention(
        q=by_token(problem["queryT"], size),
        k=views[0],
        v=views[1],
        y=by_token(problem["outputT"], size),
        batch=batch,
        heads=heads,
        kv_heads=heads,
        size=size,
        v_size=size,
        sequences=Sequences(1, keys),
        scale=scale_of(attrs.scale, size),
        masks=(*attention_bias(problem), *padding),
        filter_value=attrs.mask_filter_value,
        scores=problem.outputs.get("qkT"),
    )
    return Lowered(work, moves)


def moved_bytes(call: kc.Call[Attrs]) -> float:
    """Count of a cache with room to spare only the rows that are in use."""
    used = _key_count(call.inputs, call.attrs) * call["queryT"].nbytes
    ports = {**call.inputs, **call.outputs}.items()
    return sum(
        min(t.nbytes, used) if name.startswith("past") else t.nbytes for name, t in ports if not t.shares
    )


def draw(call: kc.Call[Any], rng: Generator) -> kc.Arrays:
    drawn = draw_operands(call, rng)
    if "maskIndexT" in call.inputs:
        drawn["maskIndexT"] = (rng.random(call["maskIndexT"].shape) < 0.7).astype(int)
    return drawn


def examples(size: int) -> Iterator[kc.Example]:
    step: dict[str, Any] = dict.fromkeys(("queryT", "keyT", "valueT"), (2, 1, 32))
    yield kc.Example(
        step
        | dict.fromkeys(("pastKeyT", "pastValueT"), (2, 2, size + 3, 16))
        | {"pastSequenceLengthT": np.array([size]), "maskIndexT": (2, size + 1)},
        {"num_heads": 2, "past_present_share_buffer": 1},
        dict.fromkeys(("presentKeyT", "presentValueT"), (2, 2, size + 3, 16)),
    )
    yield kc.Example(
        {
            "queryT": (2, 1, 15),
            "keyT": (2, 3, size, 5),
            "valueT": (2, 3, size, 5),
            "attentionBiasT": (1, 3, 1, size),
        },
        {"num_heads": 3, "output_qk": 1},
        {"qkT": (2, 3, 1, size)},
    )
    yield kc.Example(step | dict.fromkeys(("pastKeyT", "pastValueT"), (2, 2, size, 16)), {"num_heads": 2})


DECODER_MASKED_MULTI_HEAD_ATTENTION = attention_op(
    define,
    lower,
    name="com.microsoft.DecoderMaskedMultiHeadAttention",
    inputs=(
        kc.Port("queryT"),
        kc.Port("keyT", like="queryT"),
        kc.Port("valueT", like="queryT"),
        kc.Port("maskIndexT", INDICES, optional=True),
        ATTENTION_BIAS,
        kc.Port("pastKeyT", like="queryT", optional=True),
        kc.Port("pastValueT", like="queryT", optional=True),
        kc.Port("pastSequenceLengthT", INDICES, optional=True, host=True),
    ),
    outputs=(
        kc.Port("outputT", like="queryT"),
        kc.Port("presentKeyT", like="queryT", optional=True, shares="pastKeyT"),
        kc.Port("presentValueT", like="queryT", optional=True, shares="pastValueT"),
        kc.Port("qkT", like="queryT", optional=True),
    ),
    attrs=Attrs,
    shapes=shapes,
    flops=lambda call: 4 * call["queryT"].size * _key_count(call.inputs, call.attrs),
    bytes=moved_bytes,
    draw=draw,
    examples=examples,
)
