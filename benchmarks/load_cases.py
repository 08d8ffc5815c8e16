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


def misspelt_references(count: int) -> dict[str, object]:
    def misspelt(index: int) -> dict[str, object]:
        data = {"kind": "values", "values": {"$ref": f"#/fixtureArrays/aray_{index}"}}
        return {"name": f"c{index}", "inputs": {"x": {"dtype": "float32", "shape": [1], "data": data}}}

    arrays = {f"array_{index}": [index] for index in range(count)}
    return {"op": "Tanh", "fixtureArrays": arrays, "cases": list(map(misspelt, range(count)))}


def many_variables(count: int) -> dict[str, object]:
    """One case, with a hundred metrics that look for a variable in vain."""
    metrics = [{"type": "gflops", "value": f"args.absent_{index} | default(1)"} for index in range(100)]
    variables = {f"variable_{index}": index for index in range(count)}
    return {"op": "Tanh", "cases": [case(0) | {"vars": variables, "bench": {"metrics": metrics}}]}


@click.command(help=__doc__)
@click.option("--cases", default=20_000)
def main(cases: int) -> None:
    registry = load_registry()
    with tempfile.TemporaryDirectory() as folder:
        for first in range(0, cases, CASES_A_FILE):
            document = {"op": "Tanh", "cases": [case(first + i) for i in range(CASES_A_FILE)]}
            Path(folder, f"{first}.test.json").write_text(json.dumps(document, indent=2))
        references, variables = Path(folder, "references.json"), Path(folder, "variables.json")
        references.write_text(json.dumps(misspelt_references(1000)))
        variables.write_text(json.dumps(many_variables(40_000)))
        for label, selection in (
            ("bundled, smoke", Selection()),
            ("bundled, all", Selection(presets=("all",))),
            ("generated", Selection(paths=(Path(folder),))),
            ("1,000 bad $refs", Selection(paths=(references,))),
            ("40,000 vars", Selection(paths=(variables,))),
        ):
            started = time.process_time()
            catalog = load_catalog(selection, registry)
            seconds = time.process_time() - started
            click.echo(f"{label:16}{len(catalog.cases):7,} cases in {seconds:.2f} s of CPU time")
            for notice in catalog.notices[:1]:
                click.echo(notice, err=True)


if __name__ == "__main__":
    main()
