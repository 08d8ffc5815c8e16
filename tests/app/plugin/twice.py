"""y = 2x, with a flaw on request."""

from dataclasses import dataclass
from pathlib import Path

import kconsole as kc

HERE = Path(__file__).parent
REPEATS = kc.Tunable("REPEATS", 1, range(1, 50_001), (1, 2000), "How often each element is computed.")
WORKGROUP_SIZE = kc.Tunable("WORKGROUP_SIZE", 64, (32, 64, 128), (64, 128), "Invocations in a workgroup.")


@dataclass(frozen=True)
class Attrs:
    flaw: str = ""


def passes(problem, each):
    size, count = problem.tunables["WORKGROUP_SIZE"], problem["x"].size
    repeats = 2**31 if problem.attrs.flaw == "hang" else problem.tunables["REPEATS"]
    return [
        kc.Pass(
            HERE / "twice.wgsl.jinja",
            bindings={"x": kc.read(problem["x"]), "y": kc.write(problem["y"])},
            uniforms={"count": count, "each": each, "repeats": repeats, "zero": 0.0},
            constants={"flaw": problem.attrs.flaw},
            workgroups=kc.ceil_div(count, size * each),
            workgroup_size=size,
        )
    ]


def tiled(problem):
    return kc.Wrong("The tensor has no whole tile.")


def single(problem):
    """An invocation for each element."""
    return passes(problem, 1)


def paired(problem):
    return kc.Slow("Two elements each leave half the lanes idle.", passes(problem, 2))


@kc.hookimpl
def kconsole_family():
    op = kc.Op(
        name="test.Twice",
        inputs=[kc.Port("x")],
        outputs=[kc.Port("y", like="x")],
        attrs=Attrs,
        reference=lambda inputs, attrs: {"y": 2 * inputs["x"]},
        variants=[tiled, single, paired],
        tunables=[WORKGROUP_SIZE, REPEATS],
    )
    return kc.Family(ops=[op], cases=[HERE / "test.json"])
