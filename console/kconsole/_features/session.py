"""What a front end holds: a description of the plugins, the selected cases, and the devices to run them."""

from __future__ import annotations

import dataclasses
import os
from collections import ChainMap
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Self, TypeVar

from kconsole._base.errors import InputError, Notice
from kconsole._base.files import is_stream, read_bytes
from kconsole._base.garbage import without_collection
from kconsole._base.text import suggest
from kconsole._features.draft.requests import CheckKernels, DraftKernel, lacks_kernel_file
from kconsole._features.model.capture import CapturedModel
from kconsole._load.cases.catalog import Catalog
from kconsole._load.kernels.kernel_file import kernel_file_of
from kconsole._load.project import load_project
from kconsole._load.tunables import given_layer
from kconsole._model.case import Case
from kconsole._model.events import Event, Finished, Planned, RunEnded
from kconsole._model.options import Placement, RunOptions, Selection, Target
from kconsole._model.results import Result
from kconsole._run.commands import command_line
from kconsole._run.concurrency import concurrently
from kconsole._run.devices import Devices
from kconsole._run.engine import Engine
from kconsole._run.idle import idle_notices
from kconsole._run.pool import Pool
from kconsole._run.running import run_cases
from kconsole._worker.requests import LoadCases

T = TypeVar("T")


class Session:
    def __init__(
        self,
        selection: Selection,
        target: Target,
        placement: Placement | None = None,
        *,
        timeout: float = RunOptions.timeout,
        yielding: bool = False,
        runs: bool = True,
        progress: Callable[[str], None] = lambda text: None,
    ) -> None:
        """Loads plugins and cases, but not yet the devices. Raises `InputError` at a bad selection.

        `runs` is false where the device is unlikely to be needed. `progress` is told how far a model has run.
        """
        self.selection = selection
        self._streams = {path: read_bytes(path) for path in selection.case_paths if is_stream(path)}
        self._model, self._progress = selection.model and CapturedModel(selection.model), progress
        self.engine = Engine(selection.plugins, target, timeout=timeout, yielding=yielding)
        self._placement = placement or Placement()
        self.devices = self._devices_of(target)
        self._probes: dict[str, dict[str, Case]] = {}
        """By device and id."""
        self._probe_notices: tuple[Notice, ...] = ()
        self._composed: dict[str, set[str]] = {}
        self.drafts: list[Notice] = []
        """What is to be said of the kernel files that were just drafted."""
        try:
            if runs:
                self.devices.start()
            for shader in filter(lacks_kernel_file, selection.kernels):
                self.drafts.append(self.engine.ask(DraftKernel(shader, selection.ops)))
            files = {os.path.realpath(file): file for file in map(kernel_file_of, selection.kernels)}
            self.engine.use_kernels([Path(os.path.normpath(file.absolute())) for file in files.values()])
            with without_collection():
                self._load()
        except BaseException:
            self.close()
            raise

    def _load(self) -> None:
        model = self._model
        selection = model.selection(self.engine, self.selection, self._progress) if model else self.selection
        catalog, self.manifest = self.engine.ask(LoadCases(selection, self._streams))
        self.catalog = model.relabel(catalog) if model else catalog

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def notices(self) -> tuple[Notice, ...]:
        """Plugins that did not load, bad cases, and devices that were left out."""
        loading = *self.drafts, *self.manifest.notices, *self.catalog.notices
        return (*loading, *self.devices.notices, *self._probe_notices)

    def require_kernels(self) -> None:
        """Raise `InputError` where a kernel file is unfinished or at fault. Else each of its cases errs."""
        try:
            if self.selection.kernels:
                self.engine.ask(CheckKernels())
        except InputError as error:
            raise InputError(str(error), "\n".join(map(str, self.drafts))) from None

    def pool(self, device: str = "") -> Pool:
        """That of the device of this name, or of the first. Raises `NoAdapter`."""
        pools = self.devices.pools()
        return pools.get(device) or next(iter(pools.values()))

    def on_each(self, work: Callable[[str], Iterable[T]]) -> Iterator[tuple[str, T]]:
        """What `work` yields for each device's name, all at once, and beside that name."""

        def named(device: str) -> Iterator[tuple[str, T]]:
            yield from ((device, item) for item in work(device))

        devices = self.devices.pools()
        return concurrently(map(named, devices), len(devices), self.stop, ordered=False)

    def cases(self) -> tuple[Case, ...]:
        """The selected cases. Those of the probe are made for each device, so this may start them."""
        if self.catalog.probe_ops and not self._probes:
            made = dict(self.on_each(lambda device: [self._probe(device)]))
            self._probe_notices = tuple(dict.fromkeys(n for each in made.values() for n in each.notices))
            self._probes = {name: {c.id: c for c in made[name].cases} for name in self.devices.pools()}
        probes = list(self._probes.values())
        first = ChainMap(*probes)
        return (*self.catalog.cases, *(first[id] for id in dict.fromkeys(chain(*probes))))

    def _probe(self, device: str) -> Catalog:
        from kconsole._features.probe.selection import select_probes

        pattern, small = self.selection.pattern, self.selection.small_probe
        probes = select_probes(self.pool(device), self.catalog.probe_ops, pattern, small=small)
        if probes.cases or probes.notices or self.catalog.cases:
            return probes
        return Catalog(notices=(Notice("input", f"-k: no case of the probe matches {pattern!r}."),))

    def cases_on(self, device: str, cases: Sequence[Case]) -> Sequence[Case]:
        """Without those that only the probes of other devices have."""
        if len(self._probes) < 2:
            return cases
        own, any_probe = self._probes[device or next(iter(self._probes))], ChainMap(*self._probes.values())
        return [own.get(case.id, case) for case in cases if case.id in own or case.id not in any_probe]

    def configure(
        self, options: RunOptions, tunables: Mapping[str, str], cases: Iterable[Case]
    ) -> RunOptions:
        """The options with the layers of `kconsole.toml` and `tunables`.

        On a model, a plugin's variants always run beside the selector's choice, to be set against the sum.
        Raises `InputError` at a variant or a tunable that none of the cases' ops has.
        """
        cases = list(cases)
        ops = [self.manifest.ops[name] for name in dict.fromkeys(case.op for case in cases)]
        variants = dict.fromkeys(variant for op in ops for variant in op.variants)
        if ops and options.variant not in (None, "all", *variants):
            near = suggest(str(options.variant), variants)
            unknown = f"no selected op has the variant {options.variant!r}.{near}"
            raise InputError(unknown, f"Their variants: {', '.join(variants)}.")
        layers = load_project(Path.cwd(), self.manifest), given_layer(tunables if ops else {}, ops)
        beside = options.own_variants or any(case.nodes for case in cases)
        return dataclasses.replace(options, overrides=layers, own_variants=beside)

    def run(self, cases: Sequence[Case], options: RunOptions, device: str = "") -> Iterator[Event]:
        """As `Engine.run`, and each failure gets the command that reproduces it."""
        pool = self.pool(device)
        if options.dump and len(self.devices.pools()) > 1:
            options = dataclasses.replace(options, dump=options.dump / device)
        return run_cases(pool, self.cases_on(device, cases), options, partial(self._amended, pool, options))

    def run_whole(self, cases: Sequence[Case], options: RunOptions) -> Iterator[tuple[str, Event]]:
        """On every device, for a run that is all there is. It tells of own variants that ran on none."""
        results, stopped = [], False
        for device, event in self.run_on_each(cases, options):
            if isinstance(event, Finished):
                results.append(event.result)
            stopped |= isinstance(event, RunEnded) and event.stopped
            yield device, event
        for notice in () if stopped else idle_notices(results, self.manifest.ops.values(), options):
            yield from ((device, notice) for device in self.devices.pools())

    def run_on_each(self, cases: Sequence[Case], options: RunOptions) -> Iterator[tuple[str, Event]]:
        return self.on_each(partial(self.run, cases, options)) if cases else iter(())

    def composed(self, op: str) -> set[str]:
        """The other ops whose passes this one has been seen to use."""
        return self._composed.setdefault(op, set())

    def _amended(
        self, pool: Pool, options: RunOptions, case: Case, events: Iterator[Event]
    ) -> Iterator[Event]:
        # Shrinking takes a job of the pool, so the case's own must have ended.
        for event in list(events) if case.is_probe else events:
            if isinstance(event, Planned):
                self.composed(case.op).update(
                    *(choice.plan.composed for choice in event.choices if choice.plan)
                )
            elif isinstance(event, Finished) and event.result.status in ("fail", "error"):
                event = Finished(self._explain(pool, case, event.result, options))
            yield event

    def _explain(self, pool: Pool, case: Case, result: Result, options: RunOptions) -> Result:
        if case.op not in self.manifest.ops:  # A save broke its plugin while the case ran.
            return result
        defaults = {tunable.name: tunable.default for tunable in self.manifest.ops[case.op].tunables}
        given = {**defaults, **case.tunables}
        changed = {name: value for name, value in result.tunables.items() if value != given.get(name)}
        target = pool.target
        if result.gpu:
            target = dataclasses.replace(target, adapter=f"{pool.adapter().label}:{result.gpu}")
        command = command_line(
            self.selection, target, options, case=case, variant=result.variant, tunables=changed
        )
        result = dataclasses.replace(result, reproduce=command)
        if result.status == "fail" and case.is_probe and case.file is None:
            from kconsole._features.probe.failures import with_shrunk

            return with_shrunk(pool, case, result, options, self.selection, target)
        return result

    def reload(self) -> None:
        """Read the plugins, the templates and the case files again. The workers keep their devices."""
        self.engine.abandon_plan()
        self.engine.reload_plugins()
        self._load()
        self._probes, self._probe_notices, self.drafts = {}, (), []

    def retarget(self, target: Target) -> None:
        """Change the adapter or the profile, or look for the devices again."""
        self.devices.close()
        self.engine.retarget(target)
        self.devices = self._devices_of(target)
        self._probes, self._probe_notices = {}, ()

    def _devices_of(self, target: Target) -> Devices:
        return Devices(self.engine, target, self._placement, lambda: self.manifest)

    def stop(self) -> None:
        """End the work on every device. Safe from any thread."""
        self.devices.stop()

    def close(self) -> None:
        self.devices.close()
        self.engine.close()
        if self._model:
            self._model.close()
