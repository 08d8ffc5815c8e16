"""`kconsole new`: a plugin project."""

from __future__ import annotations

from pathlib import Path

import click


@click.command()
@click.argument("folder", type=click.Path(path_type=Path))
def command(folder: Path) -> int:
    """Write an installable plugin project into FOLDER, which must be new or empty.

    It has one op, named after the folder, with a reference, two kernels, a tunable, cases and a test.
    """
    from kconsole._features.scaffold.project import write_project
    from kconsole._run.commands import path_word, shell_line

    op, files = write_project(folder)
    where = shell_line([path_word(folder)])
    click.echo(f"Wrote the op {op} to {folder}:")
    for file in files:
        click.echo(f"  {file}")
    click.echo("\nRun both of its kernels, and again at each save:")
    click.echo(f"  kconsole --plugin {where} --op {op} --variant all --watch")
    return 0
