"""Which cases a saved file affects. In doubt a case is affected: a needless run costs only time."""

from __future__ import annotations

import functools
import os
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from kconsole._api.passes import Slow, Wrong
from kconsole._load.cases.calls import call_of
from kconsole._load.tunables import resolve, values_of
from kconsole._model.adapter import Adapter
from kconsole._model.case import Case
from kconsole._model.manifest import Manifest, PluginInfo
from kconsole._model.options import Overrides
from kconsole._plan.selector import Selector
from kconsole._worker.requests import Request
from kconsole._worker.service import Service
from kconsole.kit._templates import mentioned_files


def by_case_files(saved: Collection[Path], before: Sequence[Case], cases: Sequence[Case]) -> set[str]:
    """The ids of new and changed cases. A file that was saved with neither has all of its cases rerun."""
    old = {case.id: case for case in before}
    ids = {case.id for case in cases if case.id not in old}
    ids.update(case.id for case in cases if any(file in saved for file in case.data_files))
    for file in saved:
        own = [case for case in cases if case.file and case.file.absolute() == file]
        changed = [case for case in own if case.id not in old or repr(old[case.id].raw) != repr(case.raw)]
        ids.update(case.id for case in changed or own)
    return ids


def by_python(saved: Collection[Path], manifests: Sequence[Manifest]) -> set[str]:
    """The ops of the plugin whose module holds a file, else of all that share the file's package."""
    plugins = [plugin for manifest in manifests for plugin in manifest.plugins]
    ops: set[str] = set()
    for file in saved:
        owners = [p for p in plugins if _holds(p, file)] or [p for p in plugins if _shares(p, file)]
        ops.update(name for plugin in owners for name in plugin.op_names)
    return ops


def by_kernels(saved: Collection[Path], manifest: Manifest) -> set[str]:
    """The ops whose kernel files, or the shaders of those, were saved."""
    kernels = ((op.name, kernel) for op in manifest.ops.values() for kernel in op.kernels.values())
    return {op for op, kernel in kernels if any(file in saved for file in (kernel.path, *kernel.shaders))}


def by_project(before: Overrides, after: Overrides, cases: Sequence[Case]) -> set[str]:
    """The ids of the cases to which `kconsole.toml` now gives other tunables."""

    def given(layer: Overrides, case: Case) -> dict[str, object]:
        return {**layer.ops.get(case.op, {}), **layer.cases.get(case.id, {})}

    return {case.id for case in cases if given(before, case) != given(after, case)}


@dataclass(frozen=True)
class ByShaders(Request[set[str]]):
    saved: tuple[Path, ...]
    shaders: frozenset[Path]
    cases: tuple[Case, ...]
    adapter: Adapter
    layers: tuple[Overrides, ...]

    def serve(self, service: Service) -> set[str]:
        return by_shaders(self.saved, self.shaders, self.cases, service.selector(self.adapter), self.layers)


def by_shaders(
    saved: Collection[Path],
    shaders: Collection[Path],
    cases: Sequence[Case],
    selector: Selector,
    layers: Sequence[Overrides],
) -> set[str]:
    """The cases for which some variant has a pass that reaches a saved template.

    Rendering every variant of every case would take seconds, so this goes by names: a template reaches
    each of `shaders` that it mentions, and a pass each that one of its constants names.
    """

    @functools.cache
    def reaches(template: Path) -> bool:
        seen, queue = {template}, [template]
        while queue and not seen.intersection(saved):
            found = mentioned(queue.pop()) - seen
            seen |= found
            queue += found
        return bool(seen.intersection(saved))

    @functools.cache
    def mentioned(template: Path) -> set[Path]:
        try:
            text = template.read_text("utf-8", "replace")
        except OSError:
            return set()
        return {shader for shader in shaders if shader.name in text} | mentioned_files(text)

    @functools.cache
    def named(constant: str) -> bool:
        if Path(constant).is_absolute():
            return reaches(Path(os.path.normpath(constant)))
        name = constant.rpartition("/")[2]
        return any(reaches(s) for s in shaders if name in (s.name, s.name.partition(".")[0]))

    def affected(case: Case) -> bool:
        try:
            starts = list(_templates(selector, case, layers))
        except BaseException:
            return True  # The run will say what is wrong with the plugin.
        return any(reaches(start) if isinstance(start, Path) else named(start) for start in starts)

    return {case.id for case in cases if not case.skip and affected(case)}


def _templates(selector: Selector, case: Case, layers: Sequence[Overrides]) -> Iterator[Path | str]:
    """The template of each pass of each variant, and those of its constants that are text."""
    op = selector.find_op(case.op)
    call, tunables = call_of(case, op), values_of(resolve(op, case, layers))
    if any(tensor.size for tensor in call.outputs.values()):
        for variant in op.variants:
            answer = selector.answer(op, variant, call, tunables)
            for step in (
                () if isinstance(answer, Wrong) else answer.passes if isinstance(answer, Slow) else answer
            ):
                yield Path(os.path.normpath(Path(step.template).absolute()))
                yield from (str(value) for value in step.constants.values() if isinstance(value, str | Path))


def _holds(plugin: PluginInfo, file: Path) -> bool:
    if plugin.home is None:
        return False
    module = plugin.home.joinpath(*plugin.module.split(".")[1:])
    return file.is_relative_to(module) or file == module.with_suffix(".py")


def _shares(plugin: PluginInfo, file: Path) -> bool:
    inside = plugin.home is not None and file.is_relative_to(plugin.home)
    return inside or file.parent in plugin.search or str(file) == plugin.declared
