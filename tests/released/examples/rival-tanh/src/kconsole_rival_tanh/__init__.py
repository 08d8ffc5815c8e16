"""A rival variant for the built-in Tanh."""

from pathlib import Path
from typing import Any

import kconsole as kc

HERE = Path(__file__).parent


def continued_fraction(problem: kc.Problem[Any]) -> kc.Answer:
    """Lambert's continued fraction below 1, and exp from there on."""
    x, y = problem["x"], problem["y"]
    size = problem.tunables["WORKGROUP_SIZE"] or 256  # The tunables are the op's. With 0 the variant chooses.
    return [
        kc.Pass(
            HERE / "tanh.wgsl.jinja",
            bindings={"x": kc.read(x, 4, window), "y": kc.write(y, 4, window)},
            uniforms={"count": len(window)},
            workgroups=kc.ceil_div(len(window), 4 * size),
            workgroup_size=size,
        )
        for window in problem.windows(x.size, x, y)  # One, unless a tensor is past the binding limit.
    ]


@kc.hookimpl
def kconsole_family() -> kc.Family:
    return kc.Family(variants={"ai.onnx.Tanh": [continued_fraction]}, cases=[HERE / "cases"])
