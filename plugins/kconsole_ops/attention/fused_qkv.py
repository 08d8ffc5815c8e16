"""Finds queries, keys and values that are either three inputs, or side by side in queryT."""

from __future__ import annotations

from typing import Any

import kconsole as kc
from kconsole.kit import View
from kconsole_ops.attention import checks
from kconsole_ops.attention.multi_head import OPERANDS
from kconsole_ops.attention.work import by_token

OPERAND_PORTS = (
    kc.Port("keyT", like="queryT", optional=True),
    kc.Port("valueT", like="queryT", optional=True),
)


def head_size(inputs: checks.Tensors, attrs: Any) -> int:
    """Return the size of a head. Any keyT and valueT have queryT's tokens."""
    *lead, columns = inputs["queryT"].shape
    if not checks.require_together(inputs, "keyT", "valueT"):
        return checks.head_size("queryT", columns, attrs.num_heads + 2 * attrs.kv_num_heads)
    size = checks.head_size("queryT", columns, attrs.num_heads)
    for name in ("keyT", "valueT"):
        checks.require_extents(inputs, name, *lead, attrs.kv_num_heads * size)
    return size


def operand_arrays(inputs: kc.Arrays, attrs: Any, size: int) -> list[kc.Array]:
    if "keyT" in inputs:
        return [inputs[name] for name in OPERANDS]
    fused, keys, values = (
        inputs["queryT"],
        attrs.num_heads * size,
        (attrs.num_heads + attrs.kv_num_heads) * size,
    )
    return [fused[..., :keys], fused[..., keys:values], fused[..., values:]]


def operand_views(problem: kc.Problem[Any], size: int) -> list[View]:
    if "keyT" in problem.inputs:
        return [by_token(problem[name], size) for name in OPERANDS]
    heads, kv_heads = problem.attrs.num_heads, problem.attrs.kv_num_heads
    return [by_token(problem["queryT"], size, first * size) for first in (0, heads, heads + kv_heads)]
