"""Declares LpNormalization."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

import kconsole as kc
from kconsole.kit import MACHINE_EPSILON, checked_axis, other_axes, shape_of_rank
from kconsole_ops._shared.rows.problem import RowProblem
from kconsole_ops._shared.rows.teams import ROW_TUNABLES
from kconsole_ops._shared.rows.variants import row_variants
from kconsole_ops._shared.tolerances import blocked_sum_error
from kconsole_ops.normalisation import common


@dataclass(frozen=True)
class Attrs:
    axis: int = -1
    p: int = 2

    def __post_init__(self) -> None:
        if self.p not in (1, 2):
            raise kc.Invalid("attrs.p", f"must be 1 or 2, not {self.p}")


def shapes(inputs: Mapping[str, kc.Tensor], attrs: Attrs) -> dict[str, kc.Shape]:
    checked_axis(attrs.axis, len(shape_of_rank(inputs, "input", 1)))
    return {"output": inputs["input"].shape}


@np.errstate(all="ignore")
def reference(inputs: kc.Arrays, attrs: Attrs) -> kc.Arrays:
    """A row of zeros stays so."""
    x = inputs["input"]
    norm = (np.abs(x) ** attrs.p).sum(attrs.axis, keepdims=True) ** (1 / attrs.p)
    return {"output": np.where(norm == 0, 0.0, x / norm)}


def tolerance(call: kc.Call[Attrs], inputs: kc.Arrays) -> dict[str, kc.Tolerance]:
    of_sum = blocked_sum_error(call["input"].shape[call.attrs.axis]).relative
    return {"output": kc.Tolerance(ulps=1, relative=of_sum / call.attrs.p + 4 * MACHINE_EPSILON)}


def draw(call: kc.Call[Attrs], rng: np.random.Generator) -> kc.Arrays:
    each_row = list(call["input"].shape)
    each_row[call.attrs.axis] = 1
    return {"input": common.draw_rows(call["input"].shape, tuple(each_row), rng, (0.0, 0.5))}


def examples(size: int) -> Iterator[kc.Example]:
    yield kc.Example({"input": (3, size)})
    yield kc.Example({"input": (size, 12)}, {"axis": 0, "p": 1})
    yield kc.Example({"input": (2, 5, size)}, {"axis": 1})


def _row_problem(problem: kc.Problem[Attrs]) -> RowProblem:
    axis = problem.attrs.axis % len(problem["input"].shape)
    return RowProblem(
        template=common.FOLDER / "lp.wgsl.jinja",
        x=problem["input"],
        y=problem["output"],
        axes=range(axis, axis + 1),
        pivoted=False,
        constants={"p": problem.attrs.p},
    )


LP = kc.Op(
    name="ai.onnx.LpNormalization",
    inputs=[kc.Port("input")],
    outputs=[kc.Port("output", like="input")],
    attrs=Attrs,
    shapes=shapes,
    reference=reference,
    variants=row_variants(_row_problem, any_axis=True),
    tunables=ROW_TUNABLES,
    tolerance=tolerance,
    draw=draw,
    examples=examples,
    batch_axes=other_axes,
)
