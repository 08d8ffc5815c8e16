"""`kconsole tune`."""

from __future__ import annotations

from typing import Any

import click

from kconsole._cli import options as shared


@click.command()
@click.option("--headless", is_flag=True, hidden=True)
@shared.selection_options
@shared.planning_options
@shared.placement_options
@shared.measuring_options
@click.option(
    "--budget", type=shared.Seconds(), metavar="SECONDS", help="For the whole run. Default: 20 for each case."
)
@click.option("--json", "json_path", type=shared.OutputFile(), help="Write each case's winner as JSON.")
@click.option(
    "--junit", "junit_path", type=shared.OutputFile(), help="Write each case's winner as JUnit XML."
)
def command(**flags: Any) -> int:
    """Find the fastest right variant and tunables of each case, and save them for later runs.

    --set and --variant narrow the search. With --tuning none, nothing is saved.
    """
    from kconsole._cli.reports import ready_session, write_reports
    from kconsole._features.tune.search import tune_on_each
    from kconsole._report.tune import follow
    from kconsole._run.outcome import joined

    with ready_session(flags) as session:
        cases = session.cases()
        options = shared.run_options(flags, session, cases)
        events = tune_on_each(session, cases, options, flags["budget"]) if cases else iter(())
        outcomes = follow(session, events, options.tuning)
        write_reports(flags, session, options, outcomes)
    return joined(outcomes.values()).status
