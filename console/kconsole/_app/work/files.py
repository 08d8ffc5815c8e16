"""What the console reads and writes: results, baselines, overrides and command lines."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from kconsole._app.state import edits
from kconsole._app.state.board import Board
from kconsole._app.state.rows import Row
from kconsole._app.work.context import Context, Launch
from kconsole._app.work.threads import in_thread
from kconsole._compare.comparison import differences
from kconsole._compare.runs import read_run, run_of
from kconsole._model.notices import InputError, Notice
from kconsole._report.commands import command_line
from kconsole._report.junit import write_junit
from kconsole._report.result_file import write_results
from kconsole._settings.project import FILE_NAME, load_project, save_overrides


def write_report(board: Board, path: Path, *, junit: bool) -> int:
    """Returns how many results it wrote."""
    results, notices = board.results(), list(board.notices)
    if junit:
        write_junit(path, board.adapter, results, notices)
    else:
        write_results(
            path, board.adapter, board.target, board.options, results, notices, board.progress.stopped
        )
    return len(results)


async def save_results(context: Context, path: Path) -> None:
    count = await in_thread(lambda: write_report(context.board, path, junit=path.suffix.lower() == ".xml"))
    context.front.say(f"Saved {count:,} result{'s' * (count != 1)} to {path}.")


async def load_baseline(context: Context, path: Path | None) -> None:
    """None drops the baseline."""
    board = context.board
    baseline = await in_thread(lambda: read_run(path)) if path else None
    board.baseline, board.comparison = baseline, None
    context.front.changed()
    if baseline:
        shared = len({entry.id for entry in baseline.results} & board.rows.keys())
        context.front.say(f"The baseline is {path}. It has {shared:,} of these {len(board.rows):,} cases.")
    if baseline and board.adapter:
        ours = run_of(board.adapter, (), cache=board.given.cache, profile=board.target.profile)
        board.note(*(Notice("warning", warning) for warning in differences(baseline, ours)))


async def save_edits(context: Context) -> None:
    """Move the console's overrides to `kconsole.toml`. Those that `--set` would then hide stay here too."""
    board = context.board
    saved = board.edits
    if not (saved.ops or saved.cases):
        raise InputError("There are no overrides to save.", "Press t to change a tunable.")
    path = await in_thread(lambda: save_overrides(Path.cwd(), saved))
    project = await in_thread(lambda: load_project(Path.cwd(), context.session.registry))
    layers = tuple(project if layer.source == FILE_NAME else layer for layer in board.given.overrides)
    board.given = replace(board.given, overrides=layers)
    hidden = [name for layer in layers for name in layer.everywhere]
    board.change_edits(edits.only(saved, hidden) if board.edits is saved else board.edits)
    context.front.changed()
    context.front.say(f"Saved the overrides to {path}.")


def command_for(launch: Launch, board: Board, row: Row) -> str:
    """The headless command that runs `row` as the console would."""
    planned = board.planned(row)
    variant = planned.chosen[0] if planned and planned.tuned and len(planned.chosen) == 1 else None
    tunables = {n: s.value for n, s in board.settings(row).items() if s.source not in ("default", "case")}
    return command_line(
        launch.selection, board.target, board.options, case=row.case, variant=variant, tunables=tunables
    )
