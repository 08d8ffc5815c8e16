"""`kconsole cases`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from kconsole._cli import options as shared


@click.command()
@click.argument("model", metavar="MODEL.onnx", type=click.Path(path_type=Path))
@click.argument("folder", type=click.Path(file_okay=False, writable=True, path_type=Path))
@shared.model_options
@click.option(
    "--input", multiple=True, metavar="NAME=FILE.npy", help="One of the model's inputs. Repeatable."
)
@click.option("--data", is_flag=True, help="Also write the captured inputs and onnxruntime's outputs.")
@shared.plugin_option
@shared.timeout_option
def command(model: Path, folder: Path, data: bool, **flags: Any) -> int:
    """Write a case for each distinct call of a model into FOLDER, which then runs without the model."""
    from rich.text import Text

    from kconsole._base.text import printable
    from kconsole._cli.listing import conclude
    from kconsole._features.model.capture import CaptureModel, write_cases
    from kconsole._load.given import from_flags, model_options
    from kconsole._report.model import accounting, counted, findings
    from kconsole._report.printing import console, status_line, table_lines
    from kconsole._run.engine import Engine
    from kconsole._worker.requests import Describe

    options = model_options(model, from_flags(flags), shared.dims_of(flags), flags["fuse"], flags["float16"])
    with Engine(flags["plugins"], timeout=flags["timeout"]) as engine, status_line() as progress:
        summary, count = write_cases(engine, CaptureModel(options, folder, data), progress)
        notices = engine.ask(Describe(())).notices
    out = console()
    for table in findings([summary], most_nodes=1):
        out.print(Text("\n").join((*table_lines(table), Text())))
    out.print(accounting(summary))
    out.print(printable(f"Wrote {counted(count, 'case')} for {counted(summary.served, 'node')} to {folder}."))
    return conclude(notices)
