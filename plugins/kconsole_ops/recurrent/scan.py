"""Declares the collection's form of Scan, whose body adds each row to the state."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

import kconsole as kc
from kconsole.kit import pairwise_sum_error
from kconsole_ops.recurrent.launch import launch

FEW_STEPS = 64
MOST_STEPS = 1024
"""Past so many, the roundings of a plain loop could pass the tolerance."""
MANY_COLUMNS = 1 << 16
"""From so many on, an invocation for each four keeps a large GPU busy."""


@dataclass(frozen=True)
class Attrs:
    reverse: bool = False


Scan: TypeAlias = kc.Problem[Attrs]


def _shapes(inputs: Mapping[str, kc.Tensor], attrs: Attrs) -> dict[str, kc.Shape]:
    state, terms = inputs["initial_state"].shape, inputs["scan_input"].shape
    if not terms or terms[1:] != state:
        raise kc.Invalid(
            "inputs.scan_input.shape", f"must be the steps and then {list(state)}, not {list(terms)}"
        )
    return {"final_state": state, "scan_output": terms}


def _states(inputs: kc.Arrays, attrs: Attrs) -> kc.Array:
    """Return the initial state and each later one, in the order of the walk."""
    terms = inputs["scan_input"][:: -1 if attrs.reverse else 1]
    return np.cumsum(np.concatenate([inputs["initial_state"][None], terms]), 0)


def _as_ports(states: kc.Array, attrs: Attrs) -> kc.Arrays:
    return {"final_state": states[-1], "scan_output": states[:0:-1] if attrs.reverse else states[1:]}


def _tolerance(call: kc.Call[Attrs], inputs: kc.Arrays) -> dict[str, kc.Tolerance]:
    """Allow what CumSum does. Its sums lack the initial state, so they can be larger by that much."""
    sizes = {name: np.abs(values) for name, values in inputs.items()}
    allowed = pairwise_sum_error(len(inputs["scan_input"]) + 1)
    peak = np.fmax.accumulate(np.abs(_states(inputs, call.attrs))) + sizes["initial_state"]
    error = np.nan_to_num(allowed.of_terms * _states(sizes, call.attrs) + allowed.of_total * peak, posinf=0)
    return {name: kc.Tolerance(ulps=1, absolute=each) for name, each in _as_ports(error, call.attrs).items()}


def _examples(size: int) -> Iterator[kc.Example]:
    for steps, columns, reverse in ((size, 3, 0), (5, size, 1), (size, 4, 1)):
        yield kc.Example({"initial_state": (columns,), "scan_input": (steps, columns)}, {"reverse": reverse})


def _layout(problem: Scan) -> tuple[int, int, int]:
    """Return the steps, the columns, and how many of those one access moves."""
    columns = problem["initial_state"].size
    return problem["scan_input"].shape[0], columns, 1 if columns % 4 else 4


def in_order(problem: Scan) -> kc.Answer:
    """Gives each column an invocation, which adds as a plain loop does and reads the input once."""
    terms, reverse = problem["scan_input"], problem.attrs.reverse
    steps, columns, width = _layout(problem)
    if steps > MOST_STEPS:
        return kc.Wrong(f"rounding errors would pile up over more than {MOST_STEPS:,} steps")
    passes: list[kc.Pass] = []
    for rows in problem.windows(steps, terms)[:: -1 if reverse else 1] or [range(0)]:
        window = range(rows.start * columns, rows.stop * columns) if rows else None
        bindings = {
            **({} if passes else {"initial": kc.read(problem["initial_state"], width)}),
            "terms": kc.read(terms, width, window),
            "sums": kc.write(problem["scan_output"], width, window),
            "total": kc.write(problem["final_state"], width),
        }
        uniforms = {"steps": len(rows), "columns": columns // width, "reverse": int(reverse)}
        passes.append(launch(problem, "columns", bindings, columns // width, uniforms, iterations=len(rows)))
    if steps > FEW_STEPS and columns < MANY_COLUMNS:
        return kc.Slow("too few columns to give each only one invocation", passes)
    return passes


def cumulative(problem: Scan) -> kc.Answer:
    """Scans many steps in parallel as CumSum does, and then adds the initial state."""
    sums, reverse = problem["scan_output"], problem.attrs.reverse
    steps, columns, width = _layout(problem)
    if not steps:
        return kc.Wrong("there is no step")
    passes = problem.select(
        "CumSum", {"x": problem["scan_input"]}, {"y": sums}, attrs={"axis": 0, "reverse": reverse}
    )
    last = 0 if reverse else steps - 1
    for rows in problem.windows(steps, sums):
        bindings = {
            "initial": kc.read(problem["initial_state"], width),
            "sums": kc.write(sums, width, range(rows.start * columns, rows.stop * columns)),
            "total": kc.write(problem["final_state"], width),
        }
        uniforms = {"steps": len(rows), "columns": columns // width, "last": (last - rows.start) % 2**32}
        passes.append(launch(problem, "offset", bindings, len(rows) * columns // width, uniforms))
    return passes


SCAN = kc.Op(
    name="ai.onnx.Scan",
    inputs=[kc.Port("initial_state", ("float32",)), kc.Port("scan_input", like="initial_state")],
    outputs=[kc.Port("final_state", like="initial_state"), kc.Port("scan_output", like="initial_state")],
    attrs=Attrs,
    shapes=_shapes,
    reference=lambda inputs, attrs: _as_ports(_states(inputs, attrs), attrs),
    variants=[in_order, cumulative],
    tolerance=_tolerance,
    examples=_examples,
)
