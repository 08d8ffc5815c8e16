"""Declares Trilu, each of whose rows is a run of the input and a run of zeros."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

import kconsole as kc
from kconsole.kit import shape_of_rank
from kconsole_ops._shared.copy.ops import copying_op, payload, require_one_element
from kconsole_ops._shared.copy.passes import Copy
from kconsole_wgsl import SHADERS


@dataclass(frozen=True)
class Attrs:
    upper: bool = True


def shapes(inputs: Mapping[str, kc.Tensor], attrs: Attrs) -> dict[str, kc.Shape]:
    shape = shape_of_rank(inputs, "input", 2)
    if "k" in inputs:
        require_one_element(inputs["k"])
    return {"output": shape}


def reference(inputs: kc.Arrays, attrs: Attrs) -> kc.Arrays:
    source, k = inputs["input"], inputs["k"].item() if "k" in inputs else 0
    diagonal = np.arange(source.shape[-1]) - np.arange(source.shape[-2])[:, None]
    return {"output": np.where(diagonal >= k if attrs.upper else diagonal <= k, source, 0)}


def examples(size: int) -> Iterator[kc.Example]:
    yield kc.Example({"input": (5, size)})
    yield kc.Example({"input": (size, 9, 11), "k": np.array(-1)}, {"upper": 0})
    yield kc.Example({"input": (size, 3), "k": np.array(-(size // 2))})


def _shift(call: kc.Call[Attrs]) -> int:
    """Return the column at which the first row changes between kept and zero, no further out than matters."""
    rows, columns = call["input"].shape[-2:]
    (k,) = call["k"].values or () if "k" in call.inputs else (0,)
    return min(max(int(k) + (not call.attrs.upper), -rows), columns)


def moved_bytes(call: kc.Call[Attrs]) -> float:
    """Count the output, and what is kept of the input."""
    source = call["input"]
    if not source.size:
        return 0
    (rows, columns), shift = source.shape[-2:], _shift(call)

    def left_before(row: int) -> int:
        ramp = min(max(row, 0), columns)
        return ramp * (ramp - 1) // 2 + max(row - columns, 0) * columns

    left = (left_before(shift + rows) - left_before(shift)) / (rows * columns)
    return source.nbytes * (2 - left if call.attrs.upper else 1 + left)


def plan(problem: kc.Problem[Attrs]) -> list[Copy]:
    rows, columns = problem["input"].shape[-2:]
    copy = Copy(
        SHADERS / "movement" / "trilu.wgsl.jinja",
        problem["output"],
        {"input": problem["input"]},
        run=columns // 2,
        grain=1,
        uniforms={"rows": rows, "columns": columns, "shift": np.int32(_shift(problem))}
        | {"upper": int(problem.attrs.upper)},
    )
    return [copy]


OPS = (
    copying_op(
        "Trilu",
        plan,
        ("runs", "elements"),
        inputs=[payload("input"), kc.Port("k", ("int32",), optional=True, host=True)],
        outputs=[kc.Port("output", like="input")],
        attrs=Attrs,
        shapes=shapes,
        reference=reference,
        examples=examples,
        batch_axes=lambda call: [
            {"input": axis, "output": axis} for axis in range(len(call["input"].shape) - 2)
        ],
        bytes=moved_bytes,
    ),
)
