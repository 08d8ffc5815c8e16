"""Declares the rotary position embeddings."""

import kconsole as kc
from kconsole_cases import CASES
from kconsole_ops.rotary.gemma import GEMMA
from kconsole_ops.rotary.table import OPS


@kc.hookimpl
def kconsole_family() -> kc.Family:
    return kc.Family(ops=[*OPS, GEMMA], cases=[CASES / "rotary"])
