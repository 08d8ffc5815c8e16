"""Declares MaxUnpool, which puts each element back where an index says."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

import numpy as np

import kconsole as kc
from kconsole_ops._shared.sliding import SlidingAttrs, declared_axes, listed, spatial_shape
from kconsole_wgsl import SHADERS

if TYPE_CHECKING:
    from numpy.random import Generator


def _shapes(inputs: Mapping[str, kc.Tensor], attrs: SlidingAttrs) -> dict[str, kc.Shape]:
    x, lengths = inputs["x"], spatial_shape(inputs["x"], most=6)
    if inputs["indices"].shape != x.shape:
        raise kc.Invalid("inputs.indices.shape", f"must be that of x, {list(x.shape)}")
    axes = declared_axes(
        attrs, lengths, listed("kernel_shape", attrs.kernel_shape, len(lengths), 1, required=True)
    )
    if "output_shape" in inputs:
        shape = tuple(int(extent) for extent in inputs["output_shape"].values or ())
        if len(shape) != len(x.shape) or shape[:2] != x.shape[:2]:
            message = (
                f"must have {len(x.shape)} extents that begin with {list(x.shape[:2])}, unlike {list(shape)}"
            )
            raise kc.Invalid("inputs.output_shape", message)
        return {"output": shape}
    extents = [(a.length - 1) * a.stride + a.span - a.before - a.after for a in axes]
    if x.size and min(extents) < 0:
        raise kc.Invalid("attrs.pads", f"they leave the output the spatial extents {extents}")
    return {"output": (*x.shape[:2], *(max(extent, 0) for extent in extents))}


def _reference(inputs: kc.Arrays, attrs: SlidingAttrs, call: kc.Call[SlidingAttrs]) -> kc.Arrays:
    """An index past the output is dropped, and the last of equal ones wins."""
    output = np.zeros(call["output"].size)
    indices, last = np.unique(inputs["indices"].ravel()[::-1], return_index=True)
    kept = indices < output.size
    output[indices[kept]] = inputs["x"].ravel()[::-1][last[kept]]
    return {"output": output.reshape(call["output"].shape)}


def _draw(call: kc.Call[SlidingAttrs], rng: Generator) -> kc.Arrays:
    """Draw indices that rise through the output as a pool's do, with some repeats and a few past its end."""
    x, count = call["x"], call["output"].size
    rising = np.arange(x.size) * count // max(x.size, 1)
    return {
        "indices": (rising + rng.integers(0, 2 * kc.ceil_div(count, max(x.size, 1)) + 1, x.size)).reshape(
            x.shape
        )
    }


def _examples(size: int) -> Iterator[kc.Example]:
    yield kc.Example(dict.fromkeys(("x", "indices"), (1, 1, size)), {"kernel_shape": [2]})
    inputs = dict.fromkeys(("x", "indices"), (size, 1, 2, 3))
    yield kc.Example({**inputs, "output_shape": np.array([size, 1, 3, 5])}, {"kernel_shape": [2, 2]})


def claimed(problem: kc.Problem[SlidingAttrs]) -> kc.Answer:
    """Each element claims its place with an atomic maximum, and the output then gathers from the winners."""
    x, output, size = problem["x"], problem["output"], problem.tunables["WORKGROUP_SIZE"]
    vectors = kc.ceil_div(output.size, 4)
    winners = kc.Tensor("winners", "uint32", (4 * vectors,))
    stages = {
        "clear": (vectors, {"winners": kc.write(winners, 4)}),
        "claim": (x.size, {"indices": kc.read(problem["indices"]), "winners": kc.atomic(winners)}),
        "gather": (vectors, {"winners": kc.read(winners, 4), "x": kc.read(x), "output": kc.write(output, 4)}),
    }
    return [
        kc.Pass(
            SHADERS / "pooling" / "unpool.wgsl.jinja",
            bindings=bindings,
            workgroups=kc.ceil_div(units, size),
            workgroup_size=size,
            uniforms={"units": units, "count": output.size},
            constants={"stage": stage},
            label=stage,
        )
        for stage, (units, bindings) in stages.items()
    ]


MAX_UNPOOL = kc.Op(
    name="ai.onnx.MaxUnpool",
    inputs=[
        kc.Port("x"),
        kc.Port("indices", ("uint32",)),
        kc.Port("output_shape", ("uint32",), optional=True, host=True),
    ],
    outputs=[kc.Port("output", like="x")],
    attrs=SlidingAttrs,
    shapes=_shapes,
    reference=_reference,
    moves_data=True,
    draw=_draw,
    examples=_examples,
    variants=[claimed],
)
