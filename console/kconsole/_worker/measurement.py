"""Takes a plan to its result: compiles it, checks it, and times it beside its ceilings."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import replace

from kconsole._base.errors import OutOfMemory
from kconsole._model.options import Cache, Sampling
from kconsole._model.plan import Plan
from kconsole._model.results import PassTime, Result, Status, Timing
from kconsole._worker.check.checker import Checker, Verdict, Witness
from kconsole._worker.device.interface import CompileError, Program
from kconsole._worker.loop_cap import loop_cap_warnings
from kconsole._worker.memory import needing
from kconsole._worker.timing import rotation
from kconsole._worker.timing.ceiling import arithmetic_plan, ceiling_timer, copy_plan
from kconsole._worker.timing.clock import Clock
from kconsole._worker.timing.timer import Timer

_BESIDE_BYTES = 256 << 20
"""A CPU's speed can halve within a second, so there a copy up to this size takes turns with its kernel."""


def measure(
    clock: Clock,
    checker: Checker,
    plan: Plan,
    blank: Result,
    sampling: Sampling | None,
    cache: Cache,
    on_sample: Callable[[float], None],
    witness: Witness | None = None,
) -> Result:
    """`blank` names the case and the variant, and has their work. Without `sampling` nothing is timed.

    A case for which there is not enough memory is a skip.
    """
    try:
        with _memory_for([plan], clock, checker, cache if sampling else "hot"):
            return _measure(clock, checker, plan, blank, sampling, cache, on_sample, witness)
    except OutOfMemory as error:
        return replace(blank, status="skip", reason=str(error))


def _memory_for(
    plans: Sequence[Plan], clock: Clock, checker: Checker, cache: Cache
) -> AbstractContextManager[None]:
    adapter = clock.backend.adapter
    checker.reserve(rotation.host_bytes(plans, adapter, cache))
    return needing(rotation.held_bytes(plans, adapter, cache), "the device")


def _measure(
    clock: Clock,
    checker: Checker,
    plan: Plan,
    blank: Result,
    sampling: Sampling | None,
    cache: Cache,
    on_sample: Callable[[float], None],
    witness: Witness | None = None,
) -> Result:
    adapter, nbytes = clock.backend.adapter, blank.bytes or 0
    with ExitStack() as stack:
        try:
            program = _load(clock, plan, stack)
        except CompileError as error:
            reason = "\n".join(d.describe(plan) for d in error.diagnostics if d.severity == "error")
            return replace(
                blank, status="error", reason=reason, diagnostics=error.diagnostics, cause="compile"
            )
        verdict = checker.check(program, plan, witness)
        warnings = (*plan.warnings, *verdict.warnings, *(d.describe(plan) for d in program.warnings))
        warnings += loop_cap_warnings(plan, blank.flops, adapter.device) if verdict.reason else ()
        result = _judged(replace(blank, warnings=warnings, diagnostics=program.warnings), verdict)
        if verdict.reason or sampling is None or all(step.prepare for step in plan.steps):
            return result

        timer = Timer(clock, program, plan, cache, restores=not checker.idempotent(program, plan))
        beside = None
        if sampling.in_detail and adapter.software and cache == "cold" and nbytes <= _BESIDE_BYTES:
            beside = ceiling_timer(clock, copy_plan(nbytes, adapter), cache, stack)
        timing = timer.measure(sampling, on_sample, beside)
        if (batched := checker.confirm(program, plan, timer.last_copy, witness)).reason:
            return _judged(result, batched)
        if timing.clock == "wall":
            warnings = (*warnings, "timed by the wall clock: the device gives no usable timestamps")
        result = replace(result, timing=timing, copy=beside.timing() if beside else None, warnings=warnings)
        if not sampling.in_detail:
            return result
        result = _with_passes(result, timer, clock, program, plan, sampling, cache)

    def time_ceiling(ceiling: Plan | None, cache: Cache) -> Timing | None:
        with ExitStack() as stack:
            timer = ceiling_timer(clock, ceiling, cache, stack)
            return timer.measure(sampling) if timer else None

    return replace(
        result,
        copy=result.copy or time_ceiling(copy_plan(nbytes, adapter), cache),
        arithmetic=time_ceiling(arithmetic_plan(blank.flops, adapter), "hot"),
    )


def time_in_turns(
    clock: Clock, checker: Checker, plans: Sequence[Plan], rounds: int, cache: Cache
) -> list[Timing]:
    """Time plans that have passed in turns, `rounds` samples of each. Raises `OutOfMemory`."""
    with _memory_for(plans, clock, checker, cache), ExitStack() as stack:
        timers = []
        for plan in plans:
            program = _load(clock, plan, stack)
            checker.check(program, plan)
            restores = not checker.idempotent(program, plan)
            timers.append(Timer(clock, program, plan, cache, restores=restores, rivals=len(plans)))
        for turn in range(rounds):
            for timer in reversed(timers) if turn % 2 else timers:
                timer.sample()
        return [timer.timing() for timer in timers]


def _load(clock: Clock, plan: Plan, stack: ExitStack) -> Program:
    program = clock.backend.load(plan)
    stack.callback(program.release)
    return program


def _judged(result: Result, verdict: Verdict) -> Result:
    status: Status = "fail" if verdict.reason else "pass"
    return replace(
        result, status=status, reason=verdict.reason, checks=verdict.checks, patterns=verdict.patterns
    )


def _with_passes(
    result: Result, timer: Timer, clock: Clock, program: Program, plan: Plan, sampling: Sampling, cache: Cache
) -> Result:
    times = timer.step_times()
    if plan.steps[0].prepare:
        preparing = Timer(clock, program, plan, cache, prepare=True)
        result = replace(result, prepare_us=preparing.measure(sampling).median_us)
        times = preparing.step_times() + times
    passes = (PassTime(step.label, took, step.prepare) for step, took in zip(plan.steps, times, strict=True))
    return replace(result, passes=tuple(passes))
