"""An op that doubles its input, and misbehaves on request."""

import ctypes
import os
from dataclasses import dataclass
from pathlib import Path

import kconsole as kc

HERE = Path(__file__).parent


@dataclass(frozen=True)
class Attrs:
    fault: str = "none"


def reference(inputs, attrs):
    if attrs.fault == "segfault":
        ctypes.string_at(0)
    if attrs.fault == "abort":
        os.abort()
    print("a plugin may print")
    return {"y": inputs["x"] * 2}


def _passes(problem, width):
    count, size = problem["x"].size, problem.tunables["WORKGROUP_SIZE"]
    hang = problem.attrs.fault == "hang"
    return [
        kc.Pass(
            HERE / "double.wgsl.jinja",
            bindings={"x": kc.read(problem["x"], width), "y": kc.write(problem["y"], width)},
            uniforms={"count": count, "spins": 0xFFFFFFFF * hang},
            constants={"fault": problem.attrs.fault},
            workgroups=60_000 if hang else kc.ceil_div(count, size * width),
            workgroup_size=size,
        )
    ]


def vector(problem):
    """Four elements at a time."""
    return kc.Wrong("the size is odd") if problem["x"].size % 2 else _passes(problem, 4)


def scalar(problem):
    """One element at a time."""
    return kc.Slow("it moves 4 bytes at a time", _passes(problem, 1))


@kc.hookimpl
def kconsole_family():
    op = kc.Op(
        name="test.Double",
        inputs=(kc.Port("x"),),
        outputs=(kc.Port("y", like="x"),),
        attrs=Attrs,
        reference=reference,
        variants=(vector, scalar),
    )
    return kc.Family(ops=(op,))
