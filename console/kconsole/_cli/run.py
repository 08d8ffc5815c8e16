"""`kconsole`: the console, or a headless run."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from kconsole._base.errors import Notice
from kconsole._cli import options as shared
from kconsole._cli.main import COMMANDS
from kconsole._model.options import LANES

if TYPE_CHECKING:
    from kconsole._app.work.context import LaunchOptions

_FOLDER = click.Path(file_okay=False, writable=True, path_type=Path)
_EPILOG = "\b\nCommands, each with its own --help:\n" + "\n".join(
    f"  {name:10}{summary}" for name, (_, summary) in COMMANDS.items()
)


@click.command(epilog=_EPILOG)
@click.option("--headless", is_flag=True, help="Print lines instead of opening the console.")
@shared.selection_options
@shared.planning_options
@shared.placement_options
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
        placement=shared.placement_of(flags),
        configure=lambda session, cases: shared.run_options({**flags, "own_variants": True}, session, cases),
        timeout=flags["timeout"],
        watch=flags["watch"],
        reports=shared.reports_of(flags),
    )


def _headless(flags: shared.Flags) -> int:
    from kconsole._cli.reports import ready_session, write_reports
    from kconsole._report.following import follow_run
    from kconsole._run.outcome import joined

    with ready_session(flags) as session:
        if flags["watch"]:
            from kconsole._report.watch import run_watching

            return run_watching(
                session,
                lambda: shared.run_options(flags, session, session.cases()),
                lambda outcomes, options: write_reports(flags, session, options, outcomes),
            )
        cases, notices = session.cases(), list(session.notices)
        options = shared.run_options(flags, session, cases)
        if flags["tuning"] and options.tuning and not options.tuning.exists():
            notices.append(
                Notice("warning", f"--tuning: {options.tuning} does not exist, so nothing is tuned.")
            )
        outcomes = follow_run(session, cases, notices, session.run_whole(cases, options))
        write_reports(flags, session, options, outcomes)
    return joined(outcomes.values()).status
