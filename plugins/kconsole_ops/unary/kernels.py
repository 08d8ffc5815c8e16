"""Holds the variants that every unary op shares."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import kconsole as kc
from kconsole.kit import vector_width
from kconsole_ops._shared.layouts import UNROLL_FROM
from kconsole_ops.unary.angles import angle_table

VECTORS_PER_THREAD = kc.Tunable(
    "VECTORS_PER_THREAD", 2, (2, 3, 4), doc="The 16-byte vectors that an invocation of `unrolled` takes."
)

Settings = Callable[[Any], Mapping[str, Any]]
"""It gives what a shader needs of an op's attributes: a bool is a constant, and a number a uniform."""


def tunables(heavy: bool) -> list[kc.Tunable]:
    """A workgroup holds its place until its slowest invocation ends, so a heavy op takes smaller ones."""
    return [replace(kc.WORKGROUP_SIZE, default=128) if heavy else kc.WORKGROUP_SIZE, VECTORS_PER_THREAD]


def _passes(
    problem: kc.Problem[Any], template: Path, settings: Settings, vectors: int, periodic: bool
) -> list[kc.Pass]:
    (x,), (y,) = problem.inputs.values(), problem.outputs.values()
    width = vector_width(x, y)
    size = problem.tunables["WORKGROUP_SIZE"]
    values = settings(problem.attrs)
    switches = {name: value for name, value in values.items() if isinstance(value, bool)}
    numbers = {name: value for name, value in values.items() if name not in switches}
    tables = {"angles": kc.read(angle_table(), 4)} if periodic and x.dtype == "float32" else {}
    passes = []
    for window in problem.windows(x.size, x, y):
        last = (len(window) - 1) // width
        passes.append(
            kc.Pass(
                template,
                bindings={"x": kc.read(x, width, window), "y": kc.write(y, width, window), **tables},
                workgroups=kc.ceil_div(last + 1, size * vectors),
                workgroup_size=size,
                uniforms={"last": last, "tail": len(window) - last * width, "zero": 0, **numbers},
                constants={
                    "vectors": vectors,
                    "half": x.dtype == "float16",
                    "ragged": bool(tables) and len(window) % width != 0,
                    **switches,
                },
                iterations=vectors * width,
            )
        )
    return passes


def variants(template: Path, settings: Settings, heavy: bool, periodic: bool) -> list[kc.Variant]:
    """Return the selector of the op whose shader is `template`."""

    def vector(problem: kc.Problem[Any]) -> kc.Answer:
        """Takes 16 bytes an invocation, with a partial store for the tail."""
        passes = _passes(problem, template, settings, 1, periodic)
        (x,) = problem.inputs.values()
        if heavy and x.dtype == "float32" and x.size >= UNROLL_FROM:
            return kc.Slow("the memory would wait for this op's arithmetic on so large a tensor", passes)
        return passes

    def unrolled(problem: kc.Problem[Any]) -> kc.Answer:
        """Loads several vectors an invocation first, to keep memory busy during the arithmetic."""
        return _passes(problem, template, settings, problem.tunables["VECTORS_PER_THREAD"], periodic)

    return [vector, unrolled]
