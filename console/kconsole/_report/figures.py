"""Results and shapes as every front end shows them."""

from __future__ import annotations

import re

from kconsole._base.text import digits, duration
from kconsole._model.case import Case
from kconsole._model.results import Result

_SHORT_DTYPES = {"float": "f", "uint": "u", "int": "i"}


def timed(result: Result) -> str:
    """The median with its noise."""
    timing = result.timing
    return f"{duration(timing.median_us)} ±{timing.noise:.1%}" if timing else ""


def rate(result: Result) -> str:
    """GFLOP/s where the case counts operations, else GB/s."""
    if result.gflops:
        return f"{digits(result.gflops)} GFLOP/s"
    return f"{digits(result.gbps)} GB/s" if result.gbps else ""


def signature(case: Case) -> str:
    """The dtype and shape that the op shows, else those of the largest port, as in `f32[256,4096]`."""
    tensor = case.signature or max(case.tensors, key=lambda t: t.size, default=None)
    if tensor is None:
        return ""
    dtype = re.sub("^(float|uint|int)", lambda found: _SHORT_DTYPES[found[0]], tensor.dtype)
    return f"{dtype}[{','.join(map(str, tensor.shape))}]"
