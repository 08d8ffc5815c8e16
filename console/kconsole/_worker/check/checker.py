"""The verdict on a program, from its runs on each of the datasets of a case."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

from kconsole._api.op import Op
from kconsole._model.case import Case
from kconsole._model.plan import Plan
from kconsole._model.results import Check
from kconsole._worker import memory
from kconsole._worker.check.comparison import OutputComparison
from kconsole._worker.check.dataset import (
    Dataset,
    case_dataset,
    drawn_dataset,
    is_drawn,
    with_stated_tolerances,
)
from kconsole._worker.check.expected import Expected
from kconsole._worker.check.findings import UNSTEADY, Finding
from kconsole._worker.check.harness import Harness, Inspection
from kconsole._worker.check.observed import disagreements
from kconsole._worker.check.runs import check_runs
from kconsole._worker.check.weakness import weakness
from kconsole._worker.device.interface import Program

Witness: TypeAlias = Callable[[Harness, int], None]
"""It looks at the numbered set of buffers after a run."""


@dataclass(frozen=True, kw_only=True)
class Verdict:
    reason: str | None
    """None is a pass."""
    checks: tuple[Check, ...]
    patterns: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()


class Checker:
    """Judges programs on one case. It makes the inputs and the expected outputs once, when first needed.

    Its methods raise `PluginError` where the op's reference, tolerance or draw fails, and `OutOfMemory`.
    """

    def __init__(self, op: Op, case: Case) -> None:
        self.op = op
        self.case = case
        self._reserved = 0
        self._passed: dict[Expected, OutputComparison] = {}

    def reserve(self, nbytes: int) -> None:
        """Raise `OutOfMemory` at once, unless the host can hold the case's data beside so many bytes."""
        self._reserved = nbytes
        memory.require(nbytes + (0 if "_own" in vars(self) else self._bytes))

    def check(self, program: Program, plan: Plan, witness: Witness | None = None) -> Verdict:
        """Run a program and check it. A pass leaves it prepared, on the case's own inputs, for timing.

        The last run that `witness` sees is the one that the verdict speaks of.
        """
        drawn = Inspection((), ())

        def see(harness: Harness, inspection: Inspection) -> None:
            if witness and (inspection.found or not drawn.found):
                witness(harness, 0)

        if self._drawn:
            drawn = check_runs(Harness(program, plan, self._drawn, self._passed), see)
        own = check_runs(Harness(program, plan, self._own, self._passed), see)
        inspection = Inspection(own.checks + drawn.checks, own.found or drawn.found)
        preface = (
            "" if own.found else "Right on the case's inputs, which prove little, but not on the op's own. "
        )
        return self._verdict(inspection, preface)

    def confirm(self, program: Program, plan: Plan, copy: int, witness: Witness | None = None) -> Verdict:
        """Check one set of buffers after the timed batches of a program that has passed."""
        harness = Harness(program, plan, self._own, self._passed)
        if (inspection := harness.inspect(copy)).found:
            if witness:
                witness(harness, copy)
            inspection = inspection.adding(
                Finding("a single run was right, and the timed batches were not.", UNSTEADY)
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
    def _bytes(self) -> int:
        return memory.dataset_bytes(self.op, self.case)

    def _making_a_dataset(self) -> AbstractContextManager[None]:
        memory.require(self._bytes + self._reserved)
        return memory.needing(self._bytes + self._reserved, "the host")

    @cached_property
    def _own(self) -> Dataset:
        with self._making_a_dataset():
            return case_dataset(self.op, self.case)

    @cached_property
    def _weakness(self) -> str | None:
        """The probe's cases are degenerate on purpose, and have the op's own inputs already."""
        return None if self.case.is_probe else weakness(self.op, self._own)

    @cached_property
    def _drawn(self) -> Dataset | None:
        """A kernel keeps the slack that the case gives it, unless that slack is what makes the check weak."""
        if not self._weakness or is_drawn(self.case):
            return None
        with self._making_a_dataset():
            strict = drawn_dataset(self.op, self.case, self._own.inputs)
        if strict is None:
            return None
        lenient = with_stated_tolerances(strict, self.case)
        return strict if weakness(self.op, lenient) else lenient

    @cached_property
    def _disagreements(self) -> tuple[str, ...]:
        return tuple(disagreements(self.case, self._own))

    def _verdict(self, inspection: Inspection, preface: str = "") -> Verdict:
        warnings = list(self._disagreements)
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
