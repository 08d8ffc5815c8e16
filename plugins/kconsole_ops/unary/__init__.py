"""Declares the elementwise ops of one input. Each is a row of `table.OPS` and a WGSL function."""

import kconsole as kc
from kconsole_cases import CASES
from kconsole_ops.unary.declaration import declare
from kconsole_ops.unary.table import OPS


@kc.hookimpl
def kconsole_family() -> kc.Family:
    return kc.Family(ops=[declare(op) for op in OPS], cases=[CASES / "unary"])
