"""Declares SimplifiedLayerNormalization, RMSNormalization and LayerNormalization."""

from __future__ import annotations

import kconsole as kc
from kconsole_cases import CASES
from kconsole_ops.normalisation.layer import LAYER
from kconsole_ops.normalisation.rms import RMS, SIMPLIFIED


@kc.hookimpl
def kconsole_family() -> kc.Family:
    return kc.Family(ops=[SIMPLIFIED, RMS, LAYER], cases=[CASES / "normalisation"])
