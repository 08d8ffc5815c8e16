"""Measures how long it takes to read and validate a large collection of case files, and the bundled ones."""

import json
import tempfile
import time
from pathlib import Path

import click

from kconsole._load.cases.catalog import load_catalog
from kconsole._load.plugins.registry import load_registry
from kconsole._model.options import Selection

CASES_A_FILE = 100


def case(index: int) -> dict[str, object]:
    """Every other one pins 32 values on each port. The rest have a metric expression."""
    pinned = {"data": {"kind": "values", "values": [i / 7 for i in range(32)]}}
    tensor = {"dtype": "float32", "shape": [4, 8]}
    if index % 2:
        return {"name": f"c{index}", "inputs": {"x": tensor | pinned}, "outputs": {"y": tensor | pinned}}
    return {
        "name": f"c{index}",
        "inputs": {"x": tensor | {"dist": "normal", "seed": index}},
        "outputs": {"y": tensor},
        "bench": {"metrics": [{"type": "bandwidth", "value": f"{index} * 4 * numel(shapes.x)"}]},
    }


@click.command(help=__doc__)
@click.option("--cases", default=20_000)
def main(cases: int) -> None:
    registry = load_registry()
    with tempfile.TemporaryDirectory() as folder:
        for first in range(0, cases, CASES_A_FILE):
            document = {"op": "Tanh", "cases": [case(first + i) for i in range(CASES_A_FILE)]}
            Path(folder, f"{first}.test.json").write_text(json.dumps(document, indent=2))
        for label, selection in (
            ("bundled, smoke", Selection()),
            ("bundled, all", Selection(presets=("all",))),
            ("generated", Selection(paths=(Path(folder),))),
        ):
            started = time.process_time()
            catalog = load_catalog(selection, registry)
            seconds = time.process_time() - started
            click.echo(f"{label:15}{len(catalog.cases):7,} cases in {seconds:.2f} s of CPU time")
            for notice in catalog.notices:
                click.echo(notice, err=True)


if __name__ == "__main__":
    main()
