"""`kconsole list`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import click

from kconsole._cli import options as shared

if TYPE_CHECKING:
    from kconsole._model.case import Case, CaseTensor


def _ports(ports: Mapping[str, CaseTensor]) -> dict[str, Any]:
    return {name: {"dtype": port.tensor.dtype, "shape": port.tensor.shape} for name, port in ports.items()}


def _describe(case: Case) -> dict[str, Any]:
    return {
        **{key: getattr(case, key) for key in ("id", "op", "name", "preset", "primary", "skip")},
        "file": str(case.file) if case.file else None,
        "inputs": _ports(case.inputs),
        "outputs": _ports(case.outputs),
    }


@click.command()
@shared.selection_options
@shared.timeout_option
@shared.json_flag
def command(**flags: Any) -> int:
    """List the cases that a run with the same options would take."""
    from kconsole._base.files import to_json
    from kconsole._cli.listing import conclude, print_rows
    from kconsole._report.figures import signature

    with shared.open_session(flags, runs=False) as session:
        cases = session.cases()
    if flags["as_json"]:
        click.echo(to_json([_describe(case) for case in cases]), nl=False)
    else:
        print_rows([(case.id, case.preset, signature(case)) for case in cases])
    return conclude(session.notices)
