"""Says how each reduction accumulates on the device, by a template and its settings."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np

import kconsole as kc
from kconsole_ops.reduction.axes import ArgAttrs, Attrs

INFINITY_BITS = 0x7F800000


@dataclass(frozen=True)
class Reducer:
    """The template works on an accumulator of `words` values of `dtype`."""

    template: str
    dtype: str
    words: int = 1
    constants: Mapping[str, Any] = field(default_factory=dict)
    uniforms: Mapping[str, Any] = field(default_factory=dict)

    @property
    def adds_floats(self) -> bool:
        """If so, the order of the merges decides the size of the error."""
        return self.dtype == "float32" or self.template == "whole_log_sum_exp"


Choose: TypeAlias = Callable[[kc.Call[Attrs]], Reducer]


def computed_in(dtype: str) -> str:
    """Return the 32-bit dtype that a shader computes such elements in."""
    return "float32" if dtype in kc.FLOATS else "int32" if dtype.startswith("int") else "uint32"


def fold(term: str = "value", result: str = "total", operator: str = "+", identity: int = 0) -> Choose:
    """Fold a WGSL expression of each `value` in 32 bits, and end with an expression of the `total`."""
    constants = {"term": term, "result": result, "operator": operator, "identity": identity}
    return lambda call: Reducer("plain", computed_in(call["x"].dtype), constants=constants)


def _large_sum(call: kc.Call[Attrs], result: str, large_result: str) -> Reducer:
    if call["x"].dtype == "float16":
        return fold(result=result)(call)
    constants = {"result": result, "large_result": large_result}
    return Reducer("large_sum", "float32", 2, constants)


def mean(call: kc.Call[Attrs]) -> Reducer:
    """No mean overflows on the way."""
    if call["x"].dtype not in kc.FLOATS:
        return Reducer("long_sum", "uint32", 2, {"squares": False})
    result = "select(total / f32(params.terms), not_a_number(), params.terms == 0u)"
    return _large_sum(call, result, "total / times(f32(params.terms), SHRINK)")


def log_sum(call: kc.Call[Attrs]) -> Reducer:
    """The sum may lie beyond float32."""
    return _large_sum(call, "whole_log(total)", "whole_log(total) - log(SHRINK)")


def norm(call: kc.Call[Attrs]) -> Reducer:
    """Squares of float16 fit in float32 as they are. Those of the other dtypes need more."""
    if call["x"].dtype == "float16":
        return fold("value * value", "whole_sqrt(total)")(call)
    if call["x"].dtype == "float32":
        return Reducer("norm", "float32", 4)
    return Reducer("long_sum", "uint32", 2, {"squares": True})


def log_sum_exp(call: kc.Call[Attrs]) -> Reducer:
    """A running maximum lets x be read once."""
    if call["x"].dtype == "int32":
        return Reducer("whole_log_sum_exp", "int32", 2)
    return Reducer("log_sum_exp", "float32", 2)


def product(call: kc.Call[Attrs]) -> Reducer:
    """Integers wrap."""
    if call["x"].dtype in kc.FLOATS:
        return Reducer("product", "int32", 2)
    return fold(operator="*", identity=1)(call)


def extreme(*, smallest: bool) -> Choose:
    """The extreme of no elements is the other end of the dtype."""

    def choose(call: kc.Call[Attrs]) -> Reducer:
        dtype = call["x"].dtype
        if dtype in kc.FLOATS:
            bits = INFINITY_BITS | (not smallest) << 31
        elif dtype == "bool":
            bits = int(smallest)
        else:
            bits = (np.iinfo(dtype).max if smallest else np.iinfo(dtype).min) % 2**32
        return Reducer("extreme", "uint32", 1, {"smallest": smallest}, {"last_resort": bits})

    return choose


def position(*, smallest: bool) -> Choose:
    """Floats leave a key spare for "no element", so neighbours can be merged by their keys alone."""

    def choose(call: kc.Call[Attrs]) -> Reducer:
        last = isinstance(call.attrs, ArgAttrs) and call.attrs.select_last_index
        constants = {"smallest": smallest, "last": last, "in_order": call["x"].dtype in kc.FLOATS}
        return Reducer("position", "uint32", 2, constants)

    return choose
