"""Declares ai.onnx.Attention."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

import kconsole as kc
from kconsole_ops.attention import checks
from kconsole_ops.attention.checks import Tensors, require, require_extents
from kconsole_ops.attention.declaration import (
    BIAS_SPECIALS,
    Defined,
    attention_op,
    draw_operands,
    visible_pairs,
)
from kconsole_ops.attention.formula import Formula, added, hidden, window
from kconsole_ops.attention.kernels import Lowered
from kconsole_ops.attention.moves import Move, copy_of_cache
from kconsole_ops.attention.operands import exact, join_heads, scale_of, split_heads
from kconsole_ops.attention.work import UNBOUNDED, Attention, Sequences, broadcast_mask, by_head, by_token

if TYPE_CHECKING:
    from numpy.random import Generator

CACHES = {"k": ("past_key", "present_key"), "v": ("past_value", "present_value")}


@dataclass(frozen=True)
class Attrs:
    is_causal: int = 0
    scale: float | None = None
    softcap: float = 0.0
    q_num_heads: int | None = None
    kv_num_heads: int | None = None
    left_window_size: int = -1
    right_window_size: int = -1
    softmax_precision: Literal[1, 10, 11, 16] = 1
    qk_matmul_output_mode: Literal[0, 1, 2, 3] = 0

    def __post_init__(self) -> None:
        checks.require_finite(self, "scale", "softcap")
        for name in ("left_window_size", "right_window_size"):
            require(getattr(self, name) >= -1, f"attrs.{name}", "must be 0 or more, or -1 for no window.")

    def scale_for(self, size: int) -> float:
        return 0.0 if self.scale == 0 else scale_of(self.scale, size)

    @property
    def reach(self) -> tuple[int, int]:
        """A query sees so many positions to its left and to its right."""
        sizes = (self.left_window_size, 0 if self.is_causal else self.right_window_size)
        left, right = (UNBOUNDED if n < 0 else min(n, UNBOUNDED) for n in sizes)
        return left, right


def _by_heads(inputs: Tensors, attrs: Attrs, name: str) -> kc.Shape:
    """Return the shape of q, k or v as [batch, heads, rows, size]."""
    attribute = "q_num_heads" if name == "q" else "kv_num_heads"
    heads, field = getattr(attrs, attribute), f"attrs.{attribute}"
    if len(inputs["q"].shape) != 3:
        shape = require_extents(inputs, name, "batch", "heads", "length", "size")
        require(heads in (None, 0, shape[1]), field, f"is {heads}, but {name} has {shape[1]} heads.")
        return shape
    batch, rows, columns = require_extents(inputs, name, "batch", "length", "columns")
    require(heads is not None, field, "is missing, and inputs of rank 3 need it.")
    checks.require_heads(heads, field=field)
    return batch, heads, rows, checks.head_size(name, columns, heads, least=0)


def shapes(inputs: Tensors, attrs: Attrs) -> dict[str, kc.Shape]:
    (batch, heads, queries, size), k, v = (_by_heads(inputs, attrs, name) for name in "qkv")
    checks.require_heads(heads, k[1], "inputs.q.shape")
    require(
        (k[0], k[3]) == (batch, size),
        "inputs.k.shape",
        f"must have q's batch, {batch}, and head size, {size}.",
    )
    require(v[:3] == k[:3], "inputs.v.shape", f"must have k's batch, heads and length, {list(k[:3])}.")
    require(size or not v[3], "inputs.q.shape", "has heads of no columns.")
    past = 0
    if checks.require_together(inputs, "past_key", "past_value"):
        past = require_extents(inputs, "past_key", batch, k[1], "length", size)[2]
        require_extents(inputs, "past_value", batch, k[1], past, v[3])
    total = past + k[2]
    if mask := inputs.get("attn_mask"):
        wanted = ("bool", inputs["q"].dtype)
        require(mask.dtype in wanted, "inputs.attn_mask.dtype", f"must be {' or '.join(wanted)}.")
        *lead, keys = mask.shape or (1,)
        fits = len(lead) <= 3 and all(
            n in (1, m) for n, m in zip(lead[::-1], (queries, heads, batch), strict=False)
        )
        message = f"is {list(mask.shape)}, which does not broadcast to {[batch, heads, queries, total]}."
        require(fits and keys <= max(total, 1), "inputs.attn_mask.shape", message)
    return {
        "y": (batch, queries, heads * v[3]) if len(inputs["q"].shape) == 3 else (batch, heads, queries, v[3]),
        "present_key": (batch, k[1], total, size),
        "present_value": (batch, k[1], total, v[3]),
    }


def define(inputs: kc.Arrays, call: kc.Call[Attrs]) -> Defined:
    attrs, flat = call.attrs, inputs["q"].ndim == 3
    q, k, v = (
        split_heads(inputs[name], _by_heads(call.inputs, attrs, name)[1]) if flat else inputs[name]
        for name in "qkv"
    )
    past = 0
    if "past_key" in inputs:
        past = inputs["past_key"].shape[2]
        k, v = np.concatenate([inputs["past_key"], k], 2), np.concatenate([inputs["past_value"], v], 2)
    left, right = (n if n >= 0 else math.inf for n in (attrs.left_window_size, attrs.right_window_size))
    biases = [window(past, left, 0 if attrs.is_causal else right)]
    if "attn_mask" in inputs:
        mask = inputs["attn_mask"]
        mask = hidden(mask == 0) if call["attn_mask"].dtype == "bool" else mask
        if mask.ndim and mask.shape[-1] != 1:
            mask = np.concatenate(
                [mask, np.full((*mask.shape[:-1], k.shape[2] - mask.shape[-1]), -np.inf)], -1
            )
        biases.append(added(mask))
    formula = Formula(
        exact(q), exact(k), exact(v), attrs.scale_for(q.shape[3]), biases, max(attrs.softcap, 0)
    )
    return Defined(
        formula, {"present_key": formula.k, "present_value": formula.v}, join_heads if flat else np.asarray
    )


def _past_length(call: kc.Call[Attrs]) -> int:
    return call["past_key"].shape[2] if "past_key" in call.inputs else 0


def lower(problem: kc.Problem[Attrs]) -> Lowered:
    attrs, past = problem.attrs, _past_length(problem)
    extents = {name: _by_heads(problem.inputs, attrs, name) for name in "qkv"}
    batch, heads, queries, size = extents["q"]
    _, kv_heads, new, v_size = extents["v"]
    sizes = {"q": size, "k": size, "v": v_size, "y": v_size}
    flat = len(problem["q"].shape) == 3
    views = {
        name: by_token(problem[name], n) if flat else by_head(problem[name]) for name, n in sizes.items()
    }
    moves = []
    for name, (before, after) in CACHES.items():
        if past or after in problem.outputs:
            scratch = kc.Tensor(
                f"all_{name}", problem[name].dtype, (batch, kv_heads, past + new, sizes[name])
            )
            present = problem.outputs.get(after, scratch)
            moves += copy_of_cache(problem[before], present, past) if past else []
            moves.append(Move(views[name], by_head(present), batch, kv_heads, sizes[name], new, to=past))
            views[name] = by_head(present)
    keys, mask = past + new, problem.inputs.get("attn_mask")
    if mask and mask.shape[-1:] not in ((), (1,)):
        keys = mask.shape[-1]
    work = Attention(
        q=views["q"],
        k=views["k"],
        v=views["v"],
        y=views["y"],
        batch=batch,
        heads=heads,
        kv_heads=kv_heads,
        size=size,
        v_size=v_size,
        sequences=Sequences(queries, keys, past),
        scale=attrs.scale_for(size),
        left=attrs.reach[0],
        right=attrs.reach[1],
        softcap=max(attrs.softcap, 0.0),
        masks=(broadcast_mask(mask),) if mask else (),
    )
    return Lowered(work, moves)


def flops(call: kc.Call[Attrs]) -> float:
    (batch, heads, queries, size), v = (_by_heads(call.inputs, call.attrs, name) for name in "qv")
    past = _past_length(call)
    return 2 * batch * heads * (size + v[3]) * visible_pairs(queries, past + v[2], past, *call.attrs.reach)


def draw(call: kc.Call[Any], rng: Generator) -> kc.Arrays:
    drawn = draw_operands(call, rng)
    if "attn_mask" in call.inputs and call["attn_mask"].dtype == "bool":
        drawn["attn_mask"] = rng.random(call["attn_mask"].shape) < 0.7
    return drawn


def examples(size: int) -> Iterator[kc.Example]:
    yield kc.Example({"q": (1, 2, 1, 16), "k": (1, 1, size, 16), "v": (1, 1, size, 16), "attn_mask": (size,)})
    yield kc.Example(
        {"q": (1, size, 16), "k": (1, 37, 16), "v": (1, 37, 48)},
        {"q_num_heads": 2, "kv_num_heads": 2, "is_causal": 1},
    )
    yield kc.Example(
        {"q": (2, 2, 19, 3), "k": (2, 1, 19, 3), "v": (2, 1, 19, 5), "attn_mask": (2, 1, 19, size + 19)}
        | {"past_key": (2, 1, size, 3), "past_value": (2, 1, size, 5)},
        {"is_causal": 1, "softcap": 3.0, "left_window_size": 40},
    )
    yield kc.Example({"q": (1, 1, 3, size), "k": (1, 1, 5, size), "v": (1, 1, 5, 8)})
    yield kc.Example({"q": (size, 1, 2, 8), "k": (size, 1, 3, 8), "v": (size, 1, 3, 8)}, {"scale": 0.5})


ATTENTION = attention_op(
    define,
    lower,
    name="ai.onnx.Attention",
    inputs=(
        kc.Port("q"),
        kc.Port("k", like="q"),
        kc.Port("v", like="q"),
        kc.Port("attn_mask", (*kc.FLOATS, "bool"), optional=True, specials=BIAS_SPECIALS),
        kc.Port("past_key", like="q", optional=True),
        kc.Port("past_value", like="q", optional=True),
    ),
    outputs=(
        kc.Port("y", like="q"),
        kc.Port("present_key", like="q", optional=True),
        kc.Port("present_value", like="q", optional=True),
    ),
    attrs=Attrs,
    shapes=shapes,
    flops=flops,
    draw=draw,
    examples=examples,
)
