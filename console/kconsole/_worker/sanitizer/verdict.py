"""Simulates a plan under every check, and amends the result that the device gave."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from kconsole._base.arrays import compact
from kconsole._model.options import LANES
from kconsole._model.plan import Origin, Plan
from kconsole._model.results import Finding, Result, untimed
from kconsole._worker.check.checker import Checker
from kconsole._worker.check.dataset import Dataset
from kconsole._worker.check.harness import Harness
from kconsole._worker.device.interface import Backend
from kconsole._worker.device.simulated import USUAL_LANES, SimulatedProgram, possible_lanes
from kconsole._worker.sanitizer.bounds import Bounds
from kconsole._worker.sanitizer.coverage import Coverage
from kconsole._worker.sanitizer.divergence import Divergence
from kconsole._worker.sanitizer.execution import Reach, execute
from kconsole._worker.sanitizer.initialisation import Initialisation
from kconsole._worker.sanitizer.lanes import SubgroupUse, has_subgroups, lanes_finding
from kconsole._worker.sanitizer.log import Log
from kconsole._worker.sanitizer.pitfalls import LoopVariables, Overflows
from kconsole._worker.sanitizer.places import lane_counts
from kconsole._worker.sanitizer.races import Races
from kconsole._worker.sanitizer.sampling import share_of
from kconsole._worker.simulator.errors import SimulationError, StepLimitError
from kconsole._worker.simulator.observer import Observer


@dataclass
class _Runs:
    """What the runs of one plan have shown so far."""

    log: Log = field(default_factory=Log)
    coverage: Coverage = field(default_factory=Coverage)
    subgroups: SubgroupUse = field(default_factory=SubgroupUse)
    sizes: list[int] = field(default_factory=list)
    """The subgroup sizes at which one began."""
    wrong: dict[int, str] = field(default_factory=dict)
    """What is amiss with the result at each of those where something is."""
    partial: Reach | None = None

    def observers(self, plan: Plan, dataset: Dataset) -> list[Observer]:
        log = self.log
        faults = [Races(log, plan), Bounds(log, plan), Initialisation(log, plan), Divergence(log)]
        finite = all(np.isfinite(compact(expected.want)).all() for expected in dataset.outputs.values())
        warnings = [LoopVariables(log), Overflows(log)] if finite else [LoopVariables(log)]
        return [*faults, *warnings, self.subgroups, self.coverage]


def sanitize(
    backend: Backend, checker: Checker, plan: Plan, result: Result, lanes: Sequence[int]
) -> tuple[Result, Mapping[Origin, bool]]:
    """The result, and whether each of the author's lines ran. One run stands for all without subgroups."""
    runs, share = _Runs(), share_of(plan, result.flops)
    lanes = possible_lanes(plan, lanes)
    try:
        for size in lanes if has_subgroups(plan) else [USUAL_LANES]:
            runs.sizes.append(size)
            for dataset in checker.datasets() if share == 1 else checker.datasets()[:1]:
                program = SimulatedProgram(plan)
                harness = Harness(program, plan, dataset, {})
                harness.reset()
                reach = execute(plan, program.buffers, size, runs.observers(plan, dataset), share, backend)
                if not reach.whole:
                    runs.partial = reach
                elif found := harness.inspect().found:
                    runs.wrong.setdefault(size, str(found[0]))
    except SimulationError as error:
        if isinstance(error, StepLimitError) and has_subgroups(plan):
            error.message += f", with {lane_counts(runs.sizes[-1:])}"
        return _amended(_unfinished(result, error, share), runs, runs.log.findings(runs.sizes[:-1])), {}
    return _concluded(replace(result, lanes=tuple(lanes)), runs, plan), runs.coverage.lines


def unsimulated(result: Result, error: SimulationError, share: float) -> Result:
    """A large case can be too long for the step limit. In any other, that most likely never ends."""
    if isinstance(error, StepLimitError) and share == 1:
        return replace(result, status="error", reason=str(error), cause="timeout")
    return replace(result, status="skip", reason=f"not simulated: {error}")


def _unfinished(result: Result, error: SimulationError, share: float) -> Result:
    if result.status in ("fail", "error"):
        return replace(result, warnings=(*result.warnings, f"not sanitised: {error}"))
    return unsimulated(result, error, share)


def _concluded(result: Result, runs: _Runs, plan: Plan) -> Result:
    findings, wrong = runs.log.findings(runs.sizes), runs.wrong
    right = [size for size in runs.sizes if size not in wrong]
    others = result.status == "pass" and has_subgroups(plan) and len(runs.sizes) < len(LANES)
    if runs.partial:
        result = replace(result, warnings=(*result.warnings, _weakened(runs.partial, plan)))
    elif wrong and (right or others):
        findings = (*findings, lanes_finding(plan, runs.subgroups, wrong, right))
    elif wrong and result.status == "pass" and not findings:
        reason = f"Right on the device, but not in the simulator. {wrong[min(wrong)]}"
        result = replace(result, status="fail", reason=reason)
    return _amended(result, runs, findings)


def _amended(result: Result, runs: _Runs, findings: tuple[Finding, ...]) -> Result:
    result = replace(result, findings=findings, warnings=(*result.warnings, *runs.log.warnings))
    if findings and result.status in ("pass", "skip"):
        kinds = ", ".join(dict.fromkeys(finding.kind for finding in findings))
        count = f"{len(findings)} finding{'s' * (len(findings) > 1)}"
        reason = "\n".join(filter(None, (f"The sanitizer has {count}: {kinds}.", result.reason)))
        result = replace(result, status="fail", reason=reason)
    return result if result.status == "pass" else untimed(result)


def _weakened(reach: Reach, plan: Plan) -> str:
    unchecked = ["races with the others", "uninitialised reads of what they could write"]
    unchecked += ["`lanes`, which needs the whole result"] * has_subgroups(plan)
    unchecked += [f"the later passes ({', '.join(dict.fromkeys(reach.left_out))})"] * bool(reach.left_out)
    return (
        f"Sanitised in part: {reach.simulated:,} of {reach.workgroups:,} workgroups ran, the first, the last "
        f"and some between. Not checked: {'; '.join(unchecked)}."
    )
