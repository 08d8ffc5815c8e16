"""The runs that a variant must get right before it passes a case."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

from kconsole._api.op import Op
from kconsole._model.case import Case
from kconsole._model.plan import Plan
from kconsole._model.results import Check
from kconsole._worker.check import poison
from kconsole._worker.check.comparison import OutputComparison
from kconsole._worker.check.dataset import (
    Dataset,
    Expected,
    case_dataset,
    drawn_dataset,
    is_drawn,
    with_stated_tolerances,
)
from kconsole._worker.check.findings import READ_PADDING, READ_SCRATCH, UNSTEADY, Finding
from kconsole._worker.check.harness import Harness, Inspection
from kconsole._worker.check.weakness import weakness
from kconsole._worker.device.interface import Program

EXTREMES_BYTES = 16 << 20
"""Plans with no more memory than this get one more run, with huge values in place of the NaN poison."""


@dataclass(frozen=True, kw_only=True)
class Verdict:
    reason: str | None
    """None is a pass."""
    checks: tuple[Check, ...]
    patterns: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()


class Checker:
    """Judges programs on one case. It makes the inputs and the expected outputs once, when first needed.

    Its methods raise `PluginError` where the op's reference, tolerance or draw fails.
    """

    def __init__(self, op: Op, case: Case) -> None:
        self.op = op
        self.case = case
        self._passed: dict[Expected, OutputComparison] = {}

    def check(self, program: Program, plan: Plan) -> Verdict:
        """Run a program and check it. A pass leaves it prepared, on the case's own inputs, for timing."""
        drawn = (
            _check(Harness(program, plan, self._drawn, self._passed)) if self._drawn else Inspection((), ())
        )
        own = _check(Harness(program, plan, self._own, self._passed))
        inspection = Inspection(own.checks + drawn.checks, own.found or drawn.found)
        preface = (
            "" if own.found else "Right on the case's inputs, which prove little, but not on the op's own. "
        )
        return self._verdict(inspection, preface)

    def confirm(self, program: Program, plan: Plan, copy: int) -> Verdict:
        """Check one set of buffers after the timed batches of a program that has passed."""
        inspection = Harness(program, plan, self._own, self._passed).inspect(copy)
        if inspection.found:
            inspection = _with(
                inspection, Finding("a single run was right, and the timed batches were not.", UNSTEADY)
            )
        return self._verdict(inspection)

    def idempotent(self, program: Program, plan: Plan) -> bool:
        """Whether a program that has passed can run on what it wrote in place. This restores its inputs."""
        if not any(buffer.output for buffer in plan.buffers):
            return True
        harness = Harness(program, plan, self._own, self._passed)
        once = harness.fingerprint()
        program.run()
        same = harness.fingerprint() == once
        harness.restore()
        return same

    def datasets(self) -> tuple[Dataset, ...]:
        """The case's own inputs, then the op's where those prove little."""
        return (self._own, self._drawn) if self._drawn else (self._own,)

    @cached_property
    def _own(self) -> Dataset:
        return case_dataset(self.op, self.case)

    @cached_property
    def _weakness(self) -> str | None:
        """The probe's cases are degenerate on purpose, and have the op's own inputs already."""
        return None if self.case.is_probe else weakness(self.op, self._own)

    @cached_property
    def _drawn(self) -> Dataset | None:
        """A kernel keeps the slack that the case gives it, unless that slack is what makes the check weak."""
        weak = self._weakness and not is_drawn(self.case)
        strict = drawn_dataset(self.op, self.case, self._own.inputs) if weak else None
        if strict is None:
            return None
        lenient = with_stated_tolerances(strict, self.case)
        return strict if weakness(self.op, lenient) else lenient

    def _verdict(self, inspection: Inspection, preface: str = "") -> Verdict:
        warnings = []
        if self._weakness and not self._drawn and not is_drawn(self.case):
            warnings.append(f"Weak check: {self._weakness}; other inputs would give another extent.")
        elif self._weakness and not self.op.moves_data:
            remedy = "also checked on the op's own inputs" if self._drawn else "these are the op's own inputs"
            warnings.append(f"Weak check: {self._weakness}; {remedy}.")
        return Verdict(
            reason=preface + "\n".join(map(str, inspection.found)) if inspection.found else None,
            checks=inspection.checks,
            patterns=tuple(dict.fromkeys(finding.pattern for finding in inspection.found if finding.pattern)),
            warnings=tuple(warnings),
        )


def _check(harness: Harness) -> Inspection:
    harness.reset()
    first = harness.run()
    if first.found:
        return _diagnose(harness, first)
    if harness.buffers("scratch"):
        # Right answers left in the outputs would hide a kernel that stale scratch stops from working.
        harness.poison_outputs()
    second = harness.run(prepare=False)
    if second.found:
        return _with(
            second, Finding("the first run was right, and a second on the same buffers was not.", UNSTEADY)
        )
    if sum(buffer.nbytes for buffer in harness.plan.buffers) <= EXTREMES_BYTES:
        return _with_extremes(harness) or first
    return first


def _diagnose(harness: Harness, failure: Inspection) -> Inspection:
    """Add whether the same start leads to the same wrong result."""
    before = harness.fingerprint()
    harness.reset()
    harness.launch()
    if harness.fingerprint() == before:
        return failure
    return _with(failure, Finding("a second run from the same start gave other values.", UNSTEADY))


def _with_extremes(harness: Harness) -> Inspection | None:
    """The failure, if any, when scratch and the padding of the inputs start as huge values."""
    scratch = harness.buffers("scratch")
    inputs = {buffer.name for buffer in harness.plan.buffers if buffer.role in ("input", "table")}
    if any(slot.writable and slot.buffer in inputs for step in harness.plan.steps for slot in step.slots):
        padding: tuple[int, ...] = (poison.PADDING,)  # It is a guard as well, and must stay.
    else:
        padding = poison.EXTREMES
    harness.upload(padding)
    for buffer in scratch:
        poison.repeat(harness.program, buffer, 0, buffer.tensor.nbytes // 4 * 4, poison.EXTREMES)
    inspection = harness.run()
    if not inspection.found:
        return None
    harness.reset()
    if harness.run().found:
        return _with(inspection, Finding("two runs were right, and later ones were not.", UNSTEADY))
    harness.upload(padding)
    if harness.run().found:
        return _with(
            inspection, Finding("the result changes with what lies behind the inputs.", READ_PADDING)
        )
    for buffer in scratch:
        poison.repeat(harness.program, buffer, 0, buffer.tensor.nbytes // 4 * 4, poison.EXTREMES)
    if harness.run().found:
        return _with(
            inspection, Finding("the result changes with what scratch holds at the start.", READ_SCRATCH)
        )
    return _with(inspection, Finding("one run in six was wrong.", UNSTEADY))


def _with(inspection: Inspection, finding: Finding) -> Inspection:
    return replace(inspection, found=(*inspection.found, finding))
