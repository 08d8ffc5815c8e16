"""What a worker holds from one request to the next: the plugins, the device, and the last case's data.

Only a worker that opens a device imports wgpu.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from kconsole._api.op import Op
from kconsole._base.errors import InputError, KconsoleError, PluginError, WorkerLost
from kconsole._load.plugins.guard import Heartbeat, watched
from kconsole._load.plugins.registry import Registry, load_registry
from kconsole._load.tunings import Tuning
from kconsole._model.adapter import Adapter
from kconsole._model.case import Case
from kconsole._model.events import Planned
from kconsole._model.options import Cache, RunOptions, Target
from kconsole._model.plan import Choice, Origin, Plan
from kconsole._model.results import Result, Timing
from kconsole._plan.planning import choose_one, plan_case
from kconsole._plan.selector import Selector
from kconsole._plan.shader.templates import forget_templates, loaded_templates
from kconsole._worker import measurement
from kconsole._worker.check.checker import Checker
from kconsole._worker.device.interface import DeviceError
from kconsole._worker.dump import Dump
from kconsole._worker.messages import Envelope, Progress, Reply, SourceVersions, encode
from kconsole._worker.timing.clock import Clock


class Service:
    clock: Clock
    """It is there once a device is open."""

    def __init__(self, heartbeat: Heartbeat, send: Callable[[bytes], None]) -> None:
        self._heartbeat, self._send = heartbeat, send
        self._sources = SourceVersions()
        self._registry: Registry | None = None
        self._checker: tuple[int | None, Checker] | None = None
        self._templates: frozenset[Path] = frozenset()

    def answer(self, envelope: Envelope) -> None:
        try:
            self._update(envelope)
            with watched(self._heartbeat, envelope.losses):
                value = envelope.request.serve(self)
            reply = encode(Reply(value, templates=loaded_templates() - self._templates))
            self._templates = loaded_templates()
        except KconsoleError as error:
            reply = encode(Reply(error=error))
        except DeviceError as error:
            reply = encode(Reply(error=WorkerLost(f"the device failed: {error}")))
        except Exception as error:
            reply = encode(Reply(error=WorkerLost(f"the worker failed: {type(error).__name__}: {error}")))
        self._send(reply)

    def report(self, progress: object) -> None:
        self._send(encode(Progress(progress)))

    def _update(self, envelope: Envelope) -> None:
        os.chdir(envelope.folder)
        old, new = self._sources, envelope.sources
        if replace(old, templates_version=new.templates_version) != new:
            self._registry = self._checker = None
        if old != new:
            forget_templates()
        self._sources = new

    @property
    def registry(self) -> Registry:
        self._registry = self._registry or load_registry(self._sources.plugins, self._sources.kernels)
        return self._registry

    def op(self, name: str) -> Op:
        """The op of a case that was loaded before. Raises `PluginError` where it is gone."""
        registry = self.registry
        try:
            return registry.op(name)
        except InputError:
            faults = (f"\n{notice}" for notice in registry.notices if notice.kind == "plugin")
            raise PluginError(f"no plugin has {name} any more{''.join(faults)}") from None

    def selector(self, adapter: Adapter) -> Selector:
        return Selector(adapter, self.registry.selected_op)

    def adapters(self, dawn: bool) -> list[Adapter]:
        from kconsole._worker.device.adapters import describe_all

        return describe_all(dawn)

    def open(self, target: Target) -> Adapter:
        from kconsole._worker.device.adapters import open_backend

        self.clock = Clock(open_backend(target))
        return self.clock.backend.adapter

    def plan(
        self, case: Case, adapter: Adapter, options: RunOptions, tunings: Sequence[Tuning], *, every: bool
    ) -> Planned:
        op, own = self.op(case.op), self.registry.own_variants(case.op)
        return plan_case(self.selector(adapter), op, case, options, tunings, every=every, own=own)

    def ask_variant(
        self, case: Case, adapter: Adapter, variant: str, tunables: Mapping[str, Any]
    ) -> Choice | None:
        return choose_one(self.selector(adapter), self.op(case.op), case, variant, tunables)

    def checker_of(self, case: Case, serial: int | None) -> Checker:
        if self._checker is None or serial is None or serial != self._checker[0]:
            self._checker = serial, Checker(self.op(case.op), case)
        return self._checker[1]

    def measure(
        self, case: Case, serial: int | None, plan: Plan, blank: Result, options: RunOptions
    ) -> Result:
        checker, sampling = self.checker_of(case, serial), None if case.is_probe else options.sampling
        dump = Dump(options.dump, blank) if options.dump else None
        witness = dump.write if dump else None
        if self.clock.backend.adapter.simulated:
            from kconsole._worker.sanitizer.stand_in import check_in_simulator

            result = check_in_simulator(self.clock, checker, plan, blank, witness)
        else:
            result = measurement.measure(
                self.clock, checker, plan, blank, sampling, options.cache, self.report, witness
            )
        if dump and dump.error:
            self.report(dump.error.notice)
        return replace(result, dump=dump.folder) if dump and dump.files and not dump.error else result

    def sanitize(
        self, case: Case, serial: int | None, plan: Plan, result: Result, lanes: Sequence[int]
    ) -> tuple[Result, Mapping[Origin, bool]]:
        from kconsole._worker.sanitizer.verdict import sanitize

        return sanitize(self.clock.backend, self.checker_of(case, serial), plan, result, lanes)

    def time_in_turns(
        self, case: Case, serial: int, plans: Sequence[Plan], rounds: int, cache: Cache
    ) -> list[Timing]:
        return measurement.time_in_turns(self.clock, self.checker_of(case, serial), plans, rounds, cache)
