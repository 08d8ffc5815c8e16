"""Declares DepthToSpace and SpaceToDepth, each a Transpose of the tensors seen with six axes."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

import kconsole as kc
from kconsole_ops._shared.copy.ops import draw_payloads, payload
from kconsole_ops._shared.layouts import AUTO_WORKGROUP_SIZE

SPACE = "nchiwj"
"""The axes of an image, where i and j count the rows and columns of a block."""
DEPTH = {"DCR": "nijchw", "CRD": "ncijhw"}


@dataclass(frozen=True)
class Attrs:
    blocksize: int
    mode: Literal["DCR", "CRD"] = "DCR"

    def __post_init__(self) -> None:
        if self.blocksize < 1:
            raise kc.Invalid("attrs.blocksize", f"must be 1 or more, not {self.blocksize}")


def _image(inputs: Mapping[str, kc.Tensor]) -> kc.Shape:
    if len(shape := inputs["input"].shape) != 4:
        raise kc.Invalid("inputs.input.shape", f"must be [N, C, H, W], not {list(shape)}")
    return shape


def _to_space_shapes(inputs: Mapping[str, kc.Tensor], attrs: Attrs) -> dict[str, kc.Shape]:
    (n, c, h, w), side = _image(inputs), attrs.blocksize
    if c % side**2:
        raise kc.Invalid("inputs.input.shape", f"{c} channels do not divide into blocks of {side} by {side}")
    return {"output": (n, c // side**2, h * side, w * side)}


def _to_depth_shapes(inputs: Mapping[str, kc.Tensor], attrs: Attrs) -> dict[str, kc.Shape]:
    (n, c, h, w), side = _image(inputs), attrs.blocksize
    if h % side or w % side:
        raise kc.Invalid("inputs.input.shape", f"{h} by {w} does not divide into blocks of {side} by {side}")
    return {"output": (n, c * side**2, h // side, w // side)}


def _blocks(call: kc.Call[Attrs], channels: int) -> Iterator[tuple[tuple[Any, ...], tuple[Any, ...]]]:
    """For each place in a block, yield the index of its channels and that of its pixels."""
    side = call.attrs.blocksize
    for place in range(side**2):
        by_mode = {"DCR": slice(place * channels, (place + 1) * channels), "CRD": slice(place, None, side**2)}
        yield np.s_[:, by_mode[call.attrs.mode]], np.s_[..., place // side :: side, place % side :: side]


def _to_space(inputs: kc.Arrays, attrs: Attrs, call: kc.Call[Attrs]) -> kc.Arrays:
    output = np.empty(call["output"].shape, inputs["input"].dtype)
    for channels, pixels in _blocks(call, output.shape[1]):
        output[pixels] = inputs["input"][channels]
    return {"output": output}


def _to_depth(inputs: kc.Arrays, attrs: Attrs, call: kc.Call[Attrs]) -> kc.Arrays:
    output = np.empty(call["output"].shape, inputs["input"].dtype)
    for channels, pixels in _blocks(call, inputs["input"].shape[1]):
        output[channels] = inputs["input"][pixels]
    return {"output": output}


def transposed(problem: kc.Problem[Attrs]) -> kc.Answer:
    """Lets Transpose choose its kernel for the six axes."""
    source, output, side = problem["input"], problem["output"], problem.attrs.blocksize
    orders = [DEPTH[problem.attrs.mode], SPACE]
    deep, wide = source, output
    if output.shape[1] > source.shape[1]:
        orders, deep, wide = orders[::-1], output, source
    extents = dict(zip("nchwij", (*wide.shape[:2], *deep.shape[2:], side, side), strict=True))
    x, y = (t.view(shape=tuple(extents[a] for a in o)) for t, o in zip((source, output), orders, strict=True))
    perm = [orders[0].index(axis) for axis in orders[1]]
    return problem.select(
        "ai.onnx.Transpose", {"x": x}, {"y": y}, attrs={"perm": perm}, tunables=problem.tunables
    )


def _to_space_examples(size: int) -> Iterator[kc.Example]:
    yield kc.Example({"input": (1, 8, 2, size)}, {"blocksize": 2})
    yield kc.Example({"input": (size, 18, 1, 2)}, {"blocksize": 3, "mode": "CRD"})


def _to_depth_examples(size: int) -> Iterator[kc.Example]:
    yield kc.Example({"input": (1, 2, 4, 2 * size)}, {"blocksize": 2})
    yield kc.Example({"input": (size, 2, 3, 6)}, {"blocksize": 3, "mode": "CRD"})


def _op(
    name: str, shapes: Callable[..., Any], reference: Callable[..., Any], examples: Callable[..., Any]
) -> kc.Op:
    return kc.Op(
        name=f"ai.onnx.{name}",
        inputs=[payload("input")],
        outputs=[kc.Port("output", like="input")],
        attrs=Attrs,
        shapes=shapes,
        reference=reference,
        examples=examples,
        batch_axes=lambda call: [0],
        moves_data=True,
        draw=draw_payloads,
        variants=[transposed],
        tunables=[AUTO_WORKGROUP_SIZE],
    )


OPS = (
    _op("DepthToSpace", _to_space_shapes, _to_space, _to_space_examples),
    _op("SpaceToDepth", _to_depth_shapes, _to_depth, _to_depth_examples),
)
