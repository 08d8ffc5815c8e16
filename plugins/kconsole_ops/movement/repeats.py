"""Declares Expand and Tile, whose views have strides of 0."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

import kconsole as kc
from kconsole.kit import View, broadcast_shape, dense_strides, row_major_strides
from kconsole_ops._shared.copy.ops import copying_op, listed, payload
from kconsole_ops._shared.copy.passes import Copy
from kconsole_ops._shared.copy.strided import strided_copy


def _expand_shapes(inputs: Mapping[str, kc.Tensor], attrs: Any) -> dict[str, kc.Shape]:
    return {"output": broadcast_shape({"shape": listed(inputs["shape"]), "input": inputs["input"].shape})}


def _expand_reference(inputs: kc.Arrays, attrs: Any) -> kc.Arrays:
    shape = np.broadcast_shapes(inputs["input"].shape, tuple(inputs["shape"].ravel().tolist()))
    return {"output": np.broadcast_to(inputs["input"], shape)}


def _expand_examples(size: int) -> Iterator[kc.Example]:
    yield kc.Example({"input": (size,), "shape": np.array([3, 1])})
    yield kc.Example({"input": (5, 1), "shape": np.array([size])})
    yield kc.Example({"input": (size, 1, 3, 1), "shape": np.array([2, 1, 2])})


def _expand(problem: kc.Problem[Any]) -> list[Copy]:
    source, output = problem["input"], problem["output"]
    return [
        strided_copy(output, output.shape, [View(source, dense_strides(source.shape, len(output.shape)))])
    ]


def _tile_shapes(inputs: Mapping[str, kc.Tensor], attrs: Any) -> dict[str, kc.Shape]:
    shape, repeats = inputs["input"].shape, listed(inputs["repeats"])
    if len(repeats) != len(shape):
        fault = f"must hold a count for each of the input's {len(shape)} axes, not {len(repeats)}"
        raise kc.Invalid("inputs.repeats.shape", fault)
    return {"output": tuple(extent * count for extent, count in zip(shape, repeats, strict=True))}


def _tile_examples(size: int) -> Iterator[kc.Example]:
    yield kc.Example({"input": (size,), "repeats": np.array([3])})
    yield kc.Example({"input": (2, 3), "repeats": np.array([2, size])})
    yield kc.Example({"input": (size, 1), "repeats": np.array([2, 5])})


def _tile(problem: kc.Problem[Any]) -> list[Copy]:
    """See each axis of the output as two: the repeat, and the input's own."""
    source = problem["input"]
    extents = tuple(n for pair in zip(listed(problem["repeats"]), source.shape, strict=True) for n in pair)
    strides = tuple(n for stride in row_major_strides(source.shape) for n in (0, stride))
    return [strided_copy(problem["output"], extents, [View(source, strides)])]


OPS = (
    copying_op(
        "Expand",
        _expand,
        inputs=[payload("input"), kc.Port("shape", ("uint32",), host=True)],
        outputs=[kc.Port("output", like="input")],
        shapes=_expand_shapes,
        reference=_expand_reference,
        examples=_expand_examples,
    ),
    copying_op(
        "Tile",
        _tile,
        inputs=[payload("input"), kc.Port("repeats", ("uint32",), host=True)],
        outputs=[kc.Port("output", like="input")],
        shapes=_tile_shapes,
        reference=lambda inputs, attrs: {
            "output": np.tile(inputs["input"], inputs["repeats"].ravel().tolist())
        },
        examples=_tile_examples,
    ),
)
