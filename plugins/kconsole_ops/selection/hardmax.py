"""Declares Hardmax."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass

import numpy as np

import kconsole as kc
from kconsole.kit import axis_split, checked_axis, other_axes, vector_width
from kconsole_ops.selection.common import SPECIALS, launch, tied_values, words


@dataclass(frozen=True)
class Attrs:
    axis: int = -1


def _shapes(inputs: Mapping[str, kc.Tensor], attrs: Attrs) -> dict[str, kc.Shape]:
    checked_axis(attrs.axis, len(inputs["x"].shape))
    return {"y": inputs["x"].shape}


def _reference(inputs: kc.Arrays, attrs: Attrs) -> kc.Arrays:
    """The first maximum wins, and a NaN is above every number."""
    x, y = inputs["x"], np.zeros(inputs["x"].shape)
    if x.size:
        np.put_along_axis(y, x.argmax(attrs.axis, keepdims=True), 1, attrs.axis)
    return {"y": y}


def _examples(size: int) -> Iterator[kc.Example]:
    yield kc.Example({"x": (3, size)})
    yield kc.Example({"x": (size, 5)}, {"axis": 1})
    yield kc.Example({"x": (2, 3, size)}, {"axis": -2})


def marked(problem: kc.Problem[Attrs]) -> kc.Answer:
    """Finds each row's maximum as ArgMax does, and then writes the result 16 bytes at a time."""
    x, y = problem["x"], problem["y"]
    axis = problem.attrs.axis % len(x.shape)
    shape, width = axis_split(x.shape, axis), vector_width(y)
    largest = words("largest", *x.shape[:axis], *x.shape[axis + 1 :])
    passes = problem.select("ArgMax", {"x": x}, {"y": largest}, attrs={"axis": axis, "keepdims": 0})
    for window in problem.windows(y.size, y):
        bindings = {"largest": kc.read(largest), "y": kc.write(y, width, window)}
        uniforms = {"start": window.start, "count": len(window), "rows": largest.size, **asdict(shape)}
        passes.append(launch(problem, "hardmax", bindings, kc.ceil_div(len(window), width), uniforms))
    return passes


HARDMAX = kc.Op(
    name="ai.onnx.Hardmax",
    inputs=[kc.Port("x", specials=SPECIALS)],
    outputs=[kc.Port("y", like="x")],
    attrs=Attrs,
    shapes=_shapes,
    reference=_reference,
    variants=[marked],
    tolerance=lambda call, inputs: {"y": kc.Tolerance(exact=True)},
    draw=lambda call, rng: {"x": tied_values(call["x"], call["x"].shape[call.attrs.axis], rng)},
    examples=_examples,
    batch_axes=other_axes,
)
