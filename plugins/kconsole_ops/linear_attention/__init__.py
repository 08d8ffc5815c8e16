"""Declares the linear attentions, and the causal convolutions that come before them in a model."""

from __future__ import annotations

import kconsole as kc
from kconsole_cases import CASES
from kconsole_ops.linear_attention import attention_ops, convolution_ops


@kc.hookimpl
def kconsole_family() -> kc.Family:
    return kc.Family(ops=(*attention_ops.OPS, *convolution_ops.OPS), cases=(CASES / "linear_attention",))
