"""The sanitizer's CPU time and memory on a row norm at several sizes, beside wgsl_reflect's `detectRaces`.

Each figure is of the first run in a new process, so it includes parsing the shader's body, drawing the
inputs, the reference, every check of the sanitizer, and comparing the result.
"""

import multiprocessing
import statistics
import subprocess
import time
import tracemalloc
from dataclasses import replace
from pathlib import Path

import click

from kconsole._features.session import Session
from kconsole._features.trace import plan_to_trace
from kconsole._load.given import from_arguments
from kconsole._load.plugins.registry import load_registry
from kconsole._model.options import LANES, RunOptions, Selection, Target
from kconsole._model.results import blank_result
from kconsole._wgsl import parse
from kconsole._worker.check.checker import Checker
from kconsole._worker.device.simulated import SimulatedBackend
from kconsole._worker.sanitizer.verdict import sanitize

SHADER = Path(__file__).with_name("row_norm.wgsl")
SHAPES = [(64, 1024), (640, 1024), (64, 10240)]


def planned(shape):
    given = from_arguments({"x": shape, "scale": shape[1:]}, None, None, None, None)
    selection = Selection(paths=(SHADER,), given=given)
    with Session(selection, Target(adapter="simulator")) as session:
        [case] = session.cases()
        return case, plan_to_trace(session.engine.plan(case, RunOptions()))[1]


def sanitized(case, plan, traced):
    """The CPU seconds, or if `traced` the most bytes that were allocated at once."""
    checker = Checker(load_registry().op(case.op), case)
    parse(plan.steps[0].wgsl)  # A worker has planned the case by now.
    if traced:
        tracemalloc.start()
    started = time.process_time()
    result, _ = sanitize(
        SimulatedBackend(None), checker, plan, replace(blank_result(case), status="pass"), LANES
    )
    seconds = time.process_time() - started
    assert (result.status, result.warnings) == ("pass", ()), result
    return tracemalloc.get_traced_memory()[1] if traced else seconds


@click.command()
@click.option("--peer", type=click.Path(exists=True), help="A folder after `npm install wgsl_reflect@1.6`.")
@click.option("--repeats", default=5)
def main(peer, repeats):
    print("| Shape | CPU time | Peak memory |\n|---|---|---|")
    medians = []
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        for shape in SHAPES:
            case, plan = planned(shape)
            medians.append(
                statistics.median(pool.apply(sanitized, (case, plan, False)) for _ in range(repeats))
            )
            peak = pool.apply(sanitized, (case, plan, True))
            print(f"| {list(shape)} | {medians[-1]:.3f} s | {peak / 2**20:.1f} MiB |", flush=True)
    if peer:
        script = Path(__file__).with_name("wgsl_reflect.mjs")
        command = ["node", script, Path(peer).absolute(), SHADER, *map(str, SHAPES[0])]
        seconds = statistics.median(float(subprocess.check_output(command)) for _ in range(repeats))
        print(
            f"\nwgsl_reflect on {list(SHAPES[0])}: {seconds:.2f} s, {seconds / medians[0]:.0f} times as long"
        )


if __name__ == "__main__":
    main()
