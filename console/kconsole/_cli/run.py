"""`kconsole`: the console, or a headless run."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from kconsole._base.errors import Notice
from kconsole._cli import options as shared
from kconsole._cli.main import COMMANDS

if TYPE_CHECKING:
    from kconsole._app.work.context import LaunchOptions
    from kconsole._features.session import Session
    from kconsole._model.options import RunOptions
    from kconsole._run.outcome import Outcome

_EPILOG = "\b\nCommands, each with its own --help:\n" + "\n".join(
    f"  {name:10}{summary}" for name, (_, summary) in COMMANDS.items()
)


@click.command(epilog=_EPILOG)
@click.option("--headless", is_flag=True, help="Print lines instead of opening the console.")
@shared.selection_options
@shared.planning_options
@click.option("--check-only", is_flag=True, help="Check without timing.")
@shared.measuring_options
@click.option("--json", "json_path", type=shared.OutputFile(), help="Write the results as JSON.")
@click.option("--junit", "junit_path", type=shared.OutputFile(), help="Write the results as JUnit XML.")
@click.option(
    "--save-failures",
    type=click.Path(file_okay=False, writable=True, path_type=Path),
    metavar="FOLDER",
    help="Write each shrunk failure of the probe as a case file.",
)
@click.option("--watch", is_flag=True, help="Rerun the cases that a saved file affects.")
@click.version_option(package_name="kconsole")
def command(**flags: Any) -> int:
    """Run WebGPU kernels, prove them right against NumPy, and show their speed.

    Runs the case files at each PATH, else the bundled cases. Opens the console on a terminal.
    """
    if flags["headless"] or not sys.stdout.isatty():
        return _headless(flags)
    from kconsole._app.main import run_console

    return run_console(launch_of(flags))


def launch_of(flags: shared.Flags) -> LaunchOptions:
    """What the console is to open with."""
    from kconsole._app.work.context import LaunchOptions

    return LaunchOptions(
        selection=shared.selection_of(flags),
        target=shared.target_of(flags),
        configure=lambda session, cases: shared.run_options(flags, session, cases),
        timeout=flags["timeout"],
        watch=flags["watch"],
        json_path=flags["json_path"],
        junit_path=flags["junit_path"],
    )


def _headless(flags: shared.Flags) -> int:
    from kconsole._report.headless import Report

    with shared.open_session(flags) as session:
        if flags["watch"]:
            from kconsole._report.watch import run_watching

            return run_watching(
                session,
                lambda: shared.run_options(flags, session, session.cases()),
                lambda outcome, options: write_reports(flags, session, options, outcome),
            )
        cases = session.cases()
        options = shared.run_options(flags, session, cases)
        notices = list(session.notices)
        if flags["tuning"] and options.tuning and not options.tuning.exists():
            notices.append(
                Notice("warning", f"--tuning: {options.tuning} does not exist, so nothing is tuned.")
            )
        outcome = Report(cases, notices).follow(session.run(cases, options) if cases else ())
        write_reports(flags, session, options, outcome)
    return outcome.status


def write_reports(flags: shared.Flags, session: Session, options: RunOptions, outcome: Outcome) -> None:
    """The files of `--json` and `--junit`."""
    from kconsole._report.junit import write_junit
    from kconsole._report.result_file import write_results

    if flags["json_path"]:
        write_results(
            flags["json_path"],
            outcome.adapter,
            session.engine.target,
            options,
            outcome.results,
            outcome.notices,
            outcome.interrupted,
        )
    if flags["junit_path"]:
        write_junit(flags["junit_path"], outcome.adapter, outcome.results, outcome.notices)
