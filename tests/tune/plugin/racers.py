"""Ops whose candidates differ so much that no noise can change their order."""

import os
from pathlib import Path

import kconsole as kc

TEMPLATE = Path(__file__).with_name("double.wgsl.jinja")
RIGHT = "load_x(i) * 2.0"
TUNABLES = [
    kc.Tunable("DETOUR", 8000, range(60001), (0, 8000)),
    kc.Tunable("UNUSED", 1, (1, 2, 3)),
]


def passes(problem, value=RIGHT, detour=0, workgroups=None):
    count = problem["x"].size
    return [
        kc.Pass(
            TEMPLATE,
            bindings={"x": kc.read(problem["x"]), "y": kc.write(problem["y"])},
            uniforms={"count": count, "detour": detour, "zero": 0},
            constants={"value": value},
            workgroups=workgroups or kc.ceil_div(count, 64),
            workgroup_size=64,
        )
    ]


def plain(problem):
    return passes(problem, detour=problem.tunables["DETOUR"])


def direct(problem):
    return passes(problem, "load_x(i) + load_x(i)")


def twin(problem):
    return direct(problem)


def sluggish(problem):
    return passes(problem, detour=8000)


def wrong(problem):
    return passes(problem, "load_x(i) * 3.0")


def illegal(problem):
    return kc.Wrong("never right")


def garbled(problem):
    return passes(problem, "no_such_name")


def raises(problem):
    raise RuntimeError("[bold]out of order")


def crashes(problem):
    os.abort()


def hangs(problem):
    return passes(problem, detour=60_000, workgroups=200_000)


def op(name, *variants, tunables=TUNABLES):
    return kc.Op(
        name=f"race.{name}",
        inputs=[kc.Port("x")],
        outputs=[kc.Port("y", like="x")],
        reference=lambda inputs, _: {"y": inputs["x"] * 2},
        variants=variants,
        tunables=tunables,
    )


@kc.hookimpl
def kconsole_family():
    return kc.Family(
        ops=[
            op("Tunable", plain),
            op("Best", direct, twin, sluggish),
            op("Unruly", sluggish, wrong, illegal, garbled, raises, crashes, hangs, direct),
            op("Hanging", direct, hangs),
            op("WrongDefault", wrong, direct),
            op("Vast", plain, tunables=[kc.Tunable("DETOUR", 8192, range(60001)), TUNABLES[1]]),
        ]
    )
