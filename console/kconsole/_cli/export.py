"""`kconsole export`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from kconsole._cli import options as shared


@click.command()
@click.argument("name", metavar="CASE")
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@shared.paths_argument
@shared.op_option
@shared.plugin_option
@shared.case_options
@shared.planning_options
@shared.timeout_option
def command(name: str, folder: Path, **flags: Any) -> int:
    """Write a case's WGSL, plan and tensors into FOLDER, with a page that runs it in any browser.

    CASE is an id, or any part of one that picks a single case. The kernel is the one that a run with the same
    options would choose, saved tunings included, or else that of the kernel file in PATH. Plain shaders are
    copied byte for byte, and launch.js is a function that launches them.
    """
    from kconsole._base.text import printable
    from kconsole._cli.listing import conclude
    from kconsole._features.export.folder import ExportCase
    from kconsole._load.cases.catalog import find_case

    if flags["variant"] == "all":
        raise click.BadParameter("an export holds one variant.", param_hint="--variant")
    with shared.open_session(flags, everything=True) as session:
        status = conclude(session.notices)
        case = find_case(name, session.cases())
        kernels = list(session.manifest.ops[case.op].kernels)
        if len(kernels) > 1 and not flags["variant"]:
            raise click.BadParameter(f"an export holds one of {', '.join(kernels)}.", param_hint="--variant")
        options = shared.run_options(
            {**flags, "variant": flags["variant"] or next(iter(kernels), None)}, session, [case]
        )
        planned = session.engine.plan(case, options)
        session.engine.ask(ExportCase(case, session.engine.adapter(), planned, options, folder))
    click.echo(printable(f"Exported {case.id} ({planned.chosen[0]}). Open {folder / 'index.html'}"))
    return status
