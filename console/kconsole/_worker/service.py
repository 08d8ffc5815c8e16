"""Answers the engine's requests."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

from kconsole._base.errors import KconsoleError, PluginError, WorkerLost
from kconsole._load.plugins.registry import Registry, load_registry
from kconsole._model.messages import ListAdapters, LoadPlugins, Open, Race, Reply, Request, TakeCase, Trial
from kconsole._model.plan import Plan
from kconsole._model.results import Timing
from kconsole._worker.check.checker import Checker
from kconsole._worker.device import adapters
from kconsole._worker.device.interface import Backend, CompileError, DeviceError, Program
from kconsole._worker.timing.ceiling import copy_timer, time_copy
from kconsole._worker.timing.clock import Clock
from kconsole._worker.timing.timer import Timer

_BESIDE_BYTES = 256 << 20
"""A CPU's speed can halve within a second, so there a copy up to this size takes turns with its kernel."""


class Service:
    backend: Backend
    clock: Clock
    registry: Registry
    checker: Checker

    def __init__(self, on_sample: Callable[[float], None]) -> None:
        self.on_sample = on_sample

    def answer(self, request: Request) -> Reply:
        try:
            return Reply(self._serve(request))
        except KconsoleError as error:
            return Reply(error=error)
        except DeviceError as error:
            return Reply(error=WorkerLost(f"the device failed: {error}"))
        except Exception as error:
            return Reply(error=WorkerLost(f"the worker failed: {type(error).__name__}: {error}"))

    def _serve(self, request: Request) -> Any:
        match request:
            case ListAdapters():
                return adapters.describe_all()
            case Open(target):
                self.backend = adapters.open_backend(target)
                self.clock = Clock(self.backend)
                return self.backend.adapter
            case LoadPlugins(paths):
                self.registry = load_registry(paths)
            case TakeCase(case):
                if case.op not in self.registry.ops:
                    raise PluginError(f"the plugin of {case.op} did not load in the worker")
                self.checker = Checker(self.registry.ops[case.op], case)
            case Trial():
                return self._trial(request)
            case Race():
                return self._race(request)
        return None

    def _load(self, plan: Plan, stack: ExitStack) -> Program:
        program = self.backend.load(plan)
        stack.callback(program.release)
        return program

    def _trial(self, trial: Trial) -> dict[str, Any]:
        plan, timing, beside = trial.plan, None, None
        with ExitStack() as stack:
            try:
                program = self._load(plan, stack)
            except CompileError as error:
                reason = "\n".join(d.describe(plan) for d in error.diagnostics if d.severity == "error")
                return {"status": "error", "reason": reason, "diagnostics": error.diagnostics}
            verdict = self.checker.check(program, plan)
            warnings = [*verdict.warnings, *(d.describe(plan) for d in program.warnings)]
            if verdict.reason is None and trial.sampling and plan.steps:
                timer = Timer(self.clock, program, plan, trial.cache)
                small = trial.cache == "cold" and trial.nbytes <= _BESIDE_BYTES
                if trial.sampling.with_copy and self.backend.adapter.software and small:
                    beside = copy_timer(self.clock, trial.nbytes, trial.cache, stack)
                timing = timer.measure(trial.sampling, self.on_sample, beside)
                if (batched := self.checker.confirm(program, plan, timer.last_copy)).reason:
                    verdict, timing = batched, None
        copy = None
        if timing and beside:
            copy = beside.timing()
        elif timing and trial.sampling and trial.sampling.with_copy:
            copy = time_copy(self.clock, trial.nbytes, trial.sampling, trial.cache)
        if timing and timing.clock == "wall":
            warnings.append("timed by the wall clock: the device gives no usable timestamps")
        return {
            "status": "fail" if verdict.reason else "pass",
            "reason": verdict.reason,
            "checks": verdict.checks,
            "patterns": verdict.patterns,
            "warnings": tuple(warnings),
            "diagnostics": program.warnings,
            "timing": timing,
            "copy": copy,
        }

    def _race(self, race: Race) -> list[Timing]:
        with ExitStack() as stack:
            timers = []
            for plan in race.plans:
                program = self._load(plan, stack)
                self.checker.check(program, plan)
                timers.append(Timer(self.clock, program, plan, race.cache))
            for turn in range(race.rounds):
                for timer in reversed(timers) if turn % 2 else timers:
                    timer.sample()
            return [timer.timing() for timer in timers]
