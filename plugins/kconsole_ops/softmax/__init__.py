"""Declares Softmax, LogSoftmax and BiasSoftmax."""

import kconsole as kc
from kconsole_cases import CASES
from kconsole_ops.softmax.biased import BIAS_SOFTMAX
from kconsole_ops.softmax.plain import OPS


@kc.hookimpl
def kconsole_family() -> kc.Family:
    return kc.Family(ops=[*OPS, BIAS_SOFTMAX], cases=[CASES / "softmax"])
