"""The requests behind `kconsole trace`. Any worker can serve them, as they need no device."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from kconsole._base.errors import InputError, PluginError
from kconsole._base.text import show
from kconsole._load.cases.data import make_inputs
from kconsole._model.case import Case
from kconsole._model.events import Planned
from kconsole._model.plan import Plan
from kconsole._model.trace import Costs, Element, Trace
from kconsole._worker.check.dataset import Dataset
from kconsole._worker.check.harness import Harness
from kconsole._worker.device.simulated import USUAL_LANES, SimulatedProgram, possible_lanes
from kconsole._worker.requests import Request
from kconsole._worker.sanitizer.sampling import share_of
from kconsole._worker.service import Service
from kconsole._worker.simulator.errors import SimulationError
from kconsole._worker.trace.costs import model_costs
from kconsole._worker.trace.element import trace_element, worst_element

_ELEMENT = re.compile(r"([^\[\]]+?)\s*(?:\[\s*((?:-?\d{1,20}\s*(?:,\s*|(?=\])))*)\])?")


def parse_element(text: str) -> Element:
    """As a report prints one. An index below zero counts from the end."""
    if (found := _ELEMENT.fullmatch(" ".join(text.split()))) is None:
        raise InputError(f"--element: {show(text)} is not a tensor with its indices, as in 'y[3,5]'.")
    return Element(found[1], tuple(map(int, re.findall(r"-?\d+", found[2] or ""))))


def plan_to_trace(planned: Planned) -> tuple[str, Plan]:
    """The variant and its plan. One of the user's own comes before the selector's choice."""
    choices = {choice.variant: choice for choice in planned.choices}
    wanted = [choices[name] for name in (*planned.beside, *planned.chosen)]
    if not wanted:
        raise InputError(f"nothing runs for {planned.id}: {planned.skip}")
    choice = next((choice for choice in wanted if choice.verdict != "wrong"), wanted[0])
    if choice.plan is None:
        raise (PluginError if choice.verdict == "error" else InputError)(f"{choice.variant}: {choice.reason}")
    return choice.variant, choice.plan


@contextlib.contextmanager
def _simulating() -> Iterator[None]:
    try:
        yield
    except SimulationError as error:
        raise InputError(f"the simulator cannot finish this kernel: {error}") from None


@dataclass(frozen=True)
class TraceElement(Request[Trace]):
    case: Case
    plan: Plan
    element: Element | None
    """None is the worst in the simulator."""
    inputs: Literal["case", "drawn"] = "case"
    """As in `Check`."""
    lanes: int = USUAL_LANES
    iterations: int = 2
    """How many of each loop's first iterations are shown."""
    invocation: int | None = None
    """The `local_invocation_index` to follow in the writer's workgroup, if not the writer's."""

    def serve(self, service: Service) -> Trace:
        lanes = possible_lanes(self.plan, [self.lanes])[-1]
        dataset = service.checker_of(self.case, None).datasets()[-(self.inputs == "drawn")]
        with _simulating():
            return trace_element(
                self.plan,
                dataset,
                self.element or worst_element(self.plan, dataset, lanes),
                lanes=lanes,
                iterations=self.iterations,
                invocation=self.invocation,
                large=share_of(self.plan, self.case.work.flops) < 1,
            )


@dataclass(frozen=True)
class ModelCosts(Request[Costs]):
    case: Case
    plan: Plan
    lanes: int = USUAL_LANES

    def serve(self, service: Service) -> Costs:
        lanes = possible_lanes(self.plan, [self.lanes])[-1]
        program = SimulatedProgram(self.plan)
        inputs = make_inputs(self.case, service.op(self.case.op))
        Harness(program, self.plan, Dataset("case", inputs, {}), {}).reset()
        with _simulating():
            return model_costs(self.plan, program.buffers, lanes, share_of(self.plan, self.case.work.flops))
