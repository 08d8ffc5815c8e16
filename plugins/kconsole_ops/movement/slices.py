"""Declares Slice, which is one view with an offset."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

import kconsole as kc
from kconsole.kit import View, checked_axis, row_major_strides
from kconsole_ops._shared.copy.ops import copying_op, listed, payload
from kconsole_ops._shared.copy.passes import Copy
from kconsole_ops._shared.copy.strided import strided_copy

BOUNDS = ("starts", "ends", "axes", "steps")


def _ranges(inputs: Mapping[str, kc.Tensor]) -> list[range]:
    """Return the coordinates that are taken of each axis."""
    shape, count = inputs["data"].shape, inputs["starts"].size
    lists = {"axes": tuple(range(count)), "steps": (1,) * count}
    for name in (name for name in BOUNDS if name in inputs):
        if inputs[name].size == count:
            lists[name] = listed(inputs[name])
        elif inputs[name].size or name == "ends":
            raise kc.Invalid(
                f"inputs.{name}.shape", f"must hold {count}, as starts does, not {inputs[name].size}"
            )
    field = "inputs.axes" if "axes" in inputs else "inputs.starts"
    taken: dict[int, range] = {}
    for start, end, given, step in zip(*(lists[name] for name in BOUNDS), strict=True):
        axis = checked_axis(given, len(shape), field, port="data")
        if axis in taken:
            raise kc.Invalid(field, f"names axis {axis} twice")
        if step == 0:
            raise kc.Invalid("inputs.steps", "a step cannot be 0")
        extent, backwards = shape[axis], int(step < 0)
        start, end = (bound + extent if bound < 0 else bound for bound in (start, end))
        most = extent - backwards
        taken[axis] = range(min(max(start, 0), most), min(max(end, -backwards), most), step)
    return [taken.get(axis, range(extent)) for axis, extent in enumerate(shape)]


def reference(inputs: kc.Arrays, attrs: Any, call: kc.Call[Any]) -> kc.Arrays:
    slices = (slice(r.start, None if r.stop < 0 else r.stop, r.step) for r in _ranges(call.inputs))
    return {"output": inputs["data"][(*slices, ...)]}


def examples(size: int) -> Iterator[kc.Example]:
    def example(shape: kc.Shape, *bounds: list[int]) -> kc.Example:
        return kc.Example({"data": shape, **{n: np.array(b) for n, b in zip(BOUNDS, bounds, strict=False)}})

    yield example((size + 1,), [1], [2**31 - 1])
    yield example((3, size + 16), [8], [-8], [-1])
    yield example((size, 4, 11), [2, -1], [-2, -(2**31)], [2, 1], [1, -2])
    yield example((2, 2 * size), [-1], [-(2**31)], [1], [-2])


def plan(problem: kc.Problem[Any]) -> list[Copy]:
    data, output = problem["data"], problem["output"]
    axes = list(zip(_ranges(problem.inputs), row_major_strides(data.shape), strict=True))
    strides = tuple(taken.step * stride for taken, stride in axes)
    view = View(data, strides, offset=sum(taken.start * stride for taken, stride in axes))
    return [strided_copy(output, output.shape, [view])]


OPS = (
    copying_op(
        "Slice",
        plan,
        inputs=[
            payload("data"),
            *(kc.Port(n, ("int32",), host=True, optional=n in BOUNDS[2:]) for n in BOUNDS),
        ],
        outputs=[kc.Port("output", like="data")],
        shapes=lambda inputs, attrs: {"output": tuple(map(len, _ranges(inputs)))},
        reference=reference,
        examples=examples,
        bytes=lambda call: 2 * call["output"].nbytes,
    ),
)
