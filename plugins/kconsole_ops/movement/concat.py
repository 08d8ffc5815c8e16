"""Declares Concat: each input is a view that is masked to its own part of the output's rows."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

import kconsole as kc
from kconsole.kit import View, axis_split, checked_axis, other_axes
from kconsole_ops._shared.banks import word_windows
from kconsole_ops._shared.copy.ops import SPECIALS, copying_op, payload
from kconsole_ops._shared.copy.passes import Copy
from kconsole_ops._shared.copy.strided import strided_copy

PORTS = "abdefghij"


@dataclass(frozen=True)
class Attrs:
    axis: int


def shapes(inputs: Mapping[str, kc.Tensor], attrs: Attrs) -> dict[str, kc.Shape]:
    first = inputs["a"].shape
    axis = checked_axis(attrs.axis, len(first), port="a")
    before, after = first[:axis], first[axis + 1 :]
    for name, tensor in inputs.items():
        shape = tensor.shape
        if (len(shape), shape[:axis], shape[axis + 1 :]) != (len(first), before, after):
            fault = f"{list(shape)} must be the shape of a, {list(first)}, on every axis but {axis}"
            raise kc.Invalid(f"inputs.{name}.shape", fault)
    return {"c": (*before, sum(tensor.shape[axis] for tensor in inputs.values()), *after)}


def reference(inputs: kc.Arrays, attrs: Attrs) -> kc.Arrays:
    return {"c": np.concatenate([inputs[name] for name in PORTS if name in inputs], attrs.axis)}


def examples(size: int) -> Iterator[kc.Example]:
    yield kc.Example({"a": (size,), "b": (size,)}, {"axis": 0})
    yield kc.Example({"a": (3, size), "b": (3, 8), "d": (3, 0)}, {"axis": -1})
    yield kc.Example({"a": (size, 1), "b": (size, 2)}, {"axis": 1})
    yield kc.Example({name: (2, 1 + i % 2, size) for i, name in enumerate(PORTS)}, {"axis": 1})


def _join(output: kc.Tensor, parts: Sequence[kc.Tensor], rows: int) -> Copy:
    views, start = [], 0
    for part in parts:
        length = part.size // rows
        views.append(View(part, (length, 1), offset=-start, mask=(range(rows), range(start, start + length))))
        start += length
    return strided_copy(output, (rows, start), views)


def plan(problem: kc.Problem[Attrs]) -> list[Copy]:
    """Where the inputs need more bindings than the device has, join the smallest neighbours in scratch."""
    output = problem["c"]
    rows = axis_split(output.shape, problem.attrs.axis % len(output.shape)).outer
    parts = [problem[name] for name in PORTS if name in problem.inputs and problem[name].size]
    room = problem.device.limits["maxStorageBuffersPerShaderStage"] - 1
    copies: list[Copy] = []
    while len(parts) > 2 and (excess := sum(len(word_windows(problem, part)) for part in parts) - room) > 0:
        count = max(min(excess + 1, room // 2, len(parts) - 1), 2)
        sizes = [sum(part.size for part in parts[i : i + count]) for i in range(len(parts) - count + 1)]
        first = sizes.index(min(sizes))
        joined = kc.Tensor(f"joined{len(copies)}", output.dtype, (min(sizes),))
        copies.append(_join(joined, parts[first : first + count], rows))
        parts[first : first + count] = [joined]
    return [*copies, _join(output, parts, rows)]


OPS = (
    copying_op(
        "Concat",
        plan,
        inputs=[payload("a"), *(kc.Port(n, like="a", optional=True, specials=SPECIALS) for n in PORTS[1:])],
        outputs=[kc.Port("c", like="a")],
        attrs=Attrs,
        shapes=shapes,
        reference=reference,
        examples=examples,
        batch_axes=other_axes,
    ),
)
