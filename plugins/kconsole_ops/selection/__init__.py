"""Declares the ops that pick elements by their values. They share one sort and one compaction."""

import kconsole as kc
from kconsole_cases import CASES
from kconsole_ops.selection.compress import COMPRESS
from kconsole_ops.selection.hardmax import HARDMAX
from kconsole_ops.selection.nonzero import NONZERO
from kconsole_ops.selection.suppression import NON_MAX_SUPPRESSION
from kconsole_ops.selection.top_k import TOP_K
from kconsole_ops.selection.unique import UNIQUE


@kc.hookimpl
def kconsole_family() -> kc.Family:
    ops = [COMPRESS, HARDMAX, NON_MAX_SUPPRESSION, NONZERO, TOP_K, UNIQUE]
    return kc.Family(ops=ops, cases=[CASES / "selection"])
