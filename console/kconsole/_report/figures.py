"""Numbers, shapes and users' words as every front end shows them."""

from __future__ import annotations

import re

from kconsole._model.case import Case
from kconsole._model.results import Result

_SHORT_DTYPES = {"float": "f", "uint": "u", "int": "i"}
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    """With each control character spelt out, so that no file can steer a terminal or break XML."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


def _digits(value: float) -> str:
    return f"{value:,.0f}" if value >= 99.95 else f"{value:.1f}" if value >= 9.995 else f"{value:.2f}"


def duration(time_us: float) -> str:
    unit, size = ("s", 1e6) if time_us >= 1e6 else ("ms", 1e3) if time_us >= 1e3 else ("us", 1.0)
    return f"{_digits(time_us / size)} {unit}"


def timed(result: Result) -> str:
    """The median with its noise."""
    timing = result.timing
    return f"{duration(timing.median_us)} ±{timing.noise:.1%}" if timing else ""


def rate(result: Result) -> str:
    """GFLOP/s where the case counts operations, else GB/s."""
    if result.gflops:
        return f"{_digits(result.gflops)} GFLOP/s"
    return f"{_digits(result.gbps)} GB/s" if result.gbps else ""


def signature(case: Case) -> str:
    """The dtype and shape of the largest port, as in `f32[256,4096]`."""
    tensor = max(
        (port.tensor for port in (*case.inputs.values(), *case.outputs.values())), key=lambda t: t.size
    )
    dtype = re.sub("^(float|uint|int)", lambda found: _SHORT_DTYPES[found[0]], tensor.dtype)
    return f"{dtype}[{','.join(map(str, tensor.shape))}]"
