"""example.PeakNormalize: y = level * x / max(|x|) along the last axis, and 0 where a row is all zeros."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import kconsole as kc
from kconsole import kit

HERE = Path(__file__).parent


@dataclass(frozen=True)
class Attrs:
    level: float = 1.0


def shapes(inputs: Mapping[str, kc.Tensor], attrs: Attrs) -> dict[str, kc.Shape]:
    return {"y": kit.shape_of_rank(inputs, "x", least=1)}


def reference(inputs: kc.Arrays, attrs: Attrs) -> kc.Arrays:
    x = inputs["x"]
    peak = np.abs(x).max(axis=-1, keepdims=True, initial=0)
    return {"y": attrs.level * x / np.where(peak > 0, peak, 1)}


def draw(call: kc.Call[Attrs], rng: np.random.Generator) -> kc.Arrays:
    """Each row has a loudness of its own, so a kernel that takes another row's peak fails."""
    shape = call["x"].shape
    return {"x": rng.standard_normal(shape) * 2 ** rng.uniform(-4, 4, (*shape[:-1], 1))}


def examples(size: int) -> Iterator[kc.Example]:
    """For the probe: rows of that length, and that many rows."""
    yield kc.Example({"x": (3, size)})
    yield kc.Example({"x": (size, 37)}, {"level": 0.5})


def two_passes(problem: kc.Problem[Attrs]) -> kc.Answer:
    """A workgroup finds the peak of each row, then an invocation scales each element."""
    x, y = problem["x"], problem["y"]
    length, size = x.shape[-1], problem.tunables["WORKGROUP_SIZE"]
    peaks = kc.Tensor("peaks", "float32", (x.size // length,))  # No port has this name, so it is scratch.
    return [
        kc.Pass(
            HERE / "peaks.wgsl.jinja",
            bindings={"x": kc.read(x), "peaks": kc.write(peaks)},
            uniforms={"length": length},
            workgroups=peaks.size,
            workgroup_size=size,
            iterations=kc.ceil_div(length, size),
        ),
        kc.Pass(
            HERE / "scale.wgsl.jinja",
            bindings={"x": kc.read(x), "peaks": kc.read(peaks), "y": kc.write(y)},
            uniforms={"count": x.size, "length": length, "level": problem.attrs.level},
            workgroups=kc.ceil_div(x.size, size),
            workgroup_size=size,
        ),
    ]


PEAK_NORMALIZE = kc.Op(
    name="example.PeakNormalize",
    inputs=[kc.Port("x", kc.FLOATS)],
    outputs=[kc.Port("y", like="x")],
    attrs=Attrs,
    shapes=shapes,
    reference=reference,
    draw=draw,
    examples=examples,
    variants=[two_passes],
    tunables=[kc.Tunable("WORKGROUP_SIZE", 128, (32, 64, 128, 256), doc="Invocations in a workgroup.")],
)


@kc.hookimpl
def kconsole_family() -> kc.Family:
    return kc.Family(ops=[PEAK_NORMALIZE], cases=[HERE / "cases"])
