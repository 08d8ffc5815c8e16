"""Holds what the declarations of the ops that copy have in common."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from kconsole import DTYPES, INTEGERS, Array, Call, Invalid, Op, Port, Problem, Tensor
from kconsole_ops._shared.copy.passes import COPY_TUNABLES, FORMS, Copy, Form, copy_variants
from kconsole_ops._shared.draws import any_integers

if TYPE_CHECKING:
    from numpy.random import Generator

SPECIALS = (0.0, -0.0, math.inf, -math.inf, math.nan, 1e-40, 6e-8)
"""A conversion on the way would change one of these."""


def payload(name: str) -> Port:
    """Return an input whose elements are only moved, and so can have any dtype."""
    return Port(name, (*DTYPES, "int64"), specials=SPECIALS)


def draw_payloads(call: Call[Any], rng: Generator) -> dict[str, Array]:
    """Draw integers over their whole range, so that a misplaced one shows."""
    integers = {n: t for n, t in call.inputs.items() if t.dtype in (*INTEGERS, "int64") and t.values is None}
    return {name: any_integers(tensor.dtype, tensor.shape, rng) for name, tensor in integers.items()}


def copying_op(
    name: str, plan: Callable[[Problem[Any]], Sequence[Copy]], forms: Sequence[Form] = FORMS, **parts: Any
) -> Op:
    """Declare the ONNX op that makes the planned copies. `parts` are the other keywords of `Op`."""
    return Op(
        name=f"ai.onnx.{name}",
        variants=copy_variants(plan, forms),
        tunables=COPY_TUNABLES,
        moves_data=True,
        **{"draw": draw_payloads, **parts},
    )


def listed(tensor: Tensor) -> tuple[int, ...]:
    """Return the integers of a `host` input. Raise `Invalid` if it is neither a list nor one number."""
    if len(tensor.shape) > 1:
        raise Invalid(f"inputs.{tensor.name}.shape", f"must be a list, of rank 1, not {list(tensor.shape)}")
    return tuple(map(int, tensor.values or ()))


def require_one_element(tensor: Tensor) -> None:
    """Raise `Invalid` unless the input is a scalar, of whatever rank."""
    if tensor.size != 1:
        raise Invalid(f"inputs.{tensor.name}.shape", f"must hold one element, not {tensor.size}")
