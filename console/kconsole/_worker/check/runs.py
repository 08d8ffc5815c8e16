"""The runs that a program must get right on one dataset, and those that find why it did not."""

from __future__ import annotations

import re
from collections.abc import Callable

from kconsole._model.plan import Plan
from kconsole._worker.check.findings import READ_OUTPUT, READ_PADDING, READ_SCRATCH, UNSTEADY, Finding
from kconsole._worker.check.harness import Harness, Inspection, Memory
from kconsole._worker.check.poison import Filling

EXTREMES_BYTES = 16 << 20
_ATOMIC = re.compile(r"\batomic\s*<")

_MEMORIES: dict[Memory, tuple[str, str]] = {
    "output": (READ_OUTPUT, "what the outputs hold at the start"),
    "padding": (READ_PADDING, "what lies behind the inputs"),
    "scratch": (READ_SCRATCH, "what scratch holds at the start"),
}
_WORDS: dict[Filling, str] = {"zeros": "zeros", "lowest": "the lowest value", "highest": "the highest value"}


def check_runs(harness: Harness, witness: Callable[[Harness, Inspection], None]) -> Inspection:
    """The first failure, with its cause, or else the first run.

    `witness` sees the buffers after the first run, and after a later one that fails.
    """

    def again(*, prepare: bool) -> Inspection:
        if (inspection := harness.run(prepare=prepare)).found:
            witness(harness, inspection)
        return inspection

    harness.reset()
    witness(harness, first := harness.run())
    if first.found:
        return first.adding(*_why_never_right(harness))
    stale = Finding("the first run was right, and a later one on the same buffers was not.", UNSTEADY)
    if harness.buffers("scratch"):
        # Right answers left in the outputs would hide a kernel that stale scratch stops from working.
        harness.poison_outputs()
        if (later := again(prepare=False)).found:
            return later.adding(stale)
    harness.fill("output", "zeros")
    if (later := again(prepare=False)).found:
        return later.adding(_culprit(harness, "zeros", "output") or stale)
    for filling in _extremes(harness.plan):
        for memory in _MEMORIES:
            harness.fill(memory, filling)
        if (later := again(prepare=True)).found:
            return later.adding(_culprit(harness, filling, *_MEMORIES) or stale)
    return first


def _extremes(plan: Plan) -> tuple[Filling, ...]:
    """They cost two more runs, which a large plan gets only where atomics may fold into old contents."""
    small = plan.nbytes <= EXTREMES_BYTES
    return ("lowest", "highest") if small or any(_ATOMIC.search(step.wgsl) for step in plan.steps) else ()


def _is_right_from(harness: Harness, filling: Filling, *memories: Memory) -> bool:
    """Run on poison, but for those memories."""
    harness.reset()
    for memory in memories:
        harness.fill(memory, filling)
    return not harness.run().found


def _culprit(harness: Harness, filling: Filling, *suspects: Memory) -> Finding | None:
    """The memory whose filling alone makes a run wrong, twice over, so that a race is seldom taken for it."""
    for memory in suspects:
        if all(
            not _is_right_from(harness, filling, memory) and _is_right_from(harness, filling)
            for _ in range(2)
        ):
            pattern, what = _MEMORIES[memory]
            return Finding(f"the result changes with {what}, and is wrong for {_WORDS[filling]}.", pattern)
    return None


def _why_never_right(harness: Harness) -> list[Finding]:
    """Whether the same start leads to the same wrong result, and whether another leads to the right one."""
    wrong = harness.fingerprint()
    harness.reset()
    harness.launch()
    if harness.fingerprint() != wrong:
        return [Finding("a second run from the same start gave other values.", UNSTEADY)]
    fillings: tuple[Filling, ...] = ("zeros", *_extremes(harness.plan))
    for filling in fillings:
        if _is_right_from(harness, filling, "output", "scratch"):
            return _needs(harness, filling)
        if harness.fingerprint() == wrong:
            break
    return []


def _needs(harness: Harness, filling: Filling) -> list[Finding]:
    """Which of the outputs and scratch a kernel counts on to start with that filling."""
    findings = []
    if not _is_right_from(harness, filling, "scratch"):
        findings.append(
            Finding(f"it is right only when the outputs start as {_WORDS[filling]}.", READ_OUTPUT)
        )
    if not _is_right_from(harness, filling, "output"):
        findings.append(Finding(f"it is right only when scratch starts as {_WORDS[filling]}.", READ_SCRATCH))
    return findings
