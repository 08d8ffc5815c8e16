"""Declares the ops in which a tensor of indices decides where elements go."""

from __future__ import annotations

import kconsole as kc
from kconsole_cases import CASES
from kconsole_ops.indexing import gathers, one_hot, scatters, sequences


@kc.hookimpl
def kconsole_family() -> kc.Family:
    ops = [*gathers.OPS, *scatters.OPS, *sequences.OPS, *one_hot.OPS]
    return kc.Family(ops=ops, cases=(CASES / "indexing",))
