"""Measures the CPU time that parsing and reflection add to a run, on the shaders that a preset renders."""

import json
import statistics
import subprocess
import sys
import time

import click

from kconsole._features.probe.generate import probe_cases
from kconsole._load.cases.catalog import load_catalog
from kconsole._load.plugins.registry import load_registry
from kconsole._model.adapter import Adapter
from kconsole._model.options import RunOptions, Selection
from kconsole._plan.planning import plan_case
from kconsole._plan.selector import Selector
from kconsole._wgsl import parse
from kconsole._worker.device.profile import BASELINE_LIMITS, KERNEL_FEATURES, granted

START_UP = """
import time, numpy, kconsole
started = time.process_time()
from kconsole._wgsl import parse
parse("@compute @workgroup_size(1) fn main() {}").entry_point("main", {})
print(time.process_time() - started)
"""
REFLECT = """
import json, sys, time
from kconsole._wgsl import parse
distinct, order = json.load(sys.stdin)
parse("const tables_are_built = true;")
started = time.process_time()
for position in order:
    module = parse(distinct[position])
    for name in module.entry_points:
        module.entry_point(name, {o.name: 1 for o in module.overrides.values() if o.required})
print(time.process_time() - started)
"""


def seconds(script: str, data: object = None) -> float:
    """What the script prints, in a new process where nothing is cached."""
    return float(subprocess.check_output([sys.executable, "-c", script], input=json.dumps(data), text=True))


def rendered(preset: str) -> list[str]:
    """The shader of each step of each variant of each case, repeats included."""
    registry = load_registry()
    device = granted("", KERNEL_FEATURES, BASELINE_LIMITS, None)
    adapter = Adapter(name="", backend="", type="Unknown", driver="", device=device)
    catalog = load_catalog(Selection(presets=(preset,)), registry)
    selector = Selector(adapter, registry.op)
    cases = [
        *catalog.cases,
        *(case for op in catalog.probe_ops for case in probe_cases(registry.op(op), selector)),
    ]
    planned = (plan_case(selector, registry.op(case.op), case, RunOptions()) for case in cases)
    return [step.wgsl for p in planned for choice in p.choices if choice.plan for step in choice.plan.steps]


@click.command(help=__doc__)
@click.argument("presets", nargs=-1)
def main(presets: tuple[str, ...]) -> None:
    start_up = statistics.median(seconds(START_UP) for _ in range(11))
    click.echo(f"imports and tables: {start_up:.3f} s, once in a process")
    for preset in presets or ("smoke",):
        shaders = rendered(preset)
        positions = {shader: position for position, shader in enumerate(dict.fromkeys(shaders))}
        spent = seconds(REFLECT, [list(positions), [positions[shader] for shader in shaders]])
        click.echo(
            f"{preset}: {spent:.2f} s to reflect {len(shaders):,} shaders, {len(positions):,} distinct"
        )
        sample = list(positions)[:: len(positions) // 20 + 1]
        started = time.process_time()
        for shader in sample:
            _ = parse(shader).declarations
        each = (time.process_time() - started) / len(sample)
        click.echo(f"{preset}: {each * 1000:.0f} ms for a shader's whole tree, which no run needs")


if __name__ == "__main__":
    main()
