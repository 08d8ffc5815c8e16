"""Holds what all the selecting ops share: tunables, the form of a pass, and inputs with ties."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import kconsole as kc
from kconsole_ops._shared.draws import any_integers
from kconsole_wgsl import SHADERS

if TYPE_CHECKING:
    from numpy.random import Generator

SPECIALS = (
    0.0,
    -0.0,
    1.0,
    -1.0,
    math.inf,
    -math.inf,
    math.nan,
    1e-40,
    -1e-40,
    2.0**-24,
    -(2.0**31),
    2.0**32 - 1,
)
LOADS = kc.Tunable(
    "LOADS", 8, (2, 4, 8, 16), doc="The elements that an invocation takes in a sort or a compaction."
)
TUNABLES = (kc.WORKGROUP_SIZE, LOADS)


def launch(
    problem: kc.Problem[Any],
    template: str,
    bindings: Mapping[str, kc.Binding],
    invocations: int,
    uniforms: Mapping[str, Any],
    *,
    size: int = 0,
    iterations: int = 0,
    **constants: Any,
) -> kc.Pass:
    """Return a pass with at least so many invocations, in workgroups of `size` or else of the tunable."""
    size = size or problem.tunables["WORKGROUP_SIZE"]
    return kc.Pass(
        SHADERS / "selection" / f"{template}.wgsl.jinja",
        bindings=bindings,
        workgroups=kc.ceil_div(invocations, size),
        workgroup_size=size,
        uniforms=uniforms,
        constants=constants,
        iterations=iterations,
        zero_workgroup_memory=False,
    )


def words(name: str, *shape: int) -> kc.Tensor:
    """Return scratch for keys, indices or counts."""
    return kc.Tensor(name, "uint32", shape)


def any_values(dtype: str, shape: kc.Shape, rng: Generator) -> kc.Array:
    """Draw floats of either sign, or integers from their whole range."""
    if dtype in kc.FLOATS:
        return rng.normal(0, 2, shape)
    return rng.integers(0, 2, shape) if dtype == "bool" else any_integers(dtype, shape, rng)


def tied_values(tensor: kc.Tensor, distinct: int, rng: Generator) -> kc.Array:
    """Draw each element from so many values, so that the order of equal ones shows."""
    pool = any_values(tensor.dtype, (max(distinct, 2),), rng)
    return pool[rng.integers(0, pool.size, tensor.size)].reshape(tensor.shape)
