"""Small ops for the judge's tests: one whose variants each have a known flaw, and some that break the API."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np

import kconsole as kc

HERE = Path(__file__).parent
FLAWS = (
    *("sound", "idle", "no_tail", "no_guard", "half_the_groups", "from_1001", "from_row_3", "row_ends"),
    *(
        "sloppy",
        "changes_input",
        "unfolded",
        "short_grid",
        "reads_padding",
        "max_of_padding",
        "reads_scratch",
    ),
    *("max_of_scratch", "spills_scratch", "works_once", "wears_out", "zeros", "identity", "wrong_at_minus_7"),
)


def flawed(flaw):
    def variant(problem):
        x, y, size = problem["x"], problem["y"], problem.tunables["WORKGROUP_SIZE"]
        bindings = {"x": kc.write(x) if flaw == "changes_input" else kc.read(x), "y": kc.write(y)}
        scratch = {"scratch": kc.write(kc.Tensor("scratch", "float32", (x.size,)))}
        return [
            kc.Pass(
                HERE / "flawed.wgsl.jinja",
                bindings=bindings | (scratch if "scratch" in flaw or flaw.startswith("w") else {}),
                workgroups=x.size // size if flaw == "short_grid" else kc.ceil_div(x.size, size),
                workgroup_size=size,
                uniforms={"count": x.size, "row": x.shape[-1] if x.shape else 1},
                constants={"flaw": flaw},
            )
        ]

    variant.__name__ = flaw
    return variant


DOUBLE = kc.Op(
    name="test.Double",
    inputs=[kc.Port("x", specials=(0.0, -7.0, math.inf))],
    outputs=[kc.Port("y", like="x")],
    reference=lambda inputs, attrs: {"y": 2 * inputs["x"]},
    variants=[flawed(flaw) for flaw in FLAWS],
)
COPY = kc.Op(
    name="test.Copy",
    inputs=[kc.Port("x", kc.DTYPES)],
    outputs=[kc.Port("y", like="x")],
    reference=lambda inputs, attrs: {"y": inputs["x"]},
    variants=[flawed("identity"), flawed("idle")],
)
EXACT = replace(COPY, name="test.Exact", tolerance=lambda call, inputs: {"y": kc.Tolerance(exact=True)})


def raises(*_):
    raise KeyError("oops")


def in_place(inputs, attrs):
    inputs["x"] *= 2
    return {"y": inputs["x"]}


BROKEN = {
    "ReferenceRaises": {"reference": raises},
    "ReferenceIsBare": {"reference": lambda inputs, attrs: inputs["x"]},
    "ReferenceMisnames": {"reference": lambda inputs, attrs: {"z": inputs["x"]}},
    "ReferenceMisshapes": {"reference": lambda inputs, attrs: {"y": inputs["x"][:1]}},
    "ReferenceGivesNone": {"reference": lambda inputs, attrs: {"y": None}},
    "ReferenceWritesInput": {"reference": in_place},
    "ToleranceRaises": {"tolerance": raises},
    "ToleranceIsFloat": {"tolerance": lambda call, inputs: {"y": 1e-5}},
    "ToleranceMisnames": {"tolerance": lambda call, inputs: {"Y": kc.Tolerance(ulps=1)}},
    "ToleranceIsNan": {"tolerance": lambda call, inputs: {"y": kc.Tolerance(ulps=math.nan)}},
    "ToleranceMisshapes": {"tolerance": lambda call, inputs: {"y": kc.Tolerance(absolute=np.ones(3))}},
    "DrawRaises": {"draw": raises},
    "ExamplesRaise": {"examples": raises},
}


@kc.hookimpl
def kconsole_family():
    broken = [replace(DOUBLE, name=f"test.{name}", **parts) for name, parts in BROKEN.items()]
    return kc.Family(ops=[DOUBLE, COPY, EXACT, *broken])
