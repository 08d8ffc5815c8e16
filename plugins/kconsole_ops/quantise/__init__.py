"""Declares the ops that turn floats into integer codes, and back."""

import kconsole as kc
from kconsole_cases import CASES
from kconsole_ops.quantise.dynamic import DYNAMIC
from kconsole_ops.quantise.gather import GATHER
from kconsole_ops.quantise.linear import DEQUANTISE, QUANTISE


@kc.hookimpl
def kconsole_family() -> kc.Family:
    return kc.Family(ops=[QUANTISE, DEQUANTISE, DYNAMIC, GATHER], cases=[CASES / "quantise"])
