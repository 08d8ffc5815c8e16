"""`kconsole adapters`."""

from __future__ import annotations

import contextlib
from typing import TYPE_CHECKING

import click

from kconsole._cli import options as shared

if TYPE_CHECKING:
    from kconsole._model.adapter import Adapter


@click.command()
@click.option(
    "--cluster",
    metavar="[ADDRESS]",
    is_flag=False,
    flag_value="",
    help="List those of each machine of a Dask cluster. Default: Dask's scheduler-address.",
)
@shared.json_flag
def command(cluster: str | None, as_json: bool) -> None:
    """List wgpu's adapters, the default first, and then Dawn's."""
    from kconsole._base.files import to_json
    from kconsole._cli.listing import print_rows
    from kconsole._report.result_file import describe_adapter
    from kconsole._run.adapters import list_adapters

    machines = [({}, list_adapters())] if cluster is None else _on_cluster(cluster)
    found = [(machine, adapter) for machine, adapters in machines for adapter in adapters]
    if as_json:
        click.echo(to_json([machine | describe_adapter(adapter) for machine, adapter in found]), nl=False)
    else:
        print_rows([(*m.values(), a.text, a.driver, " ".join(sorted(a.device.features))) for m, a in found])


def _on_cluster(address: str) -> list[tuple[dict[str, str], list[Adapter]]]:
    from kconsole._cli.listing import conclude
    from kconsole._run.adapters import list_adapters
    from kconsole._run.cluster import connect

    with contextlib.closing(connect(address)) as connection:
        found = connection.ask_each(list_adapters)
    conclude(connection.notices)
    return [({"machine": each.name, "address": each.address}, adapters) for each, adapters in found.items()]
