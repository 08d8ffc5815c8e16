"""The variants that every unary op shares."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import kconsole as kc

VECTORS_PER_THREAD = kc.Tunable(
    "VECTORS_PER_THREAD", 2, (2, 3, 4), doc="The 16-byte vectors that an invocation of `unrolled` takes."
)
TUNABLES = (kc.WORKGROUP_SIZE, VECTORS_PER_THREAD)

Settings = Callable[[Any], Mapping[str, Any]]
"""From an op's attributes to what its shader needs of them: a bool is a constant, a number a uniform."""


def _passes(problem: kc.Problem[Any], template: Path, settings: Settings, vectors: int) -> list[kc.Pass]:
    (x,), (y,) = problem.inputs.values(), problem.outputs.values()
    width = 8 if y.dtype == "float16" else 4
    size = problem.tunables["WORKGROUP_SIZE"]
    values = settings(problem.attrs)
    switches = {name: value for name, value in values.items() if isinstance(value, bool)}
    numbers = {name: value for name, value in values.items() if name not in switches}
    passes = []
    for window in problem.windows(x.size, x, y):
        last = (len(window) - 1) // width
        passes.append(
            kc.Pass(
                template,
                bindings={"x": kc.read(x, width, window), "y": kc.write(y, width, window)},
                workgroups=kc.ceil_div(last + 1, size * vectors),
                workgroup_size=size,
                uniforms={"last": last, "tail": len(window) - last * width, "zero": 0, **numbers},
                constants={"vectors": vectors, "half": x.dtype == "float16", **switches},
                iterations=vectors * width,
            )
        )
    return passes


def variants(template: Path, settings: Settings) -> list[kc.Variant]:
    """The selector of the op whose shader is `template`."""

    def vector(problem: kc.Problem[Any]) -> kc.Answer:
        """16 bytes an invocation, and a partial store for the tail."""
        return _passes(problem, template, settings, 1)

    def unrolled(problem: kc.Problem[Any]) -> kc.Answer:
        """Several vectors an invocation, all loaded first, to keep memory busy during the arithmetic."""
        return _passes(problem, template, settings, problem.tunables["VECTORS_PER_THREAD"])

    return [vector, unrolled]
