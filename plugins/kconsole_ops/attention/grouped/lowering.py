"""Lowers GroupQueryAttention to moves that fill the cache, and attention over it."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

import kconsole as kc
from kconsole_ops.attention.grouped.rules import Attrs, total_lengths
from kconsole_ops.attention.kernels import Lowered
from kconsole_ops.attention.moves import Move, Rotary, copy_of_cache, move_passes
from kconsole_ops.attention.multi_head import attention_bias
from kconsole_ops.attention.operands import scale_of
from kconsole_ops.attention.work import UNBOUNDED, Attention, Sequences, by_head, by_token


def rotary_of(problem: kc.Problem[Any]) -> Rotary | None:
    if not problem.attrs.do_rotary:
        return None
    return Rotary(problem["cosCacheT"], problem["sinCacheT"], bool(problem.attrs.rotary_interleaved))


def lower(problem: kc.Problem[Attrs]) -> Lowered:
    attrs, inputs = problem.attrs, problem.inputs
    batch, queries, hidden = problem["queryT"].shape
    new, size, length = problem["keyT"].shape[1], hidden // attrs.num_heads, problem["presentKeyT"].shape[2]
    totals = total_lengths(inputs, attrs)
    before, first_query = np.maximum(totals - new, 0), np.maximum(totals - queries, 0)
    origin = np.maximum(before - length, 0) * attrs.sliding_window_cache
    kept = before - origin
    # Rows cannot slide within one buffer. So a cache that evicts is attended in scratch, and copied back.
    slides = attrs.sliding_window_cache and (totals > length).any()

    def embedded(move: Move, norm: str, position: kc.Array) -> Move:
        return replace(
            move,
            norm=inputs.get(norm),
            epsilon=attrs.qk_norm_epsilon,
            rotary=rotary_of(problem),
            position=position,
        )

    moves, afterwards, caches = [], [], []
    for name in ("Key", "Value"):
        past, present = inputs.get(f"past{name}T"), problem[f"present{name}T"]
        cache = present
        if slides:
            cache = kc.Tensor(
                f"window{name}", present.dtype, (*present.shape[:2], length + new, present.shape[3])
            )
            count = np.minimum(totals, length)
            [back] = copy_of_cache(cache, present, count, length - count)
            afterwards.append(replace(back, start=totals - origin - count))
        moves += copy_of_cache(past, cache, kept) if past else []
        source = by_token(problem[f"{name.lower()}T"], size)
        move = Move(source, by_head(cache), batch, attrs.kv_num_heads, size, new, to=kept)
        if attrs.sliding_window_cache and not slides:
            count = np.minimum(totals, new)
            move = replace(move, count=count, zeros=length - kept - count)
        elif not slides and not present.shares:
            move = replace(move, zeros=length - kept - new)
        move = replace(move, step=inputs.get(f"{name[0].lower()}ScaleT"))
        moves.append(embedded(move, "kNormWeightT", before) if name == "Key" else move)
        caches.append(move.target)

    q = by_token(problem["queryT"], size)
    if attrs.bits or attrs.do_rotary or "qNormWeightT" in inputs:
        # The keys' scales go onto the queries, which are fewer.
        ready = kc.Tensor("queries", "float32" if attrs.bits else q.tensor.dtype, q.tensor.shape)
        move = Move(q, by_token(ready, size), batch, attrs.num_heads, size, queries)
        move = replace(move, step=inputs.get("kScaleT"), group=attrs.num_heads // attrs.kv_num_heads)
        moves.append(embedded(move, "qNormWeightT", first_query))
        q = move.target
    smooth = kc.table(np.zeros(attrs.num_heads, np.float32)) if attrs.smooth_softmax == 1 else None
    work = Attention(
        q=q,
        k=caches[0],
        v=caches[1],
        y=by_token(problem["outputT"], size),
        batch=batch,
        heads=attrs.num_heads,
        kv_heads=attrs.kv_num_heads,
        size=size,
        v_size=size,
        sequences=Sequences(queries, totals - origin, first_query - origin, origin),
        scale=scale_of(attrs.scale, size),
        left=attrs.left,
        right=0 if attrs.causal else UNBOUNDED,
        softcap=max(attrs.softcap, 0.0),
        masks=attention_bias(problem),
        sink=inputs.get("headSinkT", smooth),
        v_scale=inputs.get("vScaleT"),
    )
    return Lowered(work, moves, after=move_passes(problem, afterwards))
