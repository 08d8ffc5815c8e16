"""Declares the ops that carry a state from step to step."""

import kconsole as kc
from kconsole_cases import CASES
from kconsole_ops.recurrent.layers import LAYERS
from kconsole_ops.recurrent.loop import LOOP
from kconsole_ops.recurrent.scan import SCAN


@kc.hookimpl
def kconsole_family() -> kc.Family:
    return kc.Family(ops=[*LAYERS, LOOP, SCAN], cases=[CASES / "recurrent"])
