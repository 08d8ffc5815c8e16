"""`kconsole`: the console, or a headless run."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from kconsole._base.errors import InputError, Notice
from kconsole._cli import options as shared
from kconsole._cli.main import COMMANDS
from kconsole._model.options import LANES, RunOptions

if TYPE_CHECKING:
    from kconsole._app.work.context import LaunchOptions
    from kconsole._features.session import Session
    from kconsole._model.case import Case
    from kconsole._run.outcome import Outcome

_FOLDER = click.Path(file_okay=False, writable=True, path_type=Path)
_EPILOG = "\b\nCommands, each with its own --help:\n" + "\n".join(
    f"  {name:10}{summary}" for name, (_, summary) in COMMANDS.items()
)


@click.command(epilog=_EPILOG)
@click.option("--headless", is_flag=True, help="Print lines instead of opening the console.")
@shared.selection_options
@shared.planning_options
@click.option("--check-only", is_flag=True, help="Check without timing.")
@click.option("--sanitize", is_flag=True, help="Also look for races and stray accesses, in the simulator.")
@click.option(
    "--lanes",
    multiple=True,
    type=click.Choice([str(count) for count in LANES]),
    help="Sanitise at this subgroup size. Repeatable. Default: at each.",
)
@shared.measuring_options
@click.option("--json", "json_path", type=shared.OutputFile(), help="Write the results as JSON.")
@click.option("--junit", "junit_path", type=shared.OutputFile(), help="Write the results as JUnit XML.")
@click.option(
    "--html",
    "html_path",
    type=shared.OutputFile(),
    help="Write a page, with each sweep's curves or a model's profile.",
)
@click.option(
    "--dump",
    type=_FOLDER,
    metavar="FOLDER",
    help="Write the inputs, expected values, outputs and scratch as .npy files.",
)
@click.option(
    "--save-failures",
    type=_FOLDER,
    metavar="FOLDER",
    help="Write each shrunk failure of the probe as a case file.",
)
@click.option("--watch", is_flag=True, help="Rerun the cases that a saved file affects.")
@click.version_option(package_name="kconsole")
def command(**flags: Any) -> int:
    """Run WebGPU kernels, prove them right against NumPy, and show their speed.

    PATH is a plain shader (NAME.wgsl) or its kernel file, a case file, a folder of case files, or an ONNX
    model. Without cases, a model or --shape, the bundled cases run. Opens the console on a terminal.
    """
    if flags["headless"] or not sys.stdout.isatty():
        return _headless({**flags, "own_variants": flags["watch"]})
    from kconsole._app.main import run_console

    return run_console(launch_of(flags))


def launch_of(flags: shared.Flags) -> LaunchOptions:
    """What the console is to open with."""
    from kconsole._app.work.context import LaunchOptions

    return LaunchOptions(
        selection=shared.selection_of(flags),
        target=shared.target_of(flags),
        configure=lambda session, cases: shared.run_options({**flags, "own_variants": True}, session, cases),
        timeout=flags["timeout"],
        watch=flags["watch"],
        json_path=flags["json_path"],
        junit_path=flags["junit_path"],
        html_path=flags["html_path"],
    )


def _headless(flags: shared.Flags) -> int:
    from kconsole._report.headless import Report
    from kconsole._run.outcome import Outcome

    with contextlib.ExitStack() as stack:
        try:
            session = stack.enter_context(shared.open_session(flags))
            cases = session.cases()
        except KeyboardInterrupt:  # The files of an earlier run must not pass for this one's.
            _write_files(flags, RunOptions(cache=flags["cache"]), Outcome(interrupted=True), ())
            raise
        if flags["watch"]:
            from kconsole._report.watch import run_watching

            return run_watching(
                session,
                lambda: shared.run_options(flags, session, session.cases()),
                lambda outcome, options: write_reports(flags, session, options, outcome),
            )
        options = shared.run_options(flags, session, cases)
        notices = list(session.notices)
        if flags["tuning"] and options.tuning and not options.tuning.exists():
            notices.append(
                Notice("warning", f"--tuning: {options.tuning} does not exist, so nothing is tuned.")
            )
        outcome = Report(cases, notices).follow(session.run_whole(cases, options))
        write_reports(flags, session, options, outcome)
    return outcome.status


def write_reports(flags: shared.Flags, session: Session, options: RunOptions, outcome: Outcome) -> None:
    _write_files(flags, options, outcome, session.catalog.cases)


def _write_files(flags: shared.Flags, options: RunOptions, outcome: Outcome, cases: Sequence[Case]) -> None:
    """Each file that was asked for. Raises `InputError` once all have been tried."""
    from kconsole._report.junit import write_junit
    from kconsole._report.result_file import write_results
    from kconsole._report.sweep.page import write_page

    adapter, results, notices = outcome.adapter, outcome.results, outcome.notices
    target = shared.target_of(flags)
    writers: dict[str, Callable[[Path], None]] = {
        "json_path": lambda p: write_results(
            p, adapter, target, options, results, notices, outcome.interrupted
        ),
        "junit_path": lambda p: write_junit(p, adapter, results, notices),
        "html_path": lambda p: write_page(p, outcome, cases),
    }
    faults = []
    for flag, write in writers.items():
        try:
            if path := flags.get(flag):
                write(path)
        except InputError as error:
            faults.append(str(error))
    if faults:
        raise InputError("\n".join(faults))
