"""Run WebGPU compute kernels, prove them right against NumPy, and see their speed.

This module, `kconsole.kit` and `kconsole.testing` are the whole public API.
"""

from kconsole._api.op import WORKGROUP_SIZE, Example, Family, Op, Port, Tolerance, Tunable, hookimpl
from kconsole._api.passes import Answer, Binding, Pass, Slow, Variant, Wrong, atomic, read, write
from kconsole._api.problem import Call, Device, Problem, SubgroupMatrix
from kconsole._api.tensor import (
    DTYPES,
    FLOATS,
    INTEGERS,
    Array,
    Arrays,
    Shape,
    Tensor,
    ceil_div,
    round_to,
    table,
)
from kconsole._base.errors import Invalid, KconsoleError
from kconsole._model.results import Result
from kconsole._script import Run, run

__all__ = [
    "DTYPES",
    "FLOATS",
    "INTEGERS",
    "WORKGROUP_SIZE",
    "Answer",
    "Array",
    "Arrays",
    "Binding",
    "Call",
    "Device",
    "Example",
    "Family",
    "Invalid",
    "KconsoleError",
    "Op",
    "Pass",
    "Port",
    "Problem",
    "Result",
    "Run",
    "Shape",
    "Slow",
    "SubgroupMatrix",
    "Tensor",
    "Tolerance",
    "Tunable",
    "Variant",
    "Wrong",
    "atomic",
    "ceil_div",
    "hookimpl",
    "read",
    "round_to",
    "run",
    "table",
    "write",
]
