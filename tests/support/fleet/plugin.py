"""An op that doubles its input, tells where and when it runs, and waits or misbehaves on request."""

import json
import os
import time
from dataclasses import dataclass
from pathlib import Path

import kconsole as kc
from kconsole._worker.timing.timer import Timer

TEMPLATE = Path(__file__).parent / "shaders" / "double.wgsl.jinja"
DETOUR = kc.Tunable("DETOUR", 0, range(8001), (0,))


@dataclass(frozen=True)
class Attrs:
    act: str = ""


def log():
    return Path(os.environ["FLEET_LOG"])


def note(what, start=None):
    entry = {
        "what": what,
        "pid": os.getpid(),
        "parent": os.getppid(),
        "start": start,
        "end": time.monotonic(),
    }
    with log().open("a") as file:
        file.write(json.dumps(entry) + "\n")


def wait_for(what, count=1):
    while log().read_text().count(f'"{what}"') < count:
        time.sleep(0.02)


def reference(inputs, attrs):
    start = time.monotonic()
    if attrs.act:
        note(attrs.act)
    if attrs.act == "abort" or (attrs.act == "abort-once" and log().read_text().count('"abort-once"') == 1):
        os.abort()
    if attrs.act == "hold":
        wait_for("release")
    if attrs.act == "meet":
        wait_for("meet", 2)
    if attrs.act == "ponder":
        time.sleep(0.3)
    note("reference", start)
    return {"y": inputs["x"] * 2}


def measure(self, *args, untraced=Timer.measure):
    start = time.monotonic()
    timing = untraced(self, *args)
    note("timing", start)
    return timing


Timer.measure = measure


def plain(problem):
    act, count = problem.attrs.act, problem["x"].size
    wrong = act == "wrong" or (act == "wrong-with-subgroups" and "subgroups" in problem.device.features)
    return [
        kc.Pass(
            TEMPLATE,
            bindings={"x": kc.read(problem["x"]), "y": kc.write(problem["y"])},
            uniforms={"count": count, "detour": problem.tunables["DETOUR"], "zero": 0.0},
            constants={"value": "valeu" if act == "typo" else "value + 1.0" if wrong else "value"},
            workgroups=kc.ceil_div(count, 64),
            workgroup_size=64,
        )
    ]


def op(name, *tunables):
    return kc.Op(
        name=f"test.{name}",
        inputs=[kc.Port("x", ("float32",))],
        outputs=[kc.Port("y", like="x")],
        attrs=Attrs,
        reference=reference,
        variants=[plain],
        tunables=tunables,
    )


@kc.hookimpl
def kconsole_family():
    return kc.Family(
        ops=[op("Fleet", DETOUR), op("Sluggish", kc.Tunable("DETOUR", 8000, range(8001), (0, 8000)))]
    )
