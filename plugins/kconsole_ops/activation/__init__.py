"""Declares the elementwise ops that fuse an activation function, a bias or a gate."""

import kconsole as kc
from kconsole_cases import CASES
from kconsole_ops.activation import activated, gated


@kc.hookimpl
def kconsole_family() -> kc.Family:
    return kc.Family(ops=[*activated.OPS, *gated.OPS], cases=[CASES / "activation"])
