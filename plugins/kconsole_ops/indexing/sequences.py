"""Declares TensorScatter and ReverseSequence, which have one index for each sequence of a batch."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import numpy as np

import kconsole as kc
from kconsole.kit import axis_split, checked_axis, require_shape, shape_of_rank
from kconsole_ops._shared.copy.ops import SPECIALS, copying_op, draw_payloads, payload
from kconsole_ops._shared.copy.passes import Copy
from kconsole_ops.indexing.indices import EXTREMES, index_port, sign_bit
from kconsole_wgsl import SHADERS

if TYPE_CHECKING:
    from numpy.random import Generator


@dataclass(frozen=True)
class Cache:
    axis: int = -2
    mode: Literal["linear", "circular"] = "linear"


@dataclass(frozen=True)
class Reversal:
    batch_axis: Literal[0, 1] = 1
    time_axis: Literal[0, 1] = 0

    def __post_init__(self) -> None:
        if self.batch_axis == self.time_axis:
            raise kc.Invalid("attrs.time_axis", "must differ from batch_axis")


def _cache_shapes(inputs: Mapping[str, kc.Tensor], attrs: Cache) -> dict[str, kc.Shape]:
    past, update = inputs["past"].shape, inputs["update"].shape
    axis = checked_axis(attrs.axis, len(past), port="past")
    if axis == 0:
        raise kc.Invalid("attrs.axis", "cannot be the first axis, which is the batch")
    if len(update) != len(past) or update != (*past[:axis], min(update[axis], past[axis]), *past[axis + 1 :]):
        raise kc.Invalid(
            "inputs.update.shape", f"must be that of past, {list(past)}, or shorter on axis {axis}"
        )
    require_shape(inputs, "writeIndices", past[:1])
    return {"present": past}


def _cache_reference(inputs: kc.Arrays, attrs: Cache) -> kc.Arrays:
    """ONNX forbids a linear write past the end. Here the excess is dropped."""
    present = inputs["past"].copy()
    cache, update = (np.moveaxis(array, attrs.axis, 1) for array in (present, inputs["update"]))
    places = inputs.get("writeIndices", np.zeros(len(cache), int))[:, None] + np.arange(update.shape[1])
    if attrs.mode == "circular":
        places %= cache.shape[1]
    inside = places < cache.shape[1]
    cache[inside.nonzero()[0], places[inside]] = update[inside]
    return {"present": present}


def _cache_draw(call: kc.Call[Cache], rng: Generator) -> kc.Arrays:
    past, axis = call["past"].shape, call.attrs.axis
    most = 2 * past[axis] if call.attrs.mode == "circular" else past[axis] - call["update"].shape[axis]
    return draw_payloads(call, rng) | {"writeIndices": rng.integers(0, most, past[0], endpoint=True)}


def _cache_examples(size: int) -> Iterator[kc.Example]:
    yield kc.Example({"past": (2, 2, 5, size), "update": (2, 2, 2, size), "writeIndices": (2,)})
    ring = {"axis": 1, "mode": "circular"}
    yield kc.Example({"past": (size, 4, 8), "update": (size, 3, 8), "writeIndices": (size,)}, ring)
    yield kc.Example({"past": (3, size + 2), "update": (3, size)}, {"axis": -1})


def _cache(problem: kc.Problem[Cache]) -> list[Copy]:
    past, axis = problem["past"], problem.attrs.axis % len(problem["past"].shape)
    split = axis_split(past.shape, axis)
    written = problem["update"].shape[axis]
    copy = Copy(
        SHADERS / "indexing" / "tensor_scatter.wgsl.jinja",
        problem["present"],
        {"past": past, "update": problem["update"]},
        run=split.length * split.inner // 3,
        grain=split.inner,
        indices=problem.inputs.get("writeIndices"),
        uniforms={"heads": split.outer // past.shape[0], "length": split.length, "written": written}
        | {"inner": split.inner},
        constants={"circular": problem.attrs.mode == "circular"},
    )
    return [copy]


def _reversal_shapes(inputs: Mapping[str, kc.Tensor], attrs: Reversal) -> dict[str, kc.Shape]:
    shape = shape_of_rank(inputs, "input", 2)
    require_shape(inputs, "sequence_lens", (shape[attrs.batch_axis],))
    return {"y": shape}


def _reversal_reference(inputs: kc.Arrays, attrs: Reversal) -> kc.Arrays:
    """A length is held between 0 and the whole axis."""
    y = inputs["input"].copy()
    for sequence, length in zip(np.moveaxis(y, attrs.batch_axis, 0), inputs["sequence_lens"], strict=True):
        head = sequence[: max(length, 0)]
        head[:] = head[::-1].copy()
    return {"y": y}


def _reversal_draw(call: kc.Call[Reversal], rng: Generator) -> kc.Arrays:
    steps = call["input"].shape[call.attrs.time_axis]
    lengths = rng.integers(steps // 2, steps, call["sequence_lens"].shape, endpoint=True)
    return draw_payloads(call, rng) | {"sequence_lens": lengths}


def _reversal_examples(size: int) -> Iterator[kc.Example]:
    yield kc.Example({"input": (5, 3, size), "sequence_lens": (3,)})
    yield kc.Example({"input": (3, size), "sequence_lens": (3,)}, {"batch_axis": 0, "time_axis": 1})


def _reversal(problem: kc.Problem[Reversal]) -> list[Copy]:
    source, lengths, time = problem["input"], problem["sequence_lens"], problem.attrs.time_axis
    inner = math.prod(source.shape[2:])
    copy = Copy(
        SHADERS / "indexing" / "reverse_sequence.wgsl.jinja",
        problem["y"],
        {"input": source},
        run=inner,
        grain=inner,
        indices=lengths,
        uniforms={"extent1": source.shape[1], "extent2": inner, "steps": source.shape[time]}
        | {"sign": sign_bit(lengths)},
        constants={"time": time},
    )
    return [copy]


OPS = (
    copying_op(
        "TensorScatter",
        _cache,
        inputs=[
            payload("past"),
            kc.Port("update", like="past", specials=SPECIALS),
            kc.Port("writeIndices", ("uint32",), optional=True, specials=EXTREMES),
        ],
        outputs=[kc.Port("present", like="past")],
        attrs=Cache,
        shapes=_cache_shapes,
        reference=_cache_reference,
        draw=_cache_draw,
        examples=_cache_examples,
        batch_axes=lambda call: [dict.fromkeys((*call.inputs, "present"), 0)],
        bytes=lambda call: 2 * call["present"].nbytes,
    ),
    copying_op(
        "ReverseSequence",
        _reversal,
        inputs=[payload("input"), index_port("sequence_lens")],
        outputs=[kc.Port("y", like="input")],
        attrs=Reversal,
        shapes=_reversal_shapes,
        reference=_reversal_reference,
        draw=_reversal_draw,
        examples=_reversal_examples,
        batch_axes=lambda call: [
            {"input": call.attrs.batch_axis, "y": call.attrs.batch_axis, "sequence_lens": 0}
        ],
    ),
)
