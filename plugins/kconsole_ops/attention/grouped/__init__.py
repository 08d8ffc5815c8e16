"""Declares com.microsoft.GroupQueryAttention."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

import kconsole as kc
from kconsole_ops._shared.draws import any_integers
from kconsole_ops.attention.declaration import INDICES, attention_op, draw_operands, visible_pairs
from kconsole_ops.attention.grouped import rules
from kconsole_ops.attention.grouped.definition import define
from kconsole_ops.attention.grouped.lowering import lower
from kconsole_ops.attention.multi_head import ATTENTION_BIAS
from kconsole_ops.attention.work import UNBOUNDED

if TYPE_CHECKING:
    from numpy.random import Generator

CACHE_DTYPES = (*kc.FLOATS, "int8", "uint8")


def flops(call: kc.Call[rules.Attrs]) -> float:
    _, queries, hidden = call["queryT"].shape
    totals, right = rules.total_lengths(call.inputs, call.attrs), 0 if call.attrs.causal else UNBOUNDED
    return (
        4 * hidden * visible_pairs(queries, totals, np.maximum(totals - queries, 0), call.attrs.left, right)
    )


def moved_bytes(call: kc.Call[rules.Attrs]) -> float:
    """Count of a cache that stays in place only the rows that are seen or written."""
    present = call["presentKeyT"]
    ports = {**call.inputs, **call.outputs}
    if not present.shares:
        return sum(tensor.nbytes for name, tensor in ports.items() if "CacheT" not in name)
    queries, new = call["queryT"].shape[1], call["keyT"].shape[1]
    totals = rules.total_lengths(call.inputs, call.attrs)
    rows = np.maximum(np.minimum(totals, call.attrs.left + queries), new).sum()
    row = present.shape[1] * present.shape[3] * present.itemsize
    others = (
        tensor for name, tensor in ports.items() if not name.startswith(("past", "present", "cos", "sin"))
    )
    return float(2 * rows * row + sum(tensor.nbytes for tensor in others))


def draw(call: kc.Call[rules.Attrs], rng: Generator) -> kc.Arrays:
    drawn = draw_operands(call, rng)
    for name, tensor in call.inputs.items():
        if name.endswith("ScaleT"):
            drawn[name] = rng.uniform(1.5, 3, tensor.shape) / 2 ** (call.attrs.bits - 1)
        elif name.endswith("NormWeightT"):
            drawn[name] = rng.uniform(0.8, 2, tensor.shape)
        elif name.startswith("past") and call.attrs.bits:
            drawn[name] = any_integers(tensor.dtype, tensor.shape, rng)
    return drawn


def _example(
    totals: list[int],
    queries: int,
    new: int,
    past: kc.Shape | None,
    inputs: dict[str, kc.Shape],
    **attrs: Any,
) -> kc.Example:
    """Return a call on 4 and 2 heads of 8. `past` is the rows and columns of a cache."""
    batch = len(totals)
    given: dict[str, Any] = {
        "queryT": (batch, queries, 32),
        "keyT": (batch, new, 16),
        "valueT": (batch, new, 16),
    }
    given |= {"seqlensKT": np.array(totals) - 1, "totalSequenceLengthT": np.array([max(totals)])}
    given |= dict.fromkeys(("pastKeyT", "pastValueT"), (batch, 2, *past)) if past else {}
    return kc.Example(given | inputs, {"num_heads": 4, "kv_num_heads": 2, **attrs})


def examples(size: int) -> Iterator[kc.Example]:
    tables: dict[str, kc.Shape] = dict.fromkeys(("cosCacheT", "sinCacheT"), (size + 20, 4))
    norms: dict[str, kc.Shape] = dict.fromkeys(("qNormWeightT", "kNormWeightT"), (8,))
    yield _example([size + 1, size // 2 + 1], 1, 1, (size + 3, 8), tables, do_rotary=1)
    yield _example([size], size, size, None, norms, local_window_size=max(21, size // 4), softcap=4.0)
    yield _example([size + 9], 9, 9, (size, 8), {"attentionBiasT": (1, 4, 9, size + 9), "headSinkT": (4,)})
    yield _example(
        [size + 3], 3, 3, (24, 8), tables, do_rotary=1, local_window_size=20, sliding_window_cache=1
    )
    yield _example([size], 10, 0, (size, 8), {}, causal=0, smooth_softmax=1)
    for bits, kind, scales in ((8, "PER_CHANNEL", 16), (4, "PER_TENSOR", 1)):
        quantised = {"k_quant_type": kind, "v_quant_type": kind, "kv_cache_bit_width": bits}
        yield _example(
            [size + 2], 2, 2, (size + 2, bits), {"kScaleT": (scales,), "vScaleT": (scales,)}, **quantised
        )


def _optional(name: str) -> kc.Port:
    return kc.Port(name, like="queryT", optional=True)


GROUP_QUERY_ATTENTION = attention_op(
    define,
    lower,
    name="com.microsoft.GroupQueryAttention",
    inputs=(
        kc.Port("queryT"),
        kc.Port("keyT", like="queryT"),
        kc.Port("valueT", like="queryT"),
        kc.Port("pastKeyT", CACHE_DTYPES, optional=True),
        kc.Port("pastValueT", like="pastKeyT", optional=True),
        kc.Port("seqlensKT", INDICES, host=True),
        kc.Port("totalSequenceLengthT", INDICES, host=True),
        _optional("cosCacheT"),
        _optional("sinCacheT"),
        ATTENTION_BIAS,
        _optional("headSinkT"),
        *(
            kc.Port(name, ("float32",), optional=True, specials=(1.0,), domain=(1e-6, 1e3))
            for name in ("kScaleT", "vScaleT")
        ),
        _optional("qNormWeightT"),
        _optional("kNormWeightT"),
    ),
    outputs=(
        kc.Port("outputT", like="queryT"),
        kc.Port("presentKeyT", like="pastKeyT", shares="pastKeyT"),
        kc.Port("presentValueT", like="pastKeyT", shares="pastValueT"),
    ),
    attrs=rules.Attrs,
    shapes=rules.shapes,
    dtypes=rules.dtypes,
    flops=flops,
    bytes=moved_bytes,
    draw=draw,
    examples=examples,
)
