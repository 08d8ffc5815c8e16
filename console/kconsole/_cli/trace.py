"""`kconsole trace`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from kconsole._cli import options as shared
from kconsole._model.options import LANES


@click.command()
@click.argument("name", metavar="CASE")
@shared.paths_argument
@click.option("--element", metavar="'y[3,5]'", help="Of an output or of scratch. Default: the worst.")
@click.option("--invocation", type=int, metavar="N", help="Follow this one of the writer's workgroup.")
@click.option(
    "--iterations", type=click.IntRange(0), default=2, metavar="N", help="Shown of each loop. Default: 2."
)
@click.option(
    "--drawn", is_flag=True, help="Use the op's own inputs, as the second check of a weak case does."
)
@click.option(
    "--costs", is_flag=True, help="Model each line's memory traffic, bank conflicts and idle lanes."
)
@click.option(
    "--lanes",
    "size",
    type=click.Choice([*map(str, LANES)]),
    default="32",
    help="The subgroup size. Default: 32.",
)
@shared.op_option
@shared.plugin_option
@shared.case_options
@shared.planning_options
@shared.timeout_option
def command(
    name: str,
    element: str | None,
    invocation: int | None,
    iterations: int,
    drawn: bool,
    costs: bool,
    size: str,
    **flags: Any,
) -> int:
    """Show each line that the invocation which writes an element runs, with its values, in the simulator.

    CASE is an id, or any part of one that picks a single case. It can be left out before a file with one
    case. The kernel is your own, if you give one, or else the one that a run with the same options would
    choose.
    """
    from rich.text import Text

    from kconsole._base.text import printable
    from kconsole._cli.listing import conclude
    from kconsole._features.trace import ModelCosts, TraceElement, parse_element, plan_to_trace
    from kconsole._load.cases.catalog import find_case
    from kconsole._report.figures import signature
    from kconsole._report.printing import console
    from kconsole._report.trace import cost_lines, trace_lines

    if flags["variant"] == "all":
        raise click.BadParameter("a trace is of one variant.", param_hint="--variant")
    if Path(name).suffix in (".wgsl", ".toml", ".json"):
        name, flags["paths"] = "", (Path(name), *flags["paths"])
    wanted, lines = None if element is None else parse_element(element), list[Text]()
    with shared.open_session(flags, everything=True) as session:
        session.require_kernels()
        status = conclude(session.notices)
        case = find_case(name, session.cases())
        options = shared.run_options({**flags, "own_variants": True}, session, [case])
        variant, plan = plan_to_trace(session.engine.plan(case, options))
        if wanted or invocation is not None or not costs:
            request = TraceElement(
                case, plan, wanted, "drawn" if drawn else "case", int(size), iterations, invocation
            )
            lines += trace_lines(session.engine.ask(request))
        if costs:
            lines += cost_lines(session.engine.ask(ModelCosts(case, plan, int(size))))
    out = console()
    out.print(printable(f"{case.id}  {signature(case)}  {variant}"), style="bold")
    for line in lines:
        out.print(line)
    return status
