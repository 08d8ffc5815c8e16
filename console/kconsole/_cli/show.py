"""`kconsole show`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from kconsole._cli import options as shared

if TYPE_CHECKING:
    from rich.console import Console

    from kconsole._model.plan import Plan


def _print_plan(out: Console, variant: str, plan: Plan) -> None:
    from rich.syntax import Syntax

    from kconsole._base.text import printable
    from kconsole._cli.listing import print_rows
    from kconsole._report.figures import extents, launch_details, pass_name

    out.print(f"\nBuffers of {variant}", style="bold")
    roles = [b.role + (f", output {b.output}" if b.output else "") for b in plan.buffers]
    print_rows(
        [
            ("", b.name, role, b.tensor.dtype + ", packed" * b.tensor.packed, str(list(b.tensor.shape)))
            for b, role in zip(plan.buffers, roles, strict=True)
        ]
    )
    for number, step in enumerate(plan.steps, 1):
        launch = f"{extents(step.grid)} workgroups of {extents(step.workgroup_size)}"
        title = f"\nPass {number} of {variant}, {pass_name(step)}: {launch}"
        out.print(printable(title), style="bold")
        out.print(printable(" ".join([step.template, *launch_details(step)])))
        twin = next(n for n, other in enumerate(plan.steps, 1) if other.wgsl == step.wgsl)
        wgsl = printable(step.wgsl) if twin == number else f"// The shader of pass {twin}."
        out.print(Syntax("", "wgsl", theme="ansi_dark").highlight(wgsl) if out.is_terminal else wgsl)


@click.command()
@click.argument("name", metavar="CASE")
@shared.paths_argument
@shared.op_option
@shared.plugin_option
@shared.case_options
@shared.planning_options
@shared.timeout_option
def command(name: str, **flags: Any) -> int:
    """Show the variants of a case with their reasons, the plan, and the rendered WGSL.

    CASE is an id, or any part of one that picks a single case.
    """
    from kconsole._base.text import printable
    from kconsole._cli.listing import conclude, print_rows
    from kconsole._load.cases.catalog import find_case
    from kconsole._report.figures import signature
    from kconsole._report.printing import console

    with shared.open_session(flags, everything=True) as session:
        status = conclude(session.notices)
        case = find_case(name, session.cases())
        planned = session.engine.plan(case, shared.run_options(flags, session, [case]))
        adapter = session.engine.adapter()
    out = console()
    out.print(printable(f"{case.id}  {signature(case)}  on {adapter.label}"), style="bold")
    out.print("\nTunables", style="bold")
    print_rows([("", key, str(setting.value), setting.source) for key, setting in planned.tunables.items()])
    out.print("\nVariants", style="bold")
    runs = [c.variant for c in planned.choices if c.variant in planned.chosen and c.verdict != "wrong"]
    print_rows([("*" * (c.variant in runs), c.variant, c.verdict, c.reason) for c in planned.choices])
    if planned.skip:
        out.print(printable(f"\nSkipped: {planned.skip}"))
    for choice in planned.choices:
        if choice.plan and choice.variant in planned.chosen:
            _print_plan(out, choice.variant, choice.plan)
    return status or int(any(choice.verdict == "error" for choice in planned.choices))
