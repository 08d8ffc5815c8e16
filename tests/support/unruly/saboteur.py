"""An op whose Python hangs, crashes or exits where a case, or the variable SABOTAGE, says so."""

import ctypes
import enum
import os
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import kconsole as kc


class Mood(enum.StrEnum):
    """A type of the plugin's own, which the front end must not need."""

    CALM = "calm"


@dataclass(frozen=True)
class Attrs:
    place: str = ""
    fate: str = ""
    mood: Literal[Mood.CALM] = Mood.CALM

    def __post_init__(self):
        reach("attrs", self)


def reach(place, attrs=None):
    wanted, _, fate = os.environ.get("SABOTAGE", "").partition(":")
    if wanted != place:
        fate = attrs.fate if attrs and attrs.place == place else ""
    while fate == "hang":
        pass
    if fate == "native hang":
        sum(range(10**15))
    if fate == "segfault":
        ctypes.string_at(0)
    if fate == "exit":
        os._exit(0)
    if fate == "interrupt":
        raise KeyboardInterrupt
    if fate == "fork":
        if os.fork() == 0:
            time.sleep(600)
        os._exit(0)
    if fate == "chdir":
        os.chdir("/")


def shapes(inputs, attrs):
    reach("shapes", attrs)
    return {"y": inputs["x"].shape}


def second(problem):
    x, y = problem["x"], problem["y"]
    return [
        kc.Pass(
            Path(__file__).with_name("saboteur.wgsl.jinja"),
            bindings={"x": kc.read(x), "y": kc.write(y)},
            uniforms={"count": x.size},
            constants={"fate": problem.attrs.fate if problem.attrs.place == "template" else ""},
            workgroups=kc.ceil_div(x.size, 64),
            workgroup_size=64,
            label=Mood.CALM,
        )
    ]


def first(problem):
    print("the selector is asked")
    reach("selector", problem.attrs)
    return second(problem)


@kc.hookimpl
def kconsole_family():
    op = kc.Op(
        name="test.Sabotaged",
        inputs=[kc.Port("x", specials={"one": 1.0}.values())],
        outputs=[kc.Port("y", like="x")],
        attrs=Attrs,
        shapes=shapes,
        reference=lambda inputs, attrs: {"y": -inputs["x"]},
        variants=[first, second],
        tunables=[kc.Tunable("MOOD", "calm", tuple(Mood))],
    )
    return kc.Family(ops=[op])


print("the saboteur is imported")
reach("import")
