"""`kconsole ops`."""

from __future__ import annotations

from typing import Any

import click

from kconsole._api.op import Port, Tunable
from kconsole._cli import options as shared
from kconsole._model.manifest import OpInfo


def _port(port: Port, op: OpInfo) -> dict[str, Any]:
    model = port
    while model.like:
        model = next(other for other in op.inputs if other.name == model.like)
    keys = ("like", "optional", "host", "packed", "shares")
    return {"name": port.name, "dtypes": list(model.dtypes), **{key: getattr(port, key) for key in keys}}


def _tunable(tunable: Tunable) -> dict[str, Any]:
    legal = tunable.legal
    span = (
        {"min": legal[0], "max": legal[-1], "step": legal.step} if isinstance(legal, range) else list(legal)
    )
    return {"name": tunable.name, "default": tunable.default, "legal": span, "doc": tunable.doc}


def _describe(op: OpInfo) -> dict[str, Any]:
    return {
        "name": op.name,
        "inputs": [_port(port, op) for port in op.inputs],
        "outputs": [_port(port, op) for port in op.outputs],
        "attrs": op.attrs,
        "variants": [{"name": name, "summary": summary} for name, summary in op.variants.items()],
        "tunables": [_tunable(tunable) for tunable in op.tunables],
    }


def _row(op: OpInfo) -> tuple[str, ...]:
    inputs, outputs = (
        ",".join(p.name + "?" * p.optional for p in ports) for ports in (op.inputs, op.outputs)
    )
    return op.name, f"{inputs} -> {outputs}", " ".join(op.variants)


@click.command()
@shared.op_option
@shared.plugin_option
@shared.timeout_option
@shared.json_flag
def command(**flags: Any) -> int:
    """List the ops with their ports and variants. JSON adds dtypes, attributes and tunables."""
    from kconsole._base.files import to_json
    from kconsole._cli.listing import conclude, print_rows
    from kconsole._run.engine import Engine
    from kconsole._worker.requests import Describe

    with Engine(flags["plugins"], timeout=flags["timeout"]) as engine:
        manifest = engine.ask(Describe(flags["ops"] or None))
    ops = [manifest.ops[manifest.full_name(name)] for name in flags["ops"] or sorted(manifest.ops)]
    if flags["as_json"]:
        click.echo(to_json([_describe(op) for op in ops]), nl=False)
    else:
        print_rows([_row(op) for op in ops])
    return conclude(manifest.notices)
