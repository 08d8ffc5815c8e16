"""What a front end holds: a description of the plugins, the selected cases, and an engine to run them."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Self

from kconsole._base.errors import InputError, Notice
from kconsole._base.files import is_stream, read_bytes
from kconsole._base.garbage import without_collection
from kconsole._base.text import suggest
from kconsole._features.draft.requests import CheckKernels, DraftKernel, lacks_kernel_file
from kconsole._features.model.capture import CapturedModel
from kconsole._features.probe.selection import select_probes
from kconsole._load.cases.catalog import Catalog
from kconsole._load.kernels.kernel_file import kernel_file_of
from kconsole._load.project import load_project
from kconsole._load.tunables import given_layer
from kconsole._model.case import Case
from kconsole._model.events import Event, Finished
from kconsole._model.options import RunOptions, Selection, Target
from kconsole._model.results import Result
from kconsole._run.commands import command_line
from kconsole._run.engine import Engine
from kconsole._run.idle import with_idle_notices
from kconsole._worker.requests import LoadCases


class Session:
    def __init__(
        self,
        selection: Selection,
        target: Target,
        *,
        timeout: float = RunOptions.timeout,
        yielding: bool = False,
        runs: bool = True,
        progress: Callable[[str], None] = lambda text: None,
    ) -> None:
        """Loads plugins and cases, but not yet the device. Raises `InputError` at a bad selection.

        `runs` is false where the device is unlikely to be needed. `progress` is told how far a model has run.
        """
        self.selection = selection
        self._streams = {path: read_bytes(path) for path in selection.case_paths if is_stream(path)}
        self._model, self._progress = selection.model and CapturedModel(selection.model), progress
        self.engine = Engine(selection.plugins, target, timeout=timeout, yielding=yielding)
        self._probes: Catalog | None = None
        self.drafts: list[Notice] = []
        """What is to be said of the kernel files that were just drafted."""
        try:
            if runs:
                self.engine.start()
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
        """Plugins that did not load, and bad cases."""
        probed = self._probes.notices if self._probes else ()
        return (*self.drafts, *self.manifest.notices, *self.catalog.notices, *probed)

    def require_kernels(self) -> None:
        """Raise `InputError` where a kernel file is unfinished or at fault. Else each of its cases errs."""
        try:
            if self.selection.kernels:
                self.engine.ask(CheckKernels())
        except InputError as error:
            raise InputError(str(error), "\n".join(map(str, self.drafts))) from None

    def cases(self) -> tuple[Case, ...]:
        """The selected cases. Those of the probe are made for the device, so this may start it."""
        if self.catalog.probe_ops and self._probes is None:
            pattern, small = self.selection.pattern, self.selection.small_probe
            probes = select_probes(self.engine, self.catalog.probe_ops, pattern, small=small)
            if not (probes.cases or probes.notices or self.catalog.cases):
                nothing = Notice("input", f"-k: no case of the probe matches {self.selection.pattern!r}.")
                probes = Catalog(notices=(nothing,))
            self._probes = probes
        return (*self.catalog.cases, *(self._probes.cases if self._probes else ()))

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

    def run(self, cases: Sequence[Case], options: RunOptions) -> Iterator[Event]:
        """As `Engine.run`, and each failure gets the command that reproduces it."""
        by_id = {case.id: case for case in cases}
        for event in self.engine.run(cases, options):
            if isinstance(event, Finished) and event.result.status in ("fail", "error"):
                event = Finished(self._explain(by_id[event.result.id], event.result, options))
            yield event

    def run_whole(self, cases: Sequence[Case], options: RunOptions) -> Iterator[Event]:
        """As `run`, for a run that is all there is: it tells of the user's variants that never ran."""
        if cases:
            yield from with_idle_notices(self.run(cases, options), self.manifest.ops.values(), options)

    def _explain(self, case: Case, result: Result, options: RunOptions) -> Result:
        if case.op not in self.manifest.ops:  # A save broke its plugin while the case ran.
            return result
        defaults = {tunable.name: tunable.default for tunable in self.manifest.ops[case.op].tunables}
        given = {**defaults, **case.tunables}
        changed = {name: value for name, value in result.tunables.items() if value != given.get(name)}
        command = command_line(
            self.selection, self.engine.target, options, case=case, variant=result.variant, tunables=changed
        )
        result = dataclasses.replace(result, reproduce=command)
        if result.status == "fail" and case.is_probe and case.file is None:
            from kconsole._features.probe.failures import with_shrunk

            return with_shrunk(self.engine, case, result, options, self.selection)
        return result

    def reload(self) -> None:
        """Read the plugins, the templates and the case files again. The worker keeps its device."""
        self.engine.abandon_plan()
        self.engine.reload_plugins()
        self._load()
        self._probes, self.drafts = None, []

    def retarget(self, target: Target) -> None:
        """Change the adapter or the profile."""
        self.engine.retarget(target)
        self._probes = None

    def close(self) -> None:
        self.engine.close()
        if self._model:
            self._model.close()
