"""Says which calls of GroupQueryAttention are valid, and what their extents and lengths are."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

import kconsole as kc
from kconsole_ops.attention import checks
from kconsole_ops.attention.checks import Tensors, require, require_extents, values_of
from kconsole_ops.attention.multi_head import HeadAttrs
from kconsole_ops.attention.work import UNBOUNDED

PRESENTS = ("presentKeyT", "presentValueT")
Quantisation = Literal["NONE", "PER_TENSOR", "PER_CHANNEL"]


@dataclass(frozen=True, kw_only=True)
class WindowAttrs(HeadAttrs):
    """GroupQueryAttention and PagedAttention have these."""

    kv_num_heads: int
    local_window_size: int = -1
    softcap: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        fits = self.local_window_size == -1 or self.local_window_size >= 1
        require(fits, "attrs.local_window_size", "must be 1 or more, or -1 for no window.")

    @property
    def left(self) -> int:
        """A query sees so many positions before its own."""
        return UNBOUNDED if self.local_window_size < 0 else min(self.local_window_size - 1, UNBOUNDED)


@dataclass(frozen=True, kw_only=True)
class Attrs(WindowAttrs):
    causal: Literal[0, 1] = 1
    sliding_window_cache: Literal[0, 1] = 0
    do_rotary: int = 0
    rotary_interleaved: int = 0
    smooth_softmax: int = -1
    qk_norm_epsilon: float = 1e-6
    k_quant_type: Quantisation = "NONE"
    v_quant_type: Quantisation = "NONE"
    kv_cache_bit_width: Literal[0, 4, 8] = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        windowed = self.local_window_size > 0
        require(self.causal or not windowed, "attrs.local_window_size", "must be -1 where causal is 0.")
        require(
            windowed or not self.sliding_window_cache,
            "attrs.sliding_window_cache",
            "needs a local_window_size.",
        )
        both = (self.k_quant_type == "NONE") == (self.v_quant_type == "NONE")
        require(both, "attrs.v_quant_type", "must be NONE exactly where k_quant_type is.")
        require(
            0 <= self.qk_norm_epsilon < 2.0**128, "attrs.qk_norm_epsilon", "must be finite, and 0 or more."
        )

    @property
    def bits(self) -> int:
        """A quantised cache has codes of so many bits. It is 0 for floats."""
        return 0 if self.k_quant_type == "NONE" else self.kv_cache_bit_width or 8


def total_lengths(inputs: Tensors, attrs: Attrs) -> kc.Array:
    """Return the keys that each sequence has had so far, the new ones included."""
    batch, new, _ = inputs["keyT"].shape
    if "pastKeyT" in inputs:
        return values_of(inputs["seqlensKT"]) + 1
    return np.minimum(values_of(inputs["seqlensKT"]) + 1, new) if attrs.causal else np.full(batch, new)


def dtypes(inputs: Tensors, attrs: Attrs) -> dict[str, str]:
    wanted = {0: kc.FLOATS, 8: ("int8",), 4: ("uint8",)}[attrs.bits]
    if "pastKeyT" not in inputs:
        return dict.fromkeys(PRESENTS, wanted[0]) if attrs.bits else {}
    message = f"must be {' or '.join(wanted)}, by k_quant_type and kv_cache_bit_width."
    require(inputs["pastKeyT"].dtype in wanted, "inputs.pastKeyT.dtype", message)
    return dict.fromkeys(PRESENTS, inputs["pastKeyT"].dtype)


def _present_length(inputs: Tensors, attrs: Attrs, call: kc.Call[Any], totals: kc.Array) -> int:
    """Return the rows that the case gives the present cache, or else the fewest that will do."""
    new, longest = inputs["keyT"].shape[1], int(totals.max(initial=0))
    if "pastKeyT" not in inputs:
        require(
            not attrs.sliding_window_cache, "inputs.pastKeyT", "is missing, and a sliding cache needs it."
        )
        least = new
    else:
        past = inputs["pastKeyT"].shape[2]
        if attrs.sliding_window_cache:
            message = f"holds {past} rows, fewer than the window of {attrs.local_window_size}."
            require(past >= attrs.local_window_size, "inputs.pastKeyT.shape", message)
            fits = inputs["queryT"].shape[1] <= past + new
            require(fits, "inputs.queryT.shape", f"has more queries than the {past + new} keys at hand.")
            return past
        checks.require_within(
            inputs, "seqlensKT", -1, past + new - 1, f"a past of {past} with {new} new keys"
        )
        least = max(past, longest, new)
    given = [t.shape[2] for name, t in call.outputs.items() if name in PRESENTS and len(t.shape) == 4]
    return max(given[0], least) if given else least


def _require_quantisation(inputs: Tensors, attrs: Attrs, call: kc.Call[Any], size: int) -> None:
    for name, kind in (("kScaleT", attrs.k_quant_type), ("vScaleT", attrs.v_quant_type)):
        require(
            (name in inputs) == (kind != "NONE"),
            f"inputs.{name}",
            "must be there exactly for a quantised cache.",
        )
        count = attrs.kv_num_heads * size if kind == "PER_CHANNEL" else 1
        fits = name not in inputs or inputs[name].size == count
        require(fits, f"inputs.{name}.shape", f"must have {count} elements for {kind}.")
    require(
        attrs.bits != 4 or size % 2 == 0, "inputs.queryT.shape", "must have heads of even size for 4 bits."
    )
    for name, tensor in call.outputs.items():
        require(
            attrs.bits or tensor.dtype in kc.FLOATS,
            f"outputs.{name}.dtype",
            "must be a float without quantisation.",
        )


def shapes(inputs: Tensors, attrs: Attrs, call: kc.Call[Any]) -> dict[str, kc.Shape]:
    batch, queries, hidden = require_extents(inputs, "queryT", "batch", "queries", "columns")
    size = checks.head_size("queryT", hidden, attrs.num_heads)
    new = require_extents(inputs, "keyT", batch, "keys", attrs.kv_num_heads * size)[1]
    require_extents(inputs, "valueT", *inputs["keyT"].shape)
    _require_quantisation(inputs, attrs, call, size)
    stored = size // 2 if attrs.bits == 4 else size
    if checks.require_together(inputs, "pastKeyT", "pastValueT"):
        require_extents(
            inputs,
            "pastValueT",
            *require_extents(inputs, "pastKeyT", batch, attrs.kv_num_heads, "length", stored),
        )
    require(
        inputs["seqlensKT"].size == batch, "inputs.seqlensKT.shape", f"must be [{batch}], as the batch is."
    )
    require(inputs["totalSequenceLengthT"].size == 1, "inputs.totalSequenceLengthT.shape", "must be [1].")
    checks.require_within(inputs, "seqlensKT", -1, UNBOUNDED - 1, "kconsole")
    totals = total_lengths(inputs, attrs)
    length = _present_length(inputs, attrs, call, totals)
    longest = int(totals.max(initial=0))
    if attrs.do_rotary:
        checks.require_rotary(inputs, size, max(longest, queries, new))
        odd = attrs.bits == 4 and inputs["cosCacheT"].shape[1] % 2
        require(not odd, "inputs.cosCacheT.shape", "must have an even number of pairs for 4 bits.")
    if "attentionBiasT" in inputs:
        keys = max([longest, *inputs["attentionBiasT"].shape[3:4]])
        checks.require_bias(inputs, "attentionBiasT", batch, attrs.num_heads, queries, keys)
    require_extents(inputs, "headSinkT", attrs.num_heads)
    if checks.require_together(inputs, "qNormWeightT", "kNormWeightT"):
        require_extents(inputs, "kNormWeightT", *require_extents(inputs, "qNormWeightT", size))
    return {"outputT": (batch, queries, hidden)} | dict.fromkeys(
        PRESENTS, (batch, attrs.kv_num_heads, length, stored)
    )
