"""`kconsole adapters`."""

from __future__ import annotations

import click

from kconsole._cli import options as shared


@click.command()
@shared.json_flag
def command(as_json: bool) -> None:
    """List wgpu's adapters, the default first, and then Dawn's."""
    from kconsole._base.files import to_json
    from kconsole._cli.listing import print_rows
    from kconsole._report.result_file import describe_adapter
    from kconsole._run.engine import list_adapters

    adapters = list_adapters()
    if as_json:
        click.echo(to_json([describe_adapter(adapter) for adapter in adapters]), nl=False)
    else:
        print_rows([(a.label, a.driver, " ".join(sorted(a.device.features))) for a in adapters])
