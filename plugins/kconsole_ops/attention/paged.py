"""Declares com.microsoft.PagedAttention: packed queries over a cache of pages, which it updates in place."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

import kconsole as kc
from kconsole.kit import View
from kconsole_ops.attention import checks, fused_qkv
from kconsole_ops.attention.checks import Tensors, require, require_extents, values_of
from kconsole_ops.attention.declaration import INDICES, Defined, attention_op, draw_operands, visible_pairs
from kconsole_ops.attention.formula import Formula, added, hidden, window
from kconsole_ops.attention.grouped.rules import WindowAttrs
from kconsole_ops.attention.kernels import Lowered
from kconsole_ops.attention.moves import Move
from kconsole_ops.attention.operands import exact, scale_of
from kconsole_ops.attention.packed import STARTS, lengths_of, packing, padded
from kconsole_ops.attention.work import UNBOUNDED, Attention, Pages, Sequences, by_token, numbered

if TYPE_CHECKING:
    from numpy.random import Generator

CACHES = ("keyCacheT", "valueCacheT")


@dataclass(frozen=True, kw_only=True)
class Attrs(WindowAttrs):
    is_causal: int = 1
    do_rotary: int = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        require(
            not self.do_rotary, "attrs.do_rotary", "must be 0, since the op has no ports for rotary tables."
        )

    @property
    def right(self) -> int:
        return 0 if self.is_causal else UNBOUNDED


def shapes(inputs: Tensors, attrs: Attrs) -> dict[str, kc.Shape]:
    tokens, _ = require_extents(inputs, "queryT", "tokens", "columns")
    size = fused_qkv.head_size(inputs, attrs)
    cache = require_extents(inputs, "keyCacheT", "pages", "rows", attrs.kv_num_heads, size)
    require_extents(inputs, "valueCacheT", *cache)
    require(cache[0] and cache[1], "inputs.keyCacheT.shape", "must have a page, of at least one row.")
    batch, pages = require_extents(inputs, "blockTableT", "batch", "pages")
    require_extents(inputs, "pastSeqlensT", batch)
    require_extents(inputs, "slotMappingT", tokens)
    totals = checks.require_within(inputs, "pastSeqlensT", 0, UNBOUNDED, "kconsole")
    longest = (totals + checks.require_starts(inputs, batch, tokens)).max(initial=0)
    fits = longest <= min(pages * cache[1], UNBOUNDED)
    require(
        fits,
        "inputs.blockTableT.shape",
        f"has {pages} pages of {cache[1]} rows, for a sequence of {longest}.",
    )
    return {"outputT": (tokens, attrs.num_heads * size), **dict.fromkeys(CACHES, cache)}


def _slots(table: kc.Array, pages: int, block: int) -> kc.Array:
    """Return the row of the cache for each position of each sequence, or -1 where no page is mapped."""
    slots = np.where(
        ((table >= 0) & (table < pages))[..., None], table[..., None] * block + np.arange(block), -1
    )
    return slots.reshape(len(table), table.shape[1] * block)


def define(inputs: kc.Arrays, call: kc.Call[Attrs]) -> Defined:
    attrs, (pages, block, kv_heads, size) = call.attrs, inputs["keyCacheT"].shape
    lengths, past = lengths_of(call), inputs["pastSeqlensT"]
    slots = _slots(inputs["blockTableT"], pages, block)[:, : (past + lengths).max(initial=0)]
    positions = np.arange(slots.shape[1])
    targets = inputs.get(
        "slotMappingT", slots[(positions >= past[:, None]) & (positions < (past + lengths)[:, None])]
    )
    stored = (targets >= 0) & (targets < pages * block)
    q, *fresh = fused_qkv.operand_arrays(inputs, attrs, size)
    caches, seen = {}, []
    for name, rows in zip(CACHES, fresh, strict=True):
        cache = inputs[name].reshape(pages * block, kv_heads, size).copy()
        cache[targets[stored]] = rows.reshape(-1, kv_heads, size)[stored]
        caches[name] = exact(cache.reshape(inputs[name].shape))
        seen.append(exact(np.where((slots >= 0)[..., None, None], cache[slots], 0).swapaxes(1, 2)))
    left = attrs.local_window_size - 1 if attrs.local_window_size > 0 else math.inf
    biases = [window(past, left, 0 if attrs.is_causal else math.inf), added(hidden(slots < 0)[:, None, None])]
    queries = padded(exact(q), lengths, attrs.num_heads)
    scale = scale_of(attrs.scale, size)
    formula = Formula(queries, seen[0], seen[1], scale, biases, max(attrs.softcap, 0), lengths=past + lengths)
    return Defined(formula, caches, packing(lengths))


def lower(problem: kc.Problem[Attrs]) -> Lowered:
    attrs, (count, block, kv_heads, size) = problem.attrs, problem["keyCacheT"].shape
    lengths, past = lengths_of(problem), values_of(problem["pastSeqlensT"])
    pages = Pages(problem["blockTableT"], count, block)
    q, *fresh = fused_qkv.operand_views(problem, size)
    caches = [View(problem.outputs[name], (0, size, kv_heads * size, 1)) for name in CACHES]
    sequence, index = numbered(lengths)
    moves = []
    for view, cache in zip(fresh, caches, strict=True):
        each_token = replace(view, strides=(view.strides[2], *view.strides[1:]))
        move = Move(
            each_token,
            cache,
            len(index),
            kv_heads,
            size,
            1,
            pages=pages,
            slots=problem.inputs.get("slotMappingT"),
        )
        moves.append(move if move.slots else replace(move, to=past[sequence] + index, sequence=sequence))
    work = Attention(
        q=q,
        k=caches[0],
        v=caches[1],
        y=by_token(problem["outputT"], size),
        batch=len(lengths),
        heads=attrs.num_heads,
        kv_heads=kv_heads,
        size=size,
        v_size=size,
        sequences=Sequences(lengths, past + lengths, past, q_start=np.cumsum(lengths) - lengths),
        scale=scale_of(attrs.scale, size),
        left=attrs.left,
        right=attrs.right,
        softcap=max(attrs.softcap, 0.0),
        pages=pages,
    )
    return Lowered(work, moves)


def flops(call: kc.Call[Attrs]) -> float:
    lengths, past = lengths_of(call), values_of(call["pastSeqlensT"])
    return (
        4
        * call["outputT"].shape[1]
        * visible_pairs(lengths, past + lengths, past, call.attrs.left, call.attrs.right)
    )


def moved_bytes(call: kc.Call[Attrs]) -> float:
    """Count of the caches only the rows that are seen or written."""
    lengths, cache = lengths_of(call), call["keyCacheT"]
    rows = (np.minimum(values_of(call["pastSeqlensT"]), call.attrs.left) * (lengths > 0) + lengths).sum()
    others = sum(
        tensor.nbytes for name, tensor in {**call.inputs, **call.outputs}.items() if name not in CACHES
    )
    return float(2 * rows * math.prod(cache.shape[2:]) * cache.itemsize + others)


def draw(call: kc.Call[Attrs], rng: Generator) -> kc.Arrays:
    """Give each sequence pages of its own, in no order, for as long as they last."""
    pages, block = call["keyCacheT"].shape[:2]
    lengths, past = lengths_of(call), values_of(call["pastSeqlensT"])
    table = np.full(call["blockTableT"].shape, -1)
    owner, place = (indices[:pages] for indices in numbered(-(-(past + lengths) // block)))
    table[owner, place] = rng.permutation(pages)[: len(owner)]
    drawn = draw_operands(call, rng) | {"blockTableT": table}
    if "slotMappingT" in call.inputs:
        sequence, index = numbered(lengths)
        slots = _slots(table, pages, block)[sequence, past[sequence] + index]
        drawn["slotMappingT"] = np.where(rng.random(len(slots)) < 0.8, slots, -1)
    return drawn


def _example(
    lengths: list[int], past: list[int], block: int, size: int, fused: bool, **attrs: Any
) -> kc.Example:
    tokens, pages = sum(lengths), [kc.ceil_div(a + b, block) for a, b in zip(lengths, past, strict=True)]
    inputs: dict[str, Any] = dict.fromkeys(CACHES, (sum(pages) + 1, block, 2, size))
    inputs |= {
        STARTS.name: np.cumsum([0, *lengths]),
        "pastSeqlensT": np.array(past),
        "blockTableT": (len(past), max(pages)),
    }
    if fused:
        inputs |= {"queryT": (tokens, 8 * size), "slotMappingT": (tokens,)}
    else:
        inputs |= {"queryT": (tokens, 4 * size), "keyT": (tokens, 2 * size), "valueT": (tokens, 2 * size)}
    return kc.Example(inputs, {"num_heads": 4, "kv_num_heads": 2, **attrs})


def examples(size: int) -> Iterator[kc.Example]:
    yield _example([1, 1], [size, 5], 16, 16, fused=False)
    yield _example(
        [size, 0, 3], [7, 2, 0], 3, 6, fused=True, local_window_size=max(20, size // 4), softcap=5.0
    )


PAGED_ATTENTION = attention_op(
    define,
    lower,
    name="com.microsoft.PagedAttention",
    inputs=(
        kc.Port("queryT", ("float16", "float32")),
        *fused_qkv.OPERAND_PORTS,
        *(kc.Port(name, like="queryT") for name in CACHES),
        STARTS,
        kc.Port("pastSeqlensT", INDICES, host=True),
        kc.Port("blockTableT", INDICES, specials=()),
        kc.Port("slotMappingT", INDICES, optional=True, specials=()),
    ),
    outputs=(
        kc.Port("outputT", like="queryT"),
        *(kc.Port(name, like="queryT", optional=True) for name in CACHES),
    ),
    attrs=Attrs,
    shapes=shapes,
    flops=flops,
    bytes=moved_bytes,
    draw=draw,
    examples=examples,
)
