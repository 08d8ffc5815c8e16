"""Time the memory-bound families at seeded random shapes, as a share of the copy's speed.

    python benchmarks/random_shapes.py --seed 1 --cases shapes
    kconsole tune shapes --op Softmax

Tune the selectors on some seeds, and publish another. The exit status is 1 where a case does not pass, or a
GPU misses the target: a median of 0.90, nine in ten above 0.60, and none under 0.50.
"""

from __future__ import annotations

import json
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import click
import numpy as np

import kconsole as kc

TARGETS = {"median": (50, 0.90), "tenth": (10, 0.60), "worst": (0, 0.50)}
"""Each has its percentile, and the least share of the copy's speed."""

Call = tuple[dict[str, Any], dict[str, Any]]
"""The inputs, each a shape in the case's dtype or a whole tensor, and the attributes."""


def integers(dtype: str, *values: int) -> dict[str, Any]:
    return {"dtype": dtype, "shape": [len(values)], "data": {"kind": "values", "values": values}}


def along(shape: list[int], axis: int, extent: int) -> list[int]:
    return [*shape[:axis], extent, *shape[axis + 1 :]]


def image(shape: list[int]) -> list[int]:
    return [1] * (4 - len(shape)) + shape


CALLS: dict[str, Callable[[list[int], int], Call]] = {
    "Tanh": lambda s, axis: ({"x": s}, {}),
    "Add": lambda s, axis: ({"a": s, "b": along(s, axis, 1)}, {}),
    "CumSum": lambda s, axis: ({"x": s}, {"axis": axis}),
    "Softmax": lambda s, axis: ({"x": s}, {"axis": axis}),
    "ReduceSum": lambda s, axis: ({"x": s}, {"axes": [axis]}),
    "Transpose": lambda s, axis: ({"x": s}, {"perm": np.roll(range(len(s)), axis or 1).tolist()}),
    "SimplifiedLayerNormalization": lambda s, axis: ({"x": s, "scale": s[-1:]}, {}),
    "InstanceNormalization": lambda s, axis: ({"input": [1, *s], "scale": s[:1], "b": s[:1]}, {}),
    "BiasGelu": lambda s, axis: ({"A": s, "B": s[-1:]}, {}),
    "QuantizeLinear": lambda s, axis: ({"x": s, "y_scale": [s[axis]]}, {"axis": axis}),
    "Cast": lambda s, axis: ({"x": s}, {"to": 6}),
    "Concat": lambda s, axis: ({"a": s, "b": along(s, axis, s[axis] // 2)}, {"axis": axis}),
    "Pad": lambda s, axis: ({"data": s}, {"pads": along([0] * len(s), axis, 1) * 2}),
    "Slice": lambda s, axis: (
        {
            "data": s,
            "starts": integers("int32", 1),
            "ends": integers("int32", s[axis]),
            "axes": integers("int32", axis),
        },
        {},
    ),
    "Gather": lambda s, axis: ({"data": s, "indices": {"dtype": "int32", "shape": s[:1]}}, {}),
    "MaxPool": lambda s, axis: ({"x": image(s)}, {"kernel_shape": [2, 2], "strides": [2, 2]}),
    "Resize": lambda s, axis: ({"x": image(s)}, {"mode": "linear", "scales": [1, 1, 1.5, 1.5]}),
}


def draw_shape(rng: np.random.Generator, elements: float) -> list[int]:
    """Of rank 2 or 3. The extents share the size's logarithm at random, and none is below 3."""
    rank = rng.integers(2, 4)
    shares = rng.dirichlet(np.ones(rank))
    return [round(3 * (elements / 3**rank) ** share) for share in shares]


def draw_cases(op: str, seed: int, count: int, millions: float) -> Iterator[dict[str, Any]]:
    """An op's cases depend on nothing but these, so that adding an op changes no other's."""
    rng = np.random.default_rng([seed, *op.encode()])
    for number in range(count):
        shape = draw_shape(rng, rng.uniform(6 / 16, 1) * millions * 1e6)
        dtype, axis = ("float32", "float16")[number % 2], int(rng.integers(len(shape)))
        inputs, attrs = CALLS[op](shape, axis)
        yield {
            "name": f"{number}-f{dtype[-2:]}-{'x'.join(map(str, shape))}-axis{axis}",
            "attrs": attrs,
            "inputs": {
                p: t if isinstance(t, dict) else {"dtype": dtype, "shape": t} for p, t in inputs.items()
            },
        }


def summary(name: str, shares: Sequence[float]) -> str:
    figures = (f"{label} {np.percentile(shares, rank):.2f}" for label, (rank, _) in TARGETS.items())
    return f"{', '.join(figures)}: {name}, {len(shares)} cases"


def meets_targets(shares: Sequence[float]) -> bool:
    return all(np.percentile(shares, rank) >= least for rank, least in TARGETS.values())


@click.command(help=__doc__)
@click.option("--seed", default=0, type=click.IntRange(0))
@click.option("--op", "ops", multiple=True, type=click.Choice(list(CALLS)), help="Only this op. Repeatable.")
@click.option("--count", default=10, type=click.IntRange(1), help="Cases of each op.")
@click.option(
    "--millions",
    default=16.0,
    type=click.FloatRange(0.001),
    help="The most elements in a case. The fewest are three eighths of that.",
)
@click.option("--adapter", help="As for kconsole.")
@click.option("--cases", "kept", type=click.Path(path_type=Path), help="Keep the case files in this folder.")
def main(
    seed: int, ops: Sequence[str], count: int, millions: float, adapter: str | None, kept: Path | None
) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        (folder := kept or Path(scratch)).mkdir(parents=True, exist_ok=True)
        files = {op: folder / f"{op}-{seed}.json" for op in ops or CALLS}
        for op, file in files.items():
            file.write_text(json.dumps({"op": op, "cases": list(draw_cases(op, seed, count, millions))}))
        run = kc.run(*files.values(), adapter=adapter, tuning="none")
    timed = sorted((r for r in run.results if r.of_copy), key=lambda result: result.of_copy)
    click.echo(f"{run.adapter}, seed {seed}")
    for result in timed:
        click.echo(f"{result.of_copy:.2f}  {result.op} {result.name} ({result.variant})")
    for fault in (*run.errors, *(f"{r.id}: {r.status}: {r.reason}" for r in run.results if not r.of_copy)):
        click.echo(fault)
    if not run.ok or len(timed) < len(files) * count:
        sys.exit(1)
    for op in sorted({result.op for result in timed}):
        click.echo(summary(op, [result.of_copy for result in timed if result.op == op]))
    click.echo(summary("All", shares := [result.of_copy for result in timed]))
    if "(software)" in run.adapter:
        click.echo("A software adapter's speed says nothing about a GPU, so no target applies.")
    elif not meets_targets(shares):
        sys.exit("The target is missed.")


if __name__ == "__main__":
    main()
