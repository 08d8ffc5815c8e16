"""Declares com.microsoft.GatedRelativePositionBias, which scales each row of a bias by a gate."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

import kconsole as kc
from kconsole.kit import UNIT_ROUNDOFF, next_power_of_two, running_sum_error, vector_width
from kconsole_ops._shared.functions import sigmoid
from kconsole_ops.attention import checks
from kconsole_ops.attention.checks import Tensors, require, require_extents
from kconsole_ops.attention.operands import split_heads
from kconsole_wgsl import SHADERS

PORTS = {
    "queryLayerT": "query",
    "queryBiasT": "query_bias",
    "relPosT": "rel_pos",
    "weightT": "weight",
    "biasT": "bias",
    "ecoAT": "eco_a",
}
"""This has the shader's name for each input."""


@dataclass(frozen=True)
class Attrs:
    num_heads: int

    def __post_init__(self) -> None:
        checks.require_heads(self.num_heads)


def shapes(inputs: Tensors, attrs: Attrs) -> dict[str, kc.Shape]:
    batch, length, hidden = require_extents(inputs, "queryLayerT", "batch", "length", "columns")
    size = checks.head_size("queryLayerT", hidden, attrs.num_heads)
    require_extents(inputs, "queryBiasT", hidden)
    require_extents(inputs, "relPosT", 1, attrs.num_heads, length, length)
    width = require_extents(inputs, "weightT", size, "width")[1]
    require(
        width % 2 == 0, "inputs.weightT.shape", f"has {width} columns, and the two gates need an even number."
    )
    require_extents(inputs, "biasT", width)
    require_extents(inputs, "ecoAT", 1, attrs.num_heads, 1, 1)
    return {"outputT": (batch, attrs.num_heads, length, length)}


def _logits(inputs: kc.Arrays, attrs: Attrs) -> list[kc.Array]:
    projected = split_heads(inputs["queryLayerT"] + inputs["queryBiasT"], attrs.num_heads) @ inputs["weightT"]
    return [half.sum(-1, keepdims=True) for half in np.split(projected + inputs["biasT"], 2, -1)]


def reference(inputs: kc.Arrays, attrs: Attrs) -> kc.Arrays:
    update, reset = map(sigmoid, _logits(inputs, attrs))
    return {"outputT": (update * (reset * inputs["ecoAT"] - 1) + 2) * inputs["relPosT"]}


def tolerance(call: kc.Call[Attrs], inputs: kc.Arrays) -> dict[str, kc.Tolerance]:
    """Allow the error of the two sums, through a sigmoid whose slope is at most a quarter."""
    sizes = {name: np.abs(array) for name, array in inputs.items()}
    logit_error = running_sum_error(call["weightT"].size // 2).of_terms * sum(_logits(sizes, call.attrs))
    gate_error = (np.minimum(logit_error / 4, 2) + 16 * UNIT_ROUNDOFF) * (sizes["ecoAT"] + 1)
    return {
        "outputT": kc.Tolerance(absolute=np.nan_to_num(gate_error * sizes["relPosT"], posinf=0.0), ulps=1)
    }


def draw(call: kc.Call[Attrs], rng: Any) -> kc.Arrays:
    """Draw weights that keep the gates off the flat ends of the sigmoid."""
    weight = call["weightT"]
    return {"weightT": rng.uniform(-3, 3, weight.shape) / np.sqrt(max(weight.size, 1))}


def rows(problem: kc.Problem[Attrs]) -> kc.Answer:
    """Works out each query's gate in a team of invocations, which then scale its row."""
    y, (size, width) = problem["outputT"], problem["weightT"].shape
    batch, heads, length, _ = y.shape
    vector, workgroup = int(np.gcd(length, vector_width(y))), problem.tunables["WORKGROUP_SIZE"]
    team = min(next_power_of_two(length // vector), 16, workgroup)
    widths = {"relPosT": vector, "weightT": int(np.gcd(width // 2, 4))}
    bindings = {name: kc.read(problem[port], widths.get(port, 1)) for port, name in PORTS.items()}
    step = kc.Pass(
        SHADERS / "attention" / "position_bias.wgsl.jinja",
        bindings={**bindings, "y": kc.write(y, vector)},
        workgroups=kc.ceil_div(batch * heads * length * team, workgroup),
        workgroup_size=workgroup,
        uniforms={
            "rows": batch * heads * length,
            "heads": heads,
            "length": length,
            "size": size,
            "half": width // 2,
        },
        constants={"team": team},
        iterations=(size // team + 2) * (width // 2 + 2) + length // vector // team + 6,
        zero_workgroup_memory=False,
    )
    return [step]


def examples(size: int) -> Iterator[kc.Example]:
    for batch, length, columns in ((2, size, 8), (1, 24, size), (size, 3, 4)):
        inputs = (
            (batch, length, 2 * columns),
            (2 * columns,),
            (1, 2, length, length),
            (columns, 6),
            (6,),
            (1, 2, 1, 1),
        )
        yield kc.Example(dict(zip(PORTS, inputs, strict=True)), {"num_heads": 2})


GATED_RELATIVE_POSITION_BIAS = kc.Op(
    name="com.microsoft.GatedRelativePositionBias",
    inputs=[kc.Port(name, like=None if name == "queryLayerT" else "queryLayerT") for name in PORTS],
    outputs=[kc.Port("outputT", like="queryLayerT")],
    attrs=Attrs,
    shapes=shapes,
    reference=reference,
    tolerance=tolerance,
    draw=draw,
    examples=examples,
    batch_axes=lambda call: [{"queryLayerT": 0, "outputT": 0}],
    variants=[rows],
)
