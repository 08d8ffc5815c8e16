"""Declares the collection's form of Loop, whose body adds `step` to the state."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

import kconsole as kc
from kconsole.kit import SMALLEST_NORMAL, UNIT_ROUNDOFF
from kconsole_ops.recurrent.launch import launch


def _requested(inputs: Mapping[str, kc.Tensor]) -> int:
    """Return the trips that `m` and `cond` ask for."""
    for name in ("m", "cond"):
        if inputs[name].size != 1:
            raise kc.Invalid(f"inputs.{name}.shape", f"must hold one element, not {inputs[name].size}")
    m, cond = (int((inputs[name].values or ())[0]) for name in ("m", "cond"))
    return m if cond else 0


def _trips(call: kc.Call[Any]) -> int:
    return min(_requested(call.inputs), call["scan_output"].shape[0])


def _shapes(inputs: Mapping[str, kc.Tensor], attrs: object, call: kc.Call[Any]) -> dict[str, kc.Shape]:
    """The case says how many rows there is room for. Where it does not, there is one for each trip."""
    state = inputs["v_initial"].shape
    rows: kc.Shape = (_requested(inputs),)
    if inputs["step"].shape != state:
        raise kc.Invalid("inputs.step.shape", f"must be {list(state)}, as v_initial is")
    if "scan_output" in call.outputs:
        rows = call["scan_output"].shape[:1] or rows
    return {"v_final": state, "scan_output": (*rows, *state)}


def _reference(inputs: kc.Arrays, attrs: object, call: kc.Call[Any]) -> kc.Arrays:
    initial, trips, rows = inputs["v_initial"], _trips(call), np.zeros(call["scan_output"].shape)
    rows[:trips] = initial + np.multiply.outer(np.arange(1, trips + 1), inputs["step"])
    return {"v_final": rows[trips - 1] if trips else initial, "scan_output": rows}


def _tolerance(call: kc.Call[Any], inputs: kc.Arrays) -> dict[str, kc.Tolerance]:
    """A product that the initial state cancels is about as large as that state, and so is its rounding."""
    error = 2 * UNIT_ROUNDOFF * np.nan_to_num(np.abs(inputs["v_initial"]), posinf=0)
    return dict.fromkeys(
        call.outputs, kc.Tolerance(ulps=3, absolute=error + (_trips(call) + 1) * SMALLEST_NORMAL)
    )


def _examples(size: int) -> Iterator[kc.Example]:
    for m, cond, rows, columns in ((3, 1, 4, size), (size + 2, 1, size, 3), (2, 0, 2, size)):
        yield kc.Example(
            {"m": np.array(m), "cond": np.array([cond]), "v_initial": (columns,), "step": (columns,)},
            outputs={"scan_output": (rows, columns)},
        )


def closed_form(problem: kc.Problem[Any]) -> kc.Answer:
    """Computes each row from its number, so that rows are independent and no error builds up."""
    initial, trips = problem["v_initial"], _trips(problem)
    reads = {"initial": kc.read(initial), "increment": kc.read(problem["step"])}
    passes = []
    for rows, first_row, filled in (
        (problem["scan_output"], 0, trips),
        (problem["v_final"], trips, trips + 1),
    ):
        uniforms = {"columns": initial.size, "trips": trips, "first_row": first_row, "filled": filled}
        for window in problem.windows(rows.size, rows):
            bindings = {**reads, "rows": kc.write(rows, 4, window)}
            place = {"start": window.start, "count": len(window)}
            passes.append(launch(problem, "loop", bindings, kc.ceil_div(len(window), 4), uniforms | place))
    return passes


LOOP = kc.Op(
    name="ai.onnx.Loop",
    inputs=[
        kc.Port("m", ("uint32",), host=True),
        kc.Port("cond", ("bool", "uint32"), host=True),
        kc.Port("v_initial", ("float32",)),
        kc.Port("step", like="v_initial"),
    ],
    outputs=[kc.Port("v_final", like="v_initial"), kc.Port("scan_output", like="v_initial")],
    shapes=_shapes,
    reference=_reference,
    variants=[closed_form],
    tolerance=_tolerance,
    examples=_examples,
)
