"""Declares LRN, which divides each element by a power of the squares in its neighbouring channels."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

import kconsole as kc
from kconsole.kit import MACHINE_EPSILON, axis_split, running_sum_error, shape_of_rank
from kconsole_ops._shared.tolerances import finite
from kconsole_ops.normalisation import common

CHANNELS_PER_THREAD = kc.Tunable(
    "CHANNELS_PER_THREAD",
    4,
    (1, 2, 4, 8),
    doc="Neighbouring channels that share their loads in one invocation.",
)


@dataclass(frozen=True)
class Attrs:
    size: int
    alpha: float = 1e-4
    beta: float = 0.75
    bias: float = 1.0

    def __post_init__(self) -> None:
        if self.size < 1:
            raise kc.Invalid("attrs.size", f"must be 1 or more, not {self.size}")
        for name, value in (("alpha", self.alpha), ("bias", self.bias)):
            if not value >= 0:
                raise kc.Invalid(f"attrs.{name}", f"must be 0 or more, not {value}")

    def reach(self, channels: int) -> tuple[int, int]:
        """Return how many channels a window holds before its own and after it."""
        return min((self.size - 1) // 2, channels), min(self.size // 2, channels)


def _base(x: kc.Array, attrs: Attrs) -> kc.Array:
    channels = x.shape[1]
    before, after = attrs.reach(channels)
    squares = np.pad(x * x, [(0, 0), (before, after), *[(0, 0)] * (x.ndim - 2)])
    total = sum(squares[:, start : start + channels] for start in range(before + after + 1))
    return np.asarray(attrs.bias + attrs.alpha / attrs.size * total)


@np.errstate(all="ignore")
def reference(inputs: kc.Arrays, attrs: Attrs) -> kc.Arrays:
    return {"y": inputs["x"] / _base(inputs["x"], attrs) ** attrs.beta}


def tolerance(call: kc.Call[Attrs], inputs: kc.Arrays) -> dict[str, kc.Tolerance]:
    """WGSL allows `log2` 2^-21 or 3 ULP, and `exp2` 3 ULP and 2 more for each unit of its argument."""
    attrs, base = call.attrs, _base(inputs["x"], call.attrs)
    of_base = running_sum_error(min(attrs.size, call["x"].shape[1])).relative + 6 * MACHINE_EPSILON
    relative = abs(attrs.beta) * (of_base + 6 * MACHINE_EPSILON * np.abs(np.log2(base))) + 4 * MACHINE_EPSILON
    return {"y": kc.Tolerance(ulps=1, absolute=finite(relative * np.abs(inputs["x"] / base**attrs.beta)))}


def examples(size: int) -> Iterator[kc.Example]:
    yield kc.Example({"x": (2, 7, 1, size)}, {"size": 5, "alpha": 0.5})
    yield kc.Example({"x": (1, size, 2, 2)}, {"size": 3, "alpha": 2.0, "beta": 0.5, "bias": 0.25})
    yield kc.Example({"x": (size, 3)}, {"size": 4, "alpha": 1.0})


def window(problem: kc.Problem[Attrs]) -> kc.Answer:
    """Walks the windows of a few channels together, for up to four pixels an invocation."""
    x, y, attrs = problem["x"], problem["y"], problem.attrs
    split, size = axis_split(x.shape, 1), problem.tunables["WORKGROUP_SIZE"]
    width, each = math.gcd(4, split.inner), problem.tunables["CHANNELS_PER_THREAD"]
    before, after = attrs.reach(split.length)
    runs, values, image = kc.ceil_div(split.length, each), split.inner // width, split.length * split.inner
    uniforms = {"channels": split.length, "runs": runs, "values": values, "before": before, "after": after}
    numbers = {"rate": attrs.alpha / attrs.size, "beta": float(attrs.beta), "bias": float(attrs.bias)}
    return [
        kc.Pass(
            common.FOLDER / "local.wgsl.jinja",
            bindings={
                "x": kc.read(x, width, range(part.start * image, part.stop * image)),
                "y": kc.write(y, width, range(part.start * image, part.stop * image)),
            },
            workgroups=kc.ceil_div(len(part) * runs * values, size),
            workgroup_size=size,
            uniforms={**uniforms, **numbers, "count": len(part) * runs * values},
            constants={"each": each},
            iterations=min(before + each + after, split.length),
        )
        for part in problem.windows(split.outer, x, y)
    ]


LRN = kc.Op(
    name="ai.onnx.LRN",
    inputs=[kc.Port("x")],
    outputs=[kc.Port("y", like="x")],
    attrs=Attrs,
    shapes=lambda inputs, attrs: {"y": shape_of_rank(inputs, "x", 2)},
    reference=reference,
    variants=[window],
    tunables=[kc.WORKGROUP_SIZE, CHANNELS_PER_THREAD],
    tolerance=tolerance,
    draw=lambda call, rng: {
        "x": rng.standard_normal(call["x"].shape) * 2.0 ** rng.integers(0, 9, call["x"].shape)
    },
    examples=examples,
    batch_axes=lambda call: [axis for axis in range(len(call["x"].shape)) if axis != 1],
)
