"""Checks a plan where the simulator stands in for the device."""

from __future__ import annotations

from dataclasses import replace

from kconsole._model.plan import Plan
from kconsole._model.results import Result
from kconsole._worker.check.checker import Checker, Witness
from kconsole._worker.measurement import measure
from kconsole._worker.sanitizer.sampling import share_of
from kconsole._worker.sanitizer.verdict import unsimulated
from kconsole._worker.simulator.errors import InvalidShaderError, SimulationError
from kconsole._worker.timing.clock import Clock


def check_in_simulator(
    clock: Clock, checker: Checker, plan: Plan, blank: Result, witness: Witness | None
) -> Result:
    """A case that is too large to run whole has no result to check, and is a skip."""
    if share_of(plan, blank.flops) < 1:
        return replace(blank, status="skip", reason="too large for the simulator to work out its result")
    try:
        return measure(clock, checker, plan, blank, None, "hot", lambda _: None, witness)
    except InvalidShaderError as error:
        return replace(blank, status="error", reason=str(error), cause="compile")
    except SimulationError as error:
        return unsimulated(blank, error, 1)
