"""Defines GroupQueryAttention in NumPy."""

from __future__ import annotations

import math

import numpy as np

import kconsole as kc
from kconsole_ops.attention.declaration import Defined
from kconsole_ops.attention.formula import Formula, added, window
from kconsole_ops.attention.grouped.rules import Attrs, total_lengths
from kconsole_ops.attention.operands import (
    Bounded,
    exact,
    normalised,
    rotated,
    scale_of,
    split_heads,
    written,
)


def _embedded(inputs: kc.Arrays, attrs: Attrs, name: str, first: kc.Array) -> Bounded:
    """Return the queries or the new keys, normalised and rotated."""
    rows = exact(split_heads(inputs[name], attrs.num_heads if name == "queryT" else attrs.kv_num_heads))
    if "qNormWeightT" in inputs:
        rows = normalised(rows, inputs[f"{name[0]}NormWeightT"], attrs.qk_norm_epsilon)
    if attrs.do_rotary:
        rows = rotated(rows, inputs["cosCacheT"], inputs["sinCacheT"], first, bool(attrs.rotary_interleaved))
    return rows


def _codes(rows: Bounded, scale: kc.Array, bits: int) -> Bounded:
    most = 2 ** (bits - 1)
    return rows.through(lambda x: np.clip(np.rint(kc.round_to(x / scale, "float32")), -most, most - 1))


def _unpacked(nibbles: kc.Array) -> kc.Array:
    codes: kc.Array = np.stack([nibbles % 16, nibbles // 16], -1) - 8
    return codes.reshape(*nibbles.shape[:3], 2 * nibbles.shape[3])


def _rows_between(cache: Bounded, first: kc.Array, end: kc.Array, length: int) -> Bounded:
    """Return each sequence's rows from `first` to `end`, with zeros after them up to that length."""
    rows = (first[:, None] + np.arange(length))[:, None, :, None]
    inside = rows < end[:, None, None, None]
    return cache.map(lambda array: np.where(inside, np.take_along_axis(array, rows * inside, 2), 0))


def define(inputs: kc.Arrays, call: kc.Call[Attrs]) -> Defined:
    attrs = call.attrs
    batch, queries, hidden = inputs["queryT"].shape
    new, size = inputs["keyT"].shape[1], hidden // attrs.num_heads
    totals = total_lengths(call.inputs, attrs)
    before = np.maximum(totals - new, 0)
    first_query = np.maximum(totals - queries, 0)
    length = call["presentKeyT"].shape[2]
    # Row 0 of the past cache has this position.
    origin = np.maximum(before - length, 0) if attrs.sliding_window_cache else np.zeros(batch, int)

    q = _embedded(inputs, attrs, "queryT", first_query)
    fresh = {
        "Key": _embedded(inputs, attrs, "keyT", before),
        "Value": exact(split_heads(inputs["valueT"], attrs.kv_num_heads)),
    }
    seen, presents = [], {}
    for name, rows in fresh.items():
        past = inputs.get(f"past{name}T")
        cache = np.zeros((batch, attrs.kv_num_heads, length + new * attrs.sliding_window_cache, size))
        if past is not None:
            cache[:, :, : past.shape[2]] = _unpacked(past) if attrs.bits == 4 else past
            if past.shape[2] != length:
                cache = _rows_between(exact(cache), origin, before, length).value
        if attrs.bits:
            scale = inputs[f"{name[0].lower()}ScaleT"]
            scale = scale.reshape((-1, 1, size) if scale.size > 1 else ())
            present = written(cache, _codes(rows, scale, attrs.bits), before - origin)
            seen.append(present.times(scale))
        else:
            present = written(cache, rows.rounded(call[f"present{name}T"].dtype), before - origin)
            seen.append(present)
        if attrs.sliding_window_cache:
            present = _rows_between(present, np.maximum(totals - length, 0) - origin, totals - origin, length)
        if attrs.bits == 4:
            present = exact(present.value[..., ::2] + 8 + 16 * (present.value[..., 1::2] + 8))
        presents[f"present{name}T"] = present

    biases = [added(inputs["attentionBiasT"], origin)] if "attentionBiasT" in inputs and totals.any() else []
    if attrs.causal:
        biases.append(
            window(
                first_query - origin, attrs.local_window_size - 1 if attrs.local_window_size > 0 else math.inf
            )
        )
    formula = Formula(
        q if attrs.bits else q.rounded(call["queryT"].dtype),
        seen[0],
        seen[1],
        scale_of(attrs.scale, size),
        biases,
        max(attrs.softcap, 0),
        inputs.get("headSinkT", np.zeros(attrs.num_heads) if attrs.smooth_softmax == 1 else None),
        totals - origin,
    )
    return Defined(formula, presents)
