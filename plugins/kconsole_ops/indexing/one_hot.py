"""Declares OneHot and EyeLike, whose lines repeat one value but for one element at most."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

import kconsole as kc
from kconsole.kit import axis_split, checked_axis, shape_of_rank
from kconsole_ops._shared.copy.ops import copying_op, draw_payloads, payload, require_one_element
from kconsole_ops._shared.copy.passes import Copy
from kconsole_ops._shared.dtype_numbers import DTYPE_NUMBERS, numbered_dtype
from kconsole_ops.indexing.indices import EXTREMES, draw_indices, sign_bit
from kconsole_wgsl import SHADERS

if TYPE_CHECKING:
    from numpy.random import Generator

NUMBERS = (*kc.INTEGERS, *kc.FLOATS)
TEMPLATE = SHADERS / "indexing" / "one_hot.wgsl.jinja"


@dataclass(frozen=True)
class OneHot:
    axis: int = -1


@dataclass(frozen=True)
class EyeLike:
    k: int = 0
    dtype: int | None = None


def _depth(tensor: kc.Tensor) -> int:
    require_one_element(tensor)
    (depth,) = tensor.values or ()
    if not 1 <= depth < math.inf:
        raise kc.Invalid("inputs.depth", f"must be finite and 1 or more, not {depth}")
    return int(depth)


def _hot_shapes(inputs: Mapping[str, kc.Tensor], attrs: OneHot) -> dict[str, kc.Shape]:
    shape = inputs["indices"].shape
    axis = checked_axis(attrs.axis, len(shape) + 1, port="output")
    if inputs["values"].size != 2:
        raise kc.Invalid(
            "inputs.values.shape", f"must hold two elements, off and on, not {inputs['values'].size}"
        )
    return {"output": (*shape[:axis], _depth(inputs["depth"]), *shape[axis:])}


def _hot_reference(inputs: kc.Arrays, attrs: OneHot) -> kc.Arrays:
    depth, (off, on) = int(inputs["depth"].item()), inputs["values"].ravel()
    indices = np.trunc(inputs["indices"].astype(np.float64))
    hot = np.where(indices < 0, indices + depth, indices)[..., None] == np.arange(depth)
    return {"output": np.moveaxis(np.where(hot, on, off), -1, attrs.axis)}


def _hot_draw(call: kc.Call[OneHot], rng: Generator) -> kc.Arrays:
    indices = call["indices"]
    most = 2048 if indices.dtype == "float16" else np.iinfo(indices.dtype.replace("float", "int")).max
    drawn = draw_payloads(call, rng) | {
        "indices": draw_indices(indices, [min(_depth(call["depth"]), most)], rng)
    }
    return drawn | (
        {"values": np.arange(2).reshape(call["values"].shape)} if call["values"].dtype == "bool" else {}
    )


def _hot_examples(size: int) -> Iterator[kc.Example]:
    yield kc.Example({"indices": (size,), "depth": np.array(13), "values": (2,)})
    yield kc.Example({"indices": (3,), "depth": np.array([max(size, 1)]), "values": (2,)})
    yield kc.Example({"indices": (2, size), "depth": np.array(3), "values": (2,)}, {"axis": 1})


def _one_hot(problem: kc.Problem[OneHot]) -> list[Copy]:
    output, indices = problem["output"], problem["indices"]
    split = axis_split(output.shape, problem.attrs.axis % len(output.shape))
    copy = Copy(
        TEMPLATE,
        output,
        {"values": problem["values"]},
        run=split.length // 3 if split.inner == 1 else 1,
        grain=1,
        steps=frozenset({0}),
        indices=indices,
        uniforms={"extent1": split.length, "extent2": split.inner, "sign": sign_bit(indices)},
        constants={
            "hot": indices.dtype if indices.dtype in kc.FLOATS else "integer",
            "last": split.inner == 1,
        },
    )
    return [copy]


def _eye_shapes(inputs: Mapping[str, kc.Tensor], attrs: EyeLike) -> dict[str, kc.Shape]:
    return {"output": shape_of_rank(inputs, "input", 2, 2)}


def _eye_dtypes(inputs: Mapping[str, kc.Tensor], attrs: EyeLike) -> dict[str, str]:
    return {
        "output": inputs["input"].dtype if attrs.dtype is None else numbered_dtype(attrs.dtype, "attrs.dtype")
    }


def _eye_reference(inputs: kc.Arrays, attrs: EyeLike) -> kc.Arrays:
    rows, columns = inputs["input"].shape
    return {"output": np.arange(columns) - np.arange(rows)[:, None] == attrs.k}


def _eye_examples(size: int) -> Iterator[kc.Example]:
    yield kc.Example({"input": (5, size)})
    yield kc.Example({"input": (size, 3)}, {"k": -(size // 2)})
    yield kc.Example({"input": (3, size)}, {"k": size - 2, "dtype": DTYPE_NUMBERS["float16"]})


def _eye(problem: kc.Problem[EyeLike]) -> list[Copy]:
    output = problem["output"]
    rows, columns = output.shape
    copy = Copy(
        TEMPLATE,
        output,
        {"values": kc.table([0, 1], output.dtype)},
        run=columns // 3,
        grain=1,
        steps=frozenset({0}),
        uniforms={"extent1": columns, "k": min(max(problem.attrs.k, -rows), columns) % 2**32},
        constants={"hot": "diagonal", "last": True},
    )
    return [copy]


OPS = (
    copying_op(
        "OneHot",
        _one_hot,
        ("runs", "elements"),
        inputs=[
            kc.Port("indices", NUMBERS, specials=(*EXTREMES, -0.5, 1.5, math.inf, -math.inf, math.nan)),
            kc.Port("depth", NUMBERS, host=True),
            payload("values"),
        ],
        outputs=[kc.Port("output", like="values")],
        attrs=OneHot,
        shapes=_hot_shapes,
        reference=_hot_reference,
        draw=_hot_draw,
        examples=_hot_examples,
    ),
    copying_op(
        "EyeLike",
        _eye,
        ("runs", "elements"),
        inputs=[payload("input")],
        outputs=[kc.Port("output", (*kc.DTYPES, "int64"))],
        attrs=EyeLike,
        shapes=_eye_shapes,
        dtypes=_eye_dtypes,
        reference=_eye_reference,
        examples=_eye_examples,
        bytes=lambda call: call["output"].nbytes,
    ),
)
