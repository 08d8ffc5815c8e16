"""What the console reads and writes: results, baselines, overrides and command lines."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from kconsole._app.state import edits
from kconsole._app.state.rows import Row
from kconsole._app.state.store import Store
from kconsole._app.work.context import Context, LaunchOptions
from kconsole._app.work.threads import in_thread
from kconsole._base.errors import InputError, Notice
from kconsole._features.compare.comparison import differences
from kconsole._features.compare.runs import read_run, run_of
from kconsole._load.project import FILE_NAME, load_project, save_overrides
from kconsole._model.options import LANES
from kconsole._report.files import FinishedRun, write_files
from kconsole._run.commands import command_line
from kconsole._run.outcome import Outcome


def finished_run(store: Store) -> FinishedRun:
    outcomes = {
        device: Outcome(
            store.devices.get(device), store.results(device), list(store.notices), store.queue.stopped
        )
        for device in store.devices or [store.device]
    }
    return FinishedRun(outcomes, [row.case for row in store.rows.values()], store.target, store.options)


async def save_results(context: Context, path: Path) -> None:
    run = finished_run(context.store)
    await in_thread(lambda: write_files([(path, path.suffix.lower())], run))
    count = sum(len(outcome.results) for outcome in run.outcomes.values())
    context.frontend.say(f"Saved {count:,} result{'s' * (count != 1)} to {path}.")


async def load_baseline(context: Context, path: Path | None) -> None:
    """None drops the baseline."""
    store = context.store
    baseline = await in_thread(lambda: read_run(path)) if path else None
    store.baseline, store.comparison = baseline, None
    context.frontend.changed()
    if baseline:
        shared = len({entry.id for entry in baseline.results} & store.rows.keys())
        context.frontend.say(f"The baseline is {path}. It has {shared:,} of these {len(store.rows):,} cases.")
    if baseline and store.adapter:
        ours = run_of(store.adapter, (), cache=store.given.cache, profile=store.target.profile)
        store.note(*(Notice("warning", warning) for warning in differences(baseline, ours)))


async def save_edits(context: Context) -> None:
    """Move the console's overrides to `kconsole.toml`. Those that `--set` would then hide stay here too."""
    store = context.store
    saved = store.edits
    if not (saved.ops or saved.cases):
        raise InputError("There are no overrides to save.", "Press t to change a tunable.")
    path = await in_thread(lambda: save_overrides(Path.cwd(), saved))
    project = await in_thread(lambda: load_project(Path.cwd(), context.session.manifest))
    layers = tuple(project if layer.source == FILE_NAME else layer for layer in store.given.overrides)
    store.given = replace(store.given, overrides=layers)
    hidden = [name for layer in layers for name in layer.everywhere]
    store.saved_edits = edits.only(saved, hidden)
    store.change_edits(store.saved_edits if store.edits is saved else store.edits)
    context.frontend.changed()
    context.frontend.say(f"Saved the overrides to {path}.")


def command_for(launch: LaunchOptions, store: Store, row: Row) -> str:
    """The headless command that runs `row` as the console would."""
    planned = store.planned(row)
    shown = store.shown(row)
    unforced = shown == row.choice and not (planned and shown in planned.tuned)
    every = store.given.variant == "all" or row.case.is_probe
    variant = None if unforced or (every and not store.following(row).picked) else shown
    tunables = {n: s.value for n, s in store.settings(row).items() if s.source not in ("default", "case")}
    selection, options = launch.selection, store.options
    if shown in row.unclean:
        options = replace(options, lanes=options.lanes or LANES)
    if row.given:
        selection = replace(selection, paths=selection.kernels, given=row.given)
    target = store.targets.get(row.device, store.target)
    return command_line(selection, target, options, case=row.case, variant=variant, tunables=tunables)
