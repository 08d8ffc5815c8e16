"""`kconsole compare`."""

from __future__ import annotations

import math
from pathlib import Path

import click

from kconsole._base.errors import InputError, Notice
from kconsole._cli import options as shared


def _fraction(context: click.Context, parameter: click.Parameter, text: str) -> float:
    try:
        percent = float(text.strip().removesuffix("%"))
    except ValueError:
        percent = math.nan
    if not 0 <= percent < math.inf:
        raise click.BadParameter(f"{text!r} is not a percentage of 0 or more.")
    return percent / 100


@click.command()
@click.argument("old_path", metavar="OLD.json", type=click.Path(path_type=Path))
@click.argument("new_paths", metavar="NEW.json...", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option(
    "--threshold",
    default="5",
    metavar="PERCENT",
    callback=_fraction,
    help="The slowdown to allow. Default: 5.",
)
@click.option("--markdown", "markdown_path", type=shared.OutputFile(), help="Write a pull request's comment.")
@click.option("--html", "html_path", type=shared.OutputFile(), help="Write one page with plots.")
def command(
    old_path: Path,
    new_paths: tuple[Path, ...],
    threshold: float,
    markdown_path: Path | None,
    html_path: Path | None,
) -> int:
    """Compare each new result file with the old one.

    Exits 1 when a case newly fails, and 4 when one is clearly slower by more than the threshold.
    """
    from kconsole._base.files import write_atomic
    from kconsole._features.compare.comparison import compare
    from kconsole._features.compare.runs import read_run
    from kconsole._report.compare import terminal
    from kconsole._report.compare.markdown import markdown
    from kconsole._report.compare.page import page
    from kconsole._report.compare.tables import describe
    from kconsole._report.printing import console, print_notice
    from kconsole._run.outcome import FAILED, SLOWER

    old, *news = map(read_run, (old_path, *new_paths))
    for output in filter(None, (markdown_path, html_path)):
        if output.exists() and any(map(output.samefile, (old_path, *new_paths))):
            raise InputError(f"{output}: the report would replace a result file. Give it another name.")
    comparisons = [compare(old, new, threshold, runs=len(news)) for new in news]
    report = describe(comparisons)
    if markdown_path:
        write_atomic(markdown_path, markdown(report))
    if html_path:
        write_atomic(html_path, page(comparisons))
    out = console()
    for line in terminal.lines(report):
        out.print(line)
    for warning in report.warnings:
        print_notice(Notice("warning", warning))

    for comparison in comparisons:
        if not comparison.overlaps:
            raise InputError(
                f"no case ran in both {old.label} and {comparison.new.label}: nothing was compared."
            )
    if any(comparison.having("newly failing") for comparison in comparisons):
        return FAILED
    return SLOWER if any(comparison.having("slower") for comparison in comparisons) else 0
