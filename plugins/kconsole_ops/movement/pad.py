"""Declares Pad. A constant border is a masked view; the other modes fold coordinates back into the data."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np

import kconsole as kc
from kconsole.kit import View, row_major_strides
from kconsole_ops._shared.copy.ops import SPECIALS, copying_op, payload, require_one_element
from kconsole_ops._shared.copy.passes import Copy
from kconsole_ops._shared.copy.strided import strided_copy
from kconsole_wgsl import SHADERS


@dataclass(frozen=True)
class Attrs:
    pads: tuple[int, ...]
    mode: Literal["constant", "reflect", "edge", "wrap"] = "constant"


@dataclass(frozen=True)
class Axis:
    """Negative pads crop an axis of the data, and the others then surround what is kept."""

    extent: int
    """This is the output's."""
    before: int
    kept: range
    stride: int

    @property
    def padded(self) -> bool:
        return len(self.kept) < self.extent


def _axes(shape: kc.Shape, pads: tuple[int, ...]) -> list[Axis]:
    rank = len(shape)
    if len(pads) != 2 * rank:
        raise kc.Invalid(
            "attrs.pads", f"must hold {rank} begins and then {rank} ends, not {len(pads)} numbers"
        )
    axes = []
    for length, begin, end, stride in zip(shape, pads, pads[rank:], row_major_strides(shape), strict=False):
        if begin + length + end < 0:
            raise kc.Invalid("attrs.pads", f"{begin} and {end} crop more than an extent of {length}")
        kept = range(max(-begin, 0), length - max(-end, 0))
        axes.append(Axis(begin + length + end, max(begin, 0), kept, stride))
    return axes


def shapes(inputs: Mapping[str, kc.Tensor], attrs: Attrs) -> dict[str, kc.Shape]:
    if "constant_value" in inputs:
        require_one_element(inputs["constant_value"])
    axes = _axes(inputs["data"].shape, attrs.pads)
    shape = tuple(axis.extent for axis in axes)
    if attrs.mode != "constant" and all(shape) and not all(axis.kept for axis in axes):
        raise kc.Invalid(
            "attrs.pads", f"leave no element on some axis, so the mode {attrs.mode} has none to use"
        )
    return {"output": shape}


def reference(inputs: kc.Arrays, attrs: Attrs) -> kc.Arrays:
    data = inputs["data"]
    axes = _axes(data.shape, attrs.pads)
    kept = data[tuple(slice(axis.kept.start, max(axis.kept.stop, 0)) for axis in axes)]
    if attrs.mode != "constant" and axes:
        widths = [(axis.before, axis.extent - axis.before - len(axis.kept)) for axis in axes]
        return {"output": np.pad(kept, widths, attrs.mode)}
    value = inputs["constant_value"].reshape(()) if "constant_value" in inputs else 0
    output = np.full([axis.extent for axis in axes], value, data.dtype)
    output[tuple(slice(axis.before, axis.before + len(axis.kept)) for axis in axes)] = kept
    return {"output": output}


def examples(size: int) -> Iterator[kc.Example]:
    yield kc.Example({"data": (size,)}, {"pads": [3, 2]})
    yield kc.Example({"data": (3, size), "constant_value": ()}, {"pads": [1, 8, -1, 16]})
    yield kc.Example({"data": (size, 3, 8)}, {"pads": [0, 4, 0, 0, 1, 0], "mode": "reflect"})
    yield kc.Example({"data": (3, size)}, {"pads": [-1, 2, 2, 1], "mode": "edge"})
    yield kc.Example({"data": (size, 2)}, {"pads": [1, 5, 0, 0], "mode": "wrap"})


def _bordered(problem: kc.Problem[Attrs], axes: list[Axis]) -> Copy:
    output = problem["output"]
    views = [
        View(
            problem["data"],
            tuple(axis.stride for axis in axes),
            offset=sum((axis.kept.start - axis.before) * axis.stride for axis in axes),
            mask=tuple(range(axis.before, axis.before + len(axis.kept)) for axis in axes),
        )
    ]
    if "constant_value" in problem.inputs:
        views.append(View(problem["constant_value"], (0,) * len(axes)))
    return strided_copy(output, output.shape, views)


def _folded(problem: kc.Problem[Attrs], every: list[Axis]) -> Copy:
    mode, axes = problem.attrs.mode, every[:1]
    for axis in every[1:]:
        if not (axis.padded or axes[-1].padded) and axes[-1].stride == axis.stride * axis.extent:
            extent = axes[-1].extent * axis.extent
            axes[-1] = Axis(extent, 0, range(extent), axis.stride)
        else:
            axes.append(axis)
    offset = sum(axis.kept.start * axis.stride for axis in every)
    uniforms = {"offset": offset}
    for i, axis in enumerate(axes):
        length = len(axis.kept)
        period = max(2 * length - 2, 1) if mode == "reflect" else length
        uniforms |= {f"extent{i}": axis.extent, f"data_step{i}": axis.stride, f"before{i}": axis.before}
        uniforms |= {f"length{i}": length, f"period{i}": period, f"phase{i}": -axis.before % period}
    last = axes[-1]
    return Copy(
        SHADERS / "movement" / "pad.wgsl.jinja",
        problem["output"],
        {"data": problem["data"]},
        run=len(last.kept) if mode == "wrap" else last.extent // (last.extent - len(last.kept) + 1),
        grain=1 if last.padded else math.gcd(offset, last.extent, *(axis.stride for axis in axes[:-1])),
        uniforms=uniforms,
        constants={"mode": mode, "padded": [axis.padded for axis in axes]},
    )


def plan(problem: kc.Problem[Attrs]) -> list[Copy]:
    axes = _axes(problem["data"].shape, problem.attrs.pads)
    folds = problem.attrs.mode != "constant" and any(axis.padded for axis in axes)
    return [(_folded if folds else _bordered)(problem, axes)]


def moved_bytes(call: kc.Call[Attrs]) -> int:
    kept = math.prod(len(axis.kept) for axis in _axes(call["data"].shape, call.attrs.pads))
    return kept * call["data"].itemsize + call["output"].nbytes


OPS = (
    copying_op(
        "Pad",
        plan,
        inputs=[payload("data"), kc.Port("constant_value", like="data", optional=True, specials=SPECIALS)],
        outputs=[kc.Port("output", like="data")],
        attrs=Attrs,
        shapes=shapes,
        reference=reference,
        examples=examples,
        bytes=moved_bytes,
    ),
)
