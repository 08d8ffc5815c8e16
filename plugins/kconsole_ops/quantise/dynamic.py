"""Declares DynamicQuantizeLinear, which takes its scale and zero point from the range of its input."""

from __future__ import annotations

import math

import numpy as np

import kconsole as kc
from kconsole_ops._shared.vector_map import MAP_TUNABLES
from kconsole_ops.quantise.linear import FOLDER, codes

MAX_WORKGROUPS = kc.Tunable(
    "MAX_WORKGROUPS", 1024, range(1, 8193), (256, 512, 1024, 2048), "The most workgroups that find the range."
)
SLOTS = 4
"""An invocation loads this many vectors at each step of the search for the range."""


@np.errstate(all="ignore")
def reference(inputs: kc.Arrays, attrs: None) -> kc.Arrays:
    """Each step is in float32, as in ONNX's function body. The range holds 0, and leaves out NaN."""
    x = inputs["x"]
    low, high = np.fmin.reduce(x, None, initial=0), np.fmax.reduce(x, None, initial=0)
    scale = kc.round_to(kc.round_to(high - low, "float32") / 255 if high > low else 1.0, "float32")
    zero_point = codes(-low, scale, np.zeros(()), "uint8", "float32")
    return {
        "y": codes(x, scale, zero_point, "uint8", "float32"),
        "y_scale": scale,
        "y_zero_point": zero_point,
    }


def _range_passes(problem: kc.Problem[None]) -> list[kc.Pass]:
    """Each workgroup leaves the extremes of its part, and a last one turns them all into the two outputs."""
    x, size = problem["x"], problem.tunables["WORKGROUP_SIZE"]
    windows = problem.windows(x.size, x)
    counts = [min(kc.ceil_div(len(w), 4 * SLOTS * size), problem.tunables["MAX_WORKGROUPS"]) for w in windows]
    extremes = kc.Tensor("extremes", "uint32", (max(sum(counts), 1), 2))
    constants = {"subgroups": "subgroups" in problem.device.features, "slots": SLOTS}
    passes = [
        kc.Pass(
            FOLDER / "extremes.wgsl.jinja",
            bindings={"x": kc.read(x.view("uint32"), 4, window), "extremes": kc.write(extremes, 2)},
            workgroups=count,
            workgroup_size=size,
            uniforms={"count": len(window), "first_part": sum(counts[:number])},
            constants=constants,
            iterations=kc.ceil_div(len(window), 4 * SLOTS * size * count) + size // 16,
            zero_workgroup_memory=False,
        )
        for number, (window, count) in enumerate(zip(windows, counts, strict=True))
    ]
    outputs = {name: kc.write(problem[name]) for name in ("y_scale", "y_zero_point")}
    parameters = kc.Pass(
        FOLDER / "parameters.wgsl.jinja",
        bindings={"extremes": kc.read(extremes, 2), **outputs},
        workgroups=1,
        workgroup_size=size,
        uniforms={"parts": sum(counts)},
        constants=constants,
        iterations=kc.ceil_div(sum(counts), size) + size // 16,
        zero_workgroup_memory=False,
    )
    return [*passes, parameters]


def three_passes(problem: kc.Problem[None]) -> kc.Answer:
    """Finds the range in parts, derives the scale and the zero point, and then runs QuantizeLinear."""
    inputs = {name: problem[name] for name in ("x", "y_scale", "y_zero_point")}
    tunables = {tunable.name: problem.tunables[tunable.name] for tunable in MAP_TUNABLES}
    return [
        *_range_passes(problem),
        *problem.select("ai.onnx.QuantizeLinear", inputs, {"y": problem["y"]}, tunables=tunables),
    ]


DYNAMIC = kc.Op(
    name="ai.onnx.DynamicQuantizeLinear",
    inputs=[kc.Port("x", ("float32",), specials=(0.0, -0.0, 2.0, -2.0, math.nan, 1e-40))],
    outputs=[kc.Port("y", ("uint8",)), kc.Port("y_scale", ("float32",)), kc.Port("y_zero_point", ("uint8",))],
    shapes=lambda inputs, attrs: {"y": inputs["x"].shape, "y_scale": (), "y_zero_point": ()},
    reference=reference,
    variants=[three_passes],
    tunables=[*MAP_TUNABLES, MAX_WORKGROUPS],
    tolerance=lambda call, inputs: {"y_scale": kc.Tolerance(exact=True)},
    draw=lambda call, rng: {"x": np.asarray(rng.normal(0.5, 2, call["x"].shape))},
    examples=lambda size: [kc.Example({"x": (size,)})],
)
