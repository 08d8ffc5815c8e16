"""Plans RNN, GRU and LSTM: one product for the inputs of all steps, and then the recurrence."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import kconsole as kc
from kconsole.kit import next_power_of_two, previous_power_of_two
from kconsole_ops._shared.layouts import FEW_WORKGROUPS
from kconsole_ops.recurrent.attributes import LSTM, RNN
from kconsole_ops.recurrent.definition import sizes_of
from kconsole_ops.recurrent.launch import launch

Layer: TypeAlias = kc.Problem[RNN]

TUNABLES = (
    kc.WORKGROUP_SIZE,
    kc.Tunable("UNITS", 8, (2, 4, 8, 16, 32), doc="The hidden units that a workgroup of `stepwise` takes."),
    kc.Tunable(
        "ITEMS", 0, (0, 1, 2, 4, 8), doc="The sequences that a workgroup takes. 0 lets the selector choose."
    ),
)
LIGHT_WEIGHTS = 1 << 16
"""One workgroup should read so many recurrent weights in about the time that a dispatch costs."""
MOST_DISPATCHES = 4000
"""A plan may have little more."""
MOST_ITERATIONS = 1 << 20
"""A pass runs no more in one invocation, so that it stays short."""


@dataclass(frozen=True)
class Tiling:
    """A workgroup takes `items` sequences and `units` hidden units at a time. `sharers` divide the units."""

    items: int
    units: int
    sharers: int

    def iterations(self, hidden: int, size: int) -> int:
        """Return the loop iterations of one phase of one step."""
        turns = kc.ceil_div(hidden, self.units * self.sharers)
        return turns * (kc.ceil_div(hidden, size // self.units) + self.items + 3) + 2


def _width(attrs: RNN) -> int:
    return 4 if attrs.GATES > 1 else 1


def _reads(problem: Layer, **ports: str) -> dict[str, kc.Binding]:
    return {name: kc.read(problem[port]) for name, port in ports.items() if port in problem.inputs}


def _cell(attrs: RNN) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the uniforms and the constants that describe the cell."""
    functions, each = attrs.functions(), len(attrs.DEFAULTS)
    if functions[:each] == functions[each:]:
        functions = functions[:each]
    alphas, betas = zip(*(function.uniforms.values() for function in functions), strict=True)
    uniforms = {
        "alphas": alphas,
        "betas": betas,
        "clip": min(float(attrs.clip or 0), 3e38),
        "coupled": int(isinstance(attrs, LSTM) and attrs.input_forget),
        "reversed_from": attrs.reversed_from,
    }
    kinds = [function.kind for function in functions]
    return uniforms, {
        "activations": kinds,
        "functions": each,
        "gates": attrs.GATES,
        "clipped": attrs.clip is not None,
    }


def _passes(problem: Layer, tiling: Tiling, runs: Iterable[tuple[range, Sequence[str]]]) -> list[kc.Pass]:
    """Each of `runs` is a pass, with its steps and its phases of them."""
    attrs, size = problem.attrs, problem.tunables["WORKGROUP_SIZE"]
    sizes, directions, width = sizes_of(problem.inputs, attrs), attrs.directions, _width(attrs)
    hidden, plane = sizes.hidden, problem["y_h"].size
    projected = kc.Tensor(
        "projected", "float32", (sizes.steps * sizes.batch, directions * attrs.GATES * hidden)
    )
    weights = kc.Tensor("weights", "float32", (directions, hidden, hidden, width))
    state = kc.Tensor("state", "float32", (4, plane))
    shape = {"steps": sizes.steps, "batch": sizes.batch, "hidden": hidden, "directions": directions}
    shape |= {"plane": plane, "batch_first": attrs.layout}
    lengths = _reads(problem, lengths="sequence_lens")

    finals = {name: kc.write(tensor) for name, tensor in problem.outputs.items() if name != "y"}
    initials = _reads(problem, initial_h="initial_h", initial_c="initial_c")
    begin = launch(problem, "state", {**initials, "state": kc.write(state)}, plane, shape, label="begin")
    end = launch(problem, "state", {**lengths, "state": kc.read(state), **finals}, plane, shape, label="end")
    if not sizes.steps:
        return [begin, end]

    repacked = {"r": kc.read(problem["r"]), "weights": kc.write(weights, width)}
    factors = {
        name: problem[port].view(shape=(rows, sizes.features))
        for name, port, rows in zip("ab", "xw", projected.shape, strict=True)
    }
    uniforms, constants = _cell(attrs)
    passes = [
        launch(
            problem,
            "repack",
            repacked,
            weights.size // width,
            shape,
            constants={"gates": attrs.GATES},
            prepare=True,
        ),
        *problem.select("Gemm", factors, {"y": projected}, attrs={"transB": 1}),
        begin,
    ]
    bindings = {"projected": kc.read(projected), "weights": kc.read(weights, width), **lengths}
    bindings |= {**_reads(problem, b="b", p="p"), "state": kc.write(state), "y": kc.write(problem["y"])}
    for steps, phases in runs:
        passes.append(
            launch(
                problem,
                "steps",
                bindings,
                directions * kc.ceil_div(sizes.batch, tiling.items) * tiling.sharers * size,
                {**shape, **uniforms, "sharers": tiling.sharers, "first": steps.start, "last": steps.stop},
                constants={**constants, "phases": phases, "items": tiling.items, "units": tiling.units},
                iterations=len(steps) * len(phases) * tiling.iterations(hidden, size),
            )
        )
    return [*passes, end]


def persistent(problem: Layer) -> kc.Answer:
    """Gives a workgroup whole sequences, and so runs many steps in one dispatch."""
    attrs, size = problem.attrs, problem.tunables["WORKGROUP_SIZE"]
    sizes = sizes_of(problem.inputs, attrs)
    sequences = attrs.directions * sizes.batch
    items = problem.tunables["ITEMS"] or min(previous_power_of_two(sequences // FEW_WORKGROUPS), 4)
    tiling = Tiling(items, min(max(next_power_of_two(sizes.hidden), 16), size), 1)
    most = min(problem.device.limits["maxLoopIterations"], MOST_ITERATIONS)
    span = max(most // (len(attrs.phases) * tiling.iterations(sizes.hidden, size)), 1)
    steps = range(sizes.steps)
    passes = _passes(
        problem, tiling, ((steps[first : first + span], attrs.phases) for first in steps[::span])
    )
    if sizes.hidden**2 * _width(attrs) > LIGHT_WEIGHTS and sequences < FEW_WORKGROUPS:
        return kc.Slow("few workgroups would each read all of many weights at every step", passes)
    return passes


def stepwise(problem: Layer) -> kc.Answer:
    """Spreads the hidden units of each step over the device, in a dispatch for each step."""
    attrs, units = problem.attrs, problem.tunables["UNITS"]
    sizes = sizes_of(problem.inputs, attrs)
    if sizes.steps * len(attrs.phases) > MOST_DISPATCHES:
        return kc.Wrong(f"it would take more than {MOST_DISPATCHES:,} dispatches")
    items = problem.tunables["ITEMS"] or min(previous_power_of_two(sizes.batch), 4)
    runs = ((range(step, step + 1), (phase,)) for step in range(sizes.steps) for phase in attrs.phases)
    return _passes(problem, Tiling(items, units, kc.ceil_div(sizes.hidden, units)), runs)
