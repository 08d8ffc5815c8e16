"""Declares the attention ops. All but the last lower their calls to the same three kernels."""

from __future__ import annotations

import kconsole as kc
from kconsole_cases import CASES
from kconsole_ops.attention import (
    decoder,
    grouped,
    multi_head,
    packed,
    paged,
    position_bias,
    quantised,
    sparse,
    standard,
)


@kc.hookimpl
def kconsole_family() -> kc.Family:
    ops = (
        standard.ATTENTION,
        multi_head.MULTI_HEAD_ATTENTION,
        grouped.GROUP_QUERY_ATTENTION,
        decoder.DECODER_MASKED_MULTI_HEAD_ATTENTION,
        packed.PACKED_MULTI_HEAD_ATTENTION,
        packed.PACKED_ATTENTION,
        paged.PAGED_ATTENTION,
        sparse.SPARSE_ATTENTION,
        quantised.Q_ATTENTION,
        position_bias.GATED_RELATIVE_POSITION_BIAS,
    )
    return kc.Family(ops=ops, cases=(CASES / "attention",))
