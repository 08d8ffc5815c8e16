"""What a front end holds: the plugins, the selected cases, and an engine to run them."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Self

from kconsole._base.errors import Notice
from kconsole._features.probe.failures import with_shrunk
from kconsole._features.probe.selection import select_probes
from kconsole._load.cases.catalog import Catalog, load_catalog
from kconsole._load.plugins.registry import load_registry
from kconsole._model.case import Case
from kconsole._model.events import Event, Finished
from kconsole._model.options import RunOptions, Selection, Target
from kconsole._model.results import Result
from kconsole._run.commands import command_line
from kconsole._run.engine import Engine


class Session:
    def __init__(self, selection: Selection, target: Target, *, yielding: bool = False) -> None:
        """Loads plugins and cases, but not yet the device. Raises `InputError` at a bad selection."""
        self.selection = selection
        self.registry = load_registry(selection.plugins)
        self.catalog = load_catalog(selection, self.registry)
        self.engine = Engine(self.registry, target, yielding=yielding)
        self._probes: Catalog | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def notices(self) -> tuple[Notice, ...]:
        """Plugins that did not load, and bad cases."""
        probed = self._probes.notices if self._probes else ()
        return (*self.registry.notices, *self.catalog.notices, *probed)

    def cases(self) -> tuple[Case, ...]:
        """The selected cases. Those of the probe are made for the device, so this may start it."""
        if self.catalog.probe_ops and self._probes is None:
            probes = select_probes(self.catalog.probe_ops, self.selection.pattern, self.engine.adapter())
            if not (probes.cases or probes.notices or self.catalog.cases):
                nothing = Notice("input", f"-k: no case of the probe matches {self.selection.pattern!r}.")
                probes = Catalog(notices=(nothing,))
            self._probes = probes
        return (*self.catalog.cases, *(self._probes.cases if self._probes else ()))

    def run(self, cases: Sequence[Case], options: RunOptions) -> Iterator[Event]:
        """As `Engine.run`, and each failure gets the command that reproduces it."""
        by_id = {case.id: case for case in cases}
        for event in self.engine.run(cases, options):
            if isinstance(event, Finished) and event.result.status in ("fail", "error"):
                event = Finished(self._explain(by_id[event.result.id], event.result, options))
            yield event

    def _explain(self, case: Case, result: Result, options: RunOptions) -> Result:
        if case.op not in self.registry.ops:  # A save broke its plugin while the case ran.
            return result
        defaults = {tunable.name: tunable.default for tunable in self.registry.ops[case.op].tunables}
        given = {**defaults, **case.tunables}
        changed = {name: value for name, value in result.tunables.items() if value != given[name]}
        command = command_line(
            self.selection, self.engine.target, options, case=case, variant=result.variant, tunables=changed
        )
        result = dataclasses.replace(result, reproduce=command)
        if result.status == "fail" and case.is_probe and case.file is None:
            return with_shrunk(self.engine, case, result, options, self.selection)
        return result

    def reload(self) -> None:
        """Read the plugins and the case files again. The worker keeps its device."""
        registry = load_registry(self.selection.plugins)
        self.catalog = load_catalog(self.selection, registry)
        self.registry = self.engine.registry = registry
        self._probes = None

    def retarget(self, target: Target) -> None:
        """Change the adapter or the profile."""
        self.engine.close()
        self.engine = Engine(self.registry, target, yielding=self.engine.yielding)
        self._probes = None

    def close(self) -> None:
        self.engine.close()
