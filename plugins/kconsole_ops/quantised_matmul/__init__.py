"""Declares the quantised products: of floats with weights of a few bits, and of 8-bit integers."""

from __future__ import annotations

import kconsole as kc
from kconsole_cases import CASES
from kconsole_ops.quantised_matmul import bnb4, integer, nbits, projections


@kc.hookimpl
def kconsole_family() -> kc.Family:
    ops = (nbits.OP, bnb4.OP, projections.MLP, projections.QKV, *integer.OPS)
    return kc.Family(ops=ops, cases=(CASES / "quantised_matmul",))
