"""Declares Col2Im, which adds the columns of sliding windows back into an image."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

import kconsole as kc
from kconsole.kit import running_sum_error
from kconsole_ops._shared.sliding import SlidingAttrs, SlidingAxis, output_shape, sliding_axes
from kconsole_ops.convolution.definition import overlap_add
from kconsole_ops.convolution.direct import gathered_passes
from kconsole_ops.convolution.problem import Convolution, Finish

MOST_AXES = 6


@dataclass(frozen=True)
class Attrs:
    dilations: tuple[int, ...] = ()
    pads: tuple[int, ...] = ()
    strides: tuple[int, ...] = ()


def _axes(inputs: Mapping[str, kc.Tensor], attrs: Attrs) -> tuple[SlidingAxis, ...]:
    image, block = (
        tuple(int(n) for n in inputs[name].values or ()) for name in ("image_shape", "block_shape")
    )
    if not 1 <= len(image) <= MOST_AXES:
        raise kc.Invalid("inputs.image_shape", f"must have 1 to {MOST_AXES} extents, not {len(image)}")
    if len(block) != len(image) or 0 in block:
        raise kc.Invalid(
            "inputs.block_shape", f"must have {len(image)} extents above 0, unlike {list(block)}"
        )
    return sliding_axes(SlidingAttrs(**vars(attrs)), image, block)


def _shapes(inputs: Mapping[str, kc.Tensor], attrs: Attrs) -> dict[str, kc.Shape]:
    axes, shape = _axes(inputs, attrs), inputs["input"].shape
    taps, windows = math.prod(axis.taps for axis in axes), math.prod(output_shape(axes))
    if len(shape) != 3 or shape[1] % taps or shape[2] != windows:
        message = f"must be [batch, channels * {taps}, {windows}] for these blocks, not {list(shape)}"
        raise kc.Invalid("inputs.input.shape", message)
    return {"output": (shape[0], shape[1] // taps, *(axis.length for axis in axes))}


def _reference(inputs: kc.Arrays, attrs: Attrs, call: kc.Call[Attrs]) -> kc.Arrays:
    axes, x = _axes(call.inputs, attrs), inputs["input"]
    lead = (len(x), call["output"].shape[1])
    columns = x.reshape(*lead, *(axis.taps for axis in axes), x.shape[-1])
    return {"output": overlap_add(lead, axes, lambda tap: columns[..., *tap, :])}


def _tolerance(call: kc.Call[Attrs], inputs: kc.Arrays) -> dict[str, kc.Tolerance]:
    error = running_sum_error(math.prod(min(a.taps, a.outputs) for a in _axes(call.inputs, call.attrs)))
    sizes = _reference({"input": np.abs(inputs["input"], dtype=float)}, call.attrs, call)["output"]
    absolute = error.of_terms * np.nan_to_num(sizes, posinf=0.0)
    return {"output": kc.Tolerance(ulps=1, relative=error.of_total, absolute=absolute)}


def _examples(size: int) -> Iterator[kc.Example]:
    calls: list[tuple[kc.Shape, list[int], list[int], dict[str, Any]]] = [
        ((1, 6, 2 * size), [3, size + 2], [2, 3], {}),
        ((size, 8, 6), [5, 4], [2, 2], {"strides": [2, 2], "dilations": [2, 1], "pads": [1, 0, 1, 0]}),
    ]
    for shape, image, block, attrs in calls:
        yield kc.Example(
            {"input": shape, "image_shape": np.array(image), "block_shape": np.array(block)}, attrs
        )


def gathered(problem: kc.Problem[Attrs]) -> kc.Answer:
    """An invocation takes one element of the image, and visits just the taps that lie on it."""
    x, y = problem["input"], problem["output"]
    conv = Convolution(x, x, y, y.shape[1], _axes(problem.inputs, problem.attrs), Finish("float"))
    return gathered_passes(problem, conv, 1, weighted=False)


COL2IM = kc.Op(
    name="ai.onnx.Col2Im",
    inputs=[
        kc.Port("input"),
        *(kc.Port(name, ("uint32",), host=True) for name in ("image_shape", "block_shape")),
    ],
    outputs=[kc.Port("output", like="input")],
    attrs=Attrs,
    shapes=_shapes,
    reference=_reference,
    tolerance=_tolerance,
    batch_axes=lambda call: [{"input": 0, "output": 0}],
    examples=_examples,
    variants=[gathered],
)
