"""Declares com.microsoft.SparseAttention: causal attention over the blocks that a layout lists."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

import kconsole as kc
from kconsole_ops.attention import checks, fused_qkv
from kconsole_ops.attention.checks import Tensors, require, require_extents, values_of
from kconsole_ops.attention.declaration import INDICES, Defined, attention_op, draw_operands, visible_pairs
from kconsole_ops.attention.formula import Bias, Formula, window
from kconsole_ops.attention.grouped.lowering import rotary_of
from kconsole_ops.attention.kernels import Lowered
from kconsole_ops.attention.moves import Move
from kconsole_ops.attention.multi_head import HeadAttrs
from kconsole_ops.attention.operands import exact, rotated, scale_of, split_heads, written
from kconsole_ops.attention.work import UNBOUNDED, Attention, Layout, Sequences, by_head, by_token

if TYPE_CHECKING:
    from numpy.random import Generator

CACHES = ("pastKeyT", "pastValueT")
TOTALS = "keyTotalSequenceLengthsT"


@dataclass(frozen=True, kw_only=True)
class Attrs(HeadAttrs):
    kv_num_heads: int
    sparse_block_size: int
    do_rotary: int = 0
    rotary_interleaved: int = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        require(1 <= self.sparse_block_size <= 65536, "attrs.sparse_block_size", "must be from 1 to 65536.")


def shapes(inputs: Tensors, attrs: Attrs) -> dict[str, kc.Shape]:
    batch, queries, _ = require_extents(inputs, "queryT", "batch", "queries", "columns")
    size = fused_qkv.head_size(inputs, attrs)
    cache = require_extents(inputs, "pastKeyT", batch, attrs.kv_num_heads, "length", size)
    require_extents(inputs, "pastValueT", *cache)
    layouts, edges = require_extents(inputs, "blockRowIndicesT", "layouts", "blocks + 1")
    require_extents(inputs, "blockColIndicesT", layouts, "entries")
    divides = layouts and attrs.num_heads % layouts == 0
    require(
        divides, "inputs.blockRowIndicesT.shape", f"has {layouts} layouts, which do not divide num_heads."
    )
    covered = (edges - 1) * attrs.sparse_block_size
    require(
        queries <= covered <= UNBOUNDED,
        "inputs.blockRowIndicesT.shape",
        f"covers {covered} positions, for {queries} queries.",
    )
    require(
        queries <= cache[2],
        "inputs.pastKeyT.shape",
        f"holds {cache[2]} rows, fewer than the {queries} new ones.",
    )
    require(inputs["totalSequenceLengthT"].size == 1, "inputs.totalSequenceLengthT.shape", "must be [1].")
    require_extents(inputs, TOTALS, batch)
    totals = checks.require_within(
        inputs, TOTALS, min(queries, 1), min(cache[2], covered), "the cache, with the layout,"
    )
    if attrs.do_rotary:
        checks.require_rotary(inputs, size, int(totals.max(initial=queries)))
    return {"outputT": (batch, queries, attrs.num_heads * size), **dict.fromkeys(CACHES, cache)}


def _listed(rows: kc.Array, columns: kc.Array, block: int) -> Bias:
    """Return the bias that hides the blocks which a layout leaves out. One listed twice counts twice."""
    layouts, blocks = len(rows), rows.shape[1] - 1

    def bias(batch: kc.Array, head: kc.Array, position: kc.Array, key: kc.Array) -> kc.Array:
        needed, inverse = np.unique(head % layouts * blocks + position // block, return_inverse=True)
        counts = np.zeros((len(needed), blocks))
        for count, (layout, row) in zip(counts, zip(*np.divmod(needed, blocks), strict=True), strict=True):
            start, stop = np.maximum(rows[layout, row : row + 2], 0)
            listed = columns[layout, start:stop][:blocks]
            np.add.at(count, listed[(listed >= 0) & (listed < blocks)], 1)
        with np.errstate(divide="ignore"):
            return np.asarray(np.log(counts)[inverse, key // block])

    return bias


def define(inputs: kc.Arrays, call: kc.Call[Attrs]) -> Defined:
    attrs, size, totals = call.attrs, inputs["pastKeyT"].shape[3], inputs[TOTALS]
    past = np.maximum(totals - inputs["queryT"].shape[1], 0)
    arrays = fused_qkv.operand_arrays(inputs, attrs, size)
    q, k, v = (exact(split_heads(array, array.shape[2] // size)) for array in arrays)
    if attrs.do_rotary:
        tables = inputs["cosCacheT"], inputs["sinCacheT"]
        q, k = (
            rotated(x, *tables, past, bool(attrs.rotary_interleaved)).rounded(call["queryT"].dtype)
            for x in (q, k)
        )
    caches = {name: written(inputs[name], rows, past) for name, rows in zip(CACHES, (k, v), strict=True)}
    k, v = (cache.map(lambda array: array[:, :, : totals.max(initial=0)]) for cache in caches.values())
    listed = _listed(inputs["blockRowIndicesT"], inputs["blockColIndicesT"], attrs.sparse_block_size)
    biases: list[Bias] = [
        window(past),
        lambda batch, head, query, key: listed(batch, head, past[batch] + query, key),
    ]
    return Defined(Formula(q, k, v, scale_of(attrs.scale, size), biases, lengths=totals), caches)


def lower(problem: kc.Problem[Attrs]) -> Lowered:
    attrs, (batch, kv_heads, _, size) = problem.attrs, problem["pastKeyT"].shape
    queries, totals = problem["queryT"].shape[1], values_of(problem[TOTALS])
    past = np.maximum(totals - queries, 0)
    q, k, v = fused_qkv.operand_views(problem, size)
    keys, values = (by_head(problem.outputs[name]) for name in CACHES)
    storing = Move(k, keys, batch, kv_heads, size, queries, to=past, position=past)
    moves = [replace(storing, rotary=rotary_of(problem)), replace(storing, source=v, target=values)]
    if attrs.do_rotary:
        turned = by_token(kc.Tensor("queries", q.tensor.dtype, problem["outputT"].shape), size)
        moves.append(replace(moves[0], source=q, target=turned, heads=attrs.num_heads, to=0))
        q = turned
    work = Attention(
        q=q,
        k=keys,
        v=values,
        y=by_token(problem["outputT"], size),
        batch=batch,
        heads=attrs.num_heads,
        kv_heads=kv_heads,
        size=size,
        v_size=size,
        sequences=Sequences(queries, totals, past),
        scale=scale_of(attrs.scale, size),
        right=0,
        layout=Layout(problem["blockRowIndicesT"], problem["blockColIndicesT"], attrs.sparse_block_size),
    )
    return Lowered(work, moves)


def _density(call: kc.Call[Attrs]) -> float:
    """Return the share of the causal blocks that a layout has room to list."""
    blocks = call["blockRowIndicesT"].shape[1] - 1
    return min(2 * call["blockColIndicesT"].shape[1] / max(blocks * (blocks + 1), 1), 1)


def flops(call: kc.Call[Attrs]) -> float:
    (_, queries, hidden), totals = call["outputT"].shape, values_of(call[TOTALS])
    return (
        4
        * hidden
        * visible_pairs(queries, totals, np.maximum(totals - queries, 0), UNBOUNDED, 0)
        * _density(call)
    )


def moved_bytes(call: kc.Call[Attrs]) -> float:
    """Count of the caches the new rows, and as many of the old as the layout's density suggests."""
    cache, queries = call["pastKeyT"], call["queryT"].shape[1]
    rows = (np.maximum(values_of(call[TOTALS]) - queries, 0) * _density(call) + queries).sum()
    others = sum(
        tensor.nbytes
        for name, tensor in {**call.inputs, **call.outputs}.items()
        if name not in CACHES and "CacheT" not in name
    )
    return float(2 * rows * cache.shape[1] * cache.shape[3] * cache.itemsize + others)


def draw(call: kc.Call[Attrs], rng: Generator) -> kc.Arrays:
    """List the diagonal, and in each row a share of the blocks before it, as far as the entries go."""
    (layouts, entries), blocks = call["blockColIndicesT"].shape, call["blockRowIndicesT"].shape[1] - 1
    share = min(max(entries - blocks, 0) / max(blocks * (blocks - 1) // 2, 1), 0.7)
    earlier = (np.arange(blocks) * share).astype(int)
    columns = np.full((layouts, entries), -1)
    for layout in columns:
        listed = [
            c for row, n in enumerate(earlier) for c in (*np.sort(rng.choice(row, n, replace=False)), row)
        ]
        layout[: len(listed)] = listed[:entries]
    rows = np.tile(np.minimum(np.cumsum([0, *(earlier + 1)]), entries), (layouts, 1))
    return draw_operands(call, rng) | {"blockRowIndicesT": rows, "blockColIndicesT": columns}


def _example(totals: list[int], layouts: int, inputs: dict[str, Any], **attrs: Any) -> kc.Example:
    blocks = max(totals) // 16 + 1
    inputs |= dict.fromkeys(CACHES, (len(totals), 2, 16 * blocks, 16))
    inputs |= {
        "blockRowIndicesT": (layouts, blocks + 1),
        "blockColIndicesT": (layouts, blocks * min(blocks, max(8, inputs["queryT"][1] // 64))),
    }
    inputs |= {"totalSequenceLengthT": np.array([max(totals)]), TOTALS: np.array(totals)}
    return kc.Example(inputs, {"num_heads": 4, "kv_num_heads": 2, "sparse_block_size": 16, **attrs})


def examples(size: int) -> Iterator[kc.Example]:
    step = {"queryT": (2, 1, 64), "keyT": (2, 1, 32), "valueT": (2, 1, 32)}
    tables = dict.fromkeys(("cosCacheT", "sinCacheT"), (size + 16, 8))
    yield _example([size + 1, size // 2 + 1], 1, step | tables, do_rotary=1)
    yield _example([size], 2, {"queryT": (1, size, 128)})


SPARSE_ATTENTION = attention_op(
    define,
    lower,
    name="com.microsoft.SparseAttention",
    inputs=(
        kc.Port("queryT"),
        *fused_qkv.OPERAND_PORTS,
        *(kc.Port(name, like="queryT") for name in CACHES),
        kc.Port("blockRowIndicesT", INDICES),
        kc.Port("blockColIndicesT", INDICES),
        kc.Port("totalSequenceLengthT", INDICES, host=True),
        kc.Port(TOTALS, INDICES, host=True),
        *(kc.Port(name, like="queryT", optional=True) for name in ("cosCacheT", "sinCacheT")),
    ),
    outputs=tuple(kc.Port(name, like="queryT") for name in ("outputT", *CACHES)),
    attrs=Attrs,
    shapes=shapes,
    flops=flops,
    bytes=moved_bytes,
    draw=draw,
    examples=examples,
)
