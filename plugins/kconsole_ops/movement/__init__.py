"""Declares the ops that copy elements to places that their shapes and attributes decide."""

from __future__ import annotations

import kconsole as kc
from kconsole_cases import CASES
from kconsole_ops.movement import concat, constants, pad, repeats, reshapes, slices, splits, trilu, whole


@kc.hookimpl
def kconsole_family() -> kc.Family:
    modules = (concat, constants, pad, repeats, reshapes, slices, splits, trilu, whole)
    return kc.Family(ops=[op for module in modules for op in module.OPS], cases=(CASES / "movement",))
