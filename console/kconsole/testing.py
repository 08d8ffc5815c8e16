"""This module turns a plugin's cases into pytest tests."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterable
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Literal

import pytest

from kconsole._base.errors import InputError, KconsoleError, Notice
from kconsole._base.text import suggest
from kconsole._features.session import Session
from kconsole._load.kernels.kernel_file import kernel_file_of
from kconsole._load.plugins.sources import canonical, find_sources
from kconsole._model.case import Case
from kconsole._model.options import RunOptions, Selection, Target, lanes_of
from kconsole._run.engine import Engine
from kconsole._run.outcome import Outcome
from kconsole._worker.requests import Describe

__all__ = ["case_tests"]


def case_tests(
    plugin: str | PathLike[str],
    *,
    preset: str | Iterable[str] = "all",
    adapter: str | None = None,
    profile: Literal["baseline"] | None = None,
    sanitize: bool = False,
    lanes: int | Iterable[int] = (),
) -> Callable[..., None]:
    """Return a test function that checks each case of a plugin, untimed, under every legal variant.

        test_case = case_tests(Path(__file__).parents[1])

    `plugin` is the path of a project or a file, or the name of an installed distribution. A plugin without
    cases of its own gets those of the ops that it adds variants to. A bad case is a test that fails.
    A kernel file, or its plain shader, can stand for the plugin, and is then the one variant that runs.
    `sanitize` and `lanes` are as in `kconsole.run`.
    """
    presets = (preset,) if isinstance(preset, str) else tuple(preset)
    session, items = None, list[Case | Notice]()
    options = RunOptions(variant="all", sampling=None)
    try:
        options = replace(options, lanes=lanes_of(sanitize, lanes))
        selection, faults = _select(plugin, presets)
        selection = replace(selection, small_probe=bool(options.lanes))
        items += faults
        if not faults:
            session = Session(selection, Target(adapter=adapter, profile=profile), runs=False)
            session.require_kernels()
            kernels = [name for op in session.manifest.ops.values() for name in op.kernels]
            options = replace(options, variant=kernels[0] if kernels else "all")
            items += session.cases()
            items += (notice for notice in session.notices if notice not in session.manifest.notices)
    except KconsoleError as error:
        items.append(error.notice)
    finally:
        if session:
            session.close()  # The probe has started the device, and these tests may be deselected.
    for notice in [item for item in items if isinstance(item, Notice) and item.kind in ("warning", "info")]:
        items.remove(notice)
        warnings.warn(str(notice), stacklevel=2)

    @pytest.mark.parametrize(
        "case", items, ids=[i.id if isinstance(i, Case) else f"bad-{i.kind}" for i in items]
    )
    def test_case(case: Case | Notice, request: pytest.FixtureRequest) -> None:
        if isinstance(case, Notice):
            pytest.fail(str(case), pytrace=False)
        assert session
        request.node.parent.addfinalizer(session.close)
        outcome = Outcome()
        for event in session.run([case], options):
            outcome.take(event)
        _conclude(outcome)

    return test_case


def _select(plugin: str | PathLike[str], presets: tuple[str, ...]) -> tuple[Selection, list[Notice]]:
    """The plugin's cases, and why it did not load if it did not."""
    if (kernel := Selection(paths=(Path(plugin).absolute(),), presets=presets)).kernels:
        if not (file := kernel_file_of(kernel.paths[0])).exists():
            raise InputError(
                f"{file} does not exist.", "`kconsole SHADER.wgsl --op OP` drafts a kernel file."
            )
        return kernel, []
    installed = find_sources(())
    paths: tuple[Path, ...] = ()
    sources = [
        s for s in installed if isinstance(plugin, str) and canonical(s.distribution) == canonical(plugin)
    ]
    if not sources:
        if isinstance(plugin, str) and not Path(plugin).exists():
            near = suggest(plugin, (source.distribution for source in installed))
            raise InputError(f"{plugin!r} is neither an installed plugin nor a path.{near}")
        paths = (Path(plugin).absolute(),)
        sources = [source for source in find_sources(paths) if source.search]
    with Engine(paths) as engine:
        manifest = engine.ask(Describe(None if any(source.ops for source in sources) else ()))
    own = [found for found in manifest.plugins if found.name in {source.name for source in sources}]
    roots = tuple(root for found in own for root in found.cases)
    ops = () if roots else tuple(sorted({name for found in own for name in found.op_names}))
    faults = [found.fault for found in own if found.fault]
    if not (roots or ops or faults):
        raise InputError(f"{plugin} registers no op, variant or case.")
    return Selection(paths=roots, presets=presets, ops=ops, plugins=paths), faults


def _conclude(outcome: Outcome) -> None:
    faults = [str(notice) for notice in outcome.notices if notice.kind not in ("warning", "info")]
    faults += (
        "\n".join(
            [
                f"{result.variant or result.id}: {result.reason}",
                *map(str, result.findings),
                f"reproduce: {result.reproduce}",
            ]
        )
        for result in outcome.results
        if result.status in ("fail", "error")
    )
    if faults:
        pytest.fail("\n\n".join(faults), pytrace=False)
    for warning in dict.fromkeys(text for result in outcome.results for text in result.warnings):
        warnings.warn(warning, stacklevel=1)
    skips = [result for result in outcome.results if result.status == "skip"]
    if skips or not outcome.results:  # Also beside a pass: another variant was then not simulated.
        pytest.skip("; ".join(result.reason or "" for result in skips))
