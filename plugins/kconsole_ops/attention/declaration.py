"""Makes an op of the family from its definition and its lowering."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

import kconsole as kc
from kconsole_ops.attention.formula import Formula, allowance, attend
from kconsole_ops.attention.kernels import Lowered, variants
from kconsole_ops.attention.operands import Bounded, join_heads
from kconsole_ops.attention.tunables import TUNABLES

if TYPE_CHECKING:
    from numpy.random import Generator

INDICES = ("int32",)
BIAS_SPECIALS = (0.0, 1.0, -10000.0, -np.inf)
"""These are what models put in an additive mask."""


@dataclass(frozen=True)
class Defined:
    """This is what an op computes: attention, arranged as its first output, and its other outputs."""

    formula: Formula
    others: Mapping[str, Bounded] = field(default_factory=dict)
    arrange: Callable[[kc.Array], kc.Array] = join_heads


def draw_operands(call: kc.Call[Any], rng: Generator) -> dict[str, kc.Array]:
    """Draw floats whose scores spread by about 2, so that the softmax is neither flat nor all on one key."""
    floats = {name: tensor for name, tensor in call.inputs.items() if tensor.dtype in kc.FLOATS}
    drawn = {name: rng.uniform(-2.5, 2.5, tensor.shape) for name, tensor in floats.items()}
    if "cosCacheT" in drawn and "sinCacheT" in drawn:
        drawn["sinCacheT"] = np.sin(np.resize(drawn["cosCacheT"], drawn["sinCacheT"].shape))
        drawn["cosCacheT"] = np.cos(drawn["cosCacheT"])
    return drawn


def visible_pairs(queries: ArrayLike, keys: ArrayLike, offset: ArrayLike, left: int, right: int) -> float:
    """Return the pairs of a query and a key that the windows leave, summed over the sequences."""
    count, length, first = (np.asarray(n, np.float64) for n in (queries, keys, offset))

    def below(shift: kc.Array) -> kc.Array:
        """Return the sum of clip(n, 0, length) over the whole numbers below `shift`."""
        ramp = np.clip(shift, 0, length)
        return np.asarray(ramp * (ramp - 1) / 2 + np.maximum(shift - length, 0) * length)

    ends, starts = first + right + 1, first - left
    return float(np.sum(below(ends + count) - below(ends) - below(starts + count) + below(starts)))


def attention_op(
    define: Callable[[kc.Arrays, kc.Call[Any]], Defined],
    lower: Callable[[kc.Problem[Any]], Lowered],
    **declared: Any,
) -> kc.Op:
    """Return the op. `declared` has the other keywords of `Op`."""
    result = declared["outputs"][0].name

    def reference(inputs: kc.Arrays, attrs: Any, call: kc.Call[Any]) -> kc.Arrays:
        defined = define(inputs, call)
        others = {name: other.value for name, other in defined.others.items()}
        return {result: defined.arrange(attend(defined.formula)), **others}

    def tolerance(call: kc.Call[Any], inputs: kc.Arrays) -> dict[str, kc.Tolerance]:
        defined = define(inputs, call)
        allowed = defined.arrange(allowance(defined.formula, call[result].dtype == "float16"))
        tolerances = {result: kc.Tolerance(absolute=np.nan_to_num(allowed, posinf=0.0), ulps=1)}
        for name, other in defined.others.items():
            if name in call.outputs and call.outputs[name].dtype in kc.FLOATS:
                error = np.nan_to_num(other.error, posinf=0.0) if other.inexact else 0.0
                tolerances[name] = kc.Tolerance(absolute=error, ulps=0)
        return tolerances

    defaults = {"draw": draw_operands, "signature": declared["inputs"][0].name, "tunables": TUNABLES}
    return kc.Op(reference=reference, tolerance=tolerance, variants=variants(lower), **(defaults | declared))
