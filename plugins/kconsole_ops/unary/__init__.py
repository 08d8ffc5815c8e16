"""Elementwise ops of one input. Each is a row of `table.ROWS` and a WGSL function."""

import kconsole as kc
from kconsole_cases import CASES
from kconsole_ops.unary.row import declare
from kconsole_ops.unary.table import ROWS


@kc.hookimpl
def kconsole_family() -> kc.Family:
    return kc.Family(ops=[declare(row) for row in ROWS], cases=[CASES / "unary"])
