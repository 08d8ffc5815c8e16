"""Measures how often `kconsole compare` raises a false alarm, and how often it catches a slower kernel.

    python benchmarks/gate.py collect FOLDER --runs 20 [--factor 1.1] [-- OPTIONS OF KCONSOLE]
    python benchmarks/gate.py evaluate FOLDER...

`collect` reruns the smoke preset, each time in a new process. The suite includes the op of gate_plugin/,
whose kernel really does more work in every other run. `evaluate` compares each folder's runs in pairs.
"""

from __future__ import annotations

import itertools
import json
import statistics
import subprocess
import sys
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import click

from kconsole._features.compare.comparison import Comparison, compare
from kconsole._features.compare.runs import RecordedRun, read_run

PLUGIN = Path(__file__).resolve().parent / "gate_plugin"
OP = "gate.Slowable"
KINDS = ("unchanged", "slowed")


def run_kconsole(output: Path, arguments: Sequence[str]) -> None:
    """Runs in the folder of `output`, so that its kconsole.toml applies."""
    command = [sys.executable, "-m", "kconsole", "--headless", "--tuning", "none", "--json", output.name]
    command += ["--plugin", str(PLUGIN / "slowable.py"), *arguments]
    done = subprocess.run(command, cwd=output.parent, capture_output=True, text=True, check=False)
    if not output.exists():
        raise click.ClickException(f"kconsole exited {done.returncode}:\n{done.stderr}")
    click.echo(f"{output}: exit status {done.returncode}")


def calibrate(
    folder: Path, cases: Sequence[dict[str, object]], factor: float, options: Sequence[str]
) -> list[int]:
    """The WASTE that makes each case `factor` times slower, from a line through some trials."""
    wastes = [round(1000 * (factor - 1) * step) for step in (0, 0, 0.8, 1.1, 1.4, 1.7, 2)]
    trials = [
        {**case, "name": f"{case['name']}-{index}", "tunables": {"WASTE": waste}}
        for case in cases
        for index, waste in enumerate(wastes)
    ]
    (folder / "trials.json").write_text(json.dumps({"op": OP, "cases": trials}))
    run_kconsole(folder / "calibration.json", ["trials.json", *options, "--op", OP])
    times = {entry.id: entry.time or 0.0 for entry in read_run(folder / "calibration.json").results}
    found = []
    for case in cases:
        own = [times[f"{OP}/trials/{case['name']}-{index}"] for index in range(len(wastes))]
        slope, intercept = statistics.linear_regression(wastes[2:], own[2:])
        found.append(round((statistics.mean(own[:2]) * factor - intercept) / slope))
    return found


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.argument("options", nargs=-1)
@click.option("--runs", default=20, show_default=True, help="Runs of each kind.")
@click.option("--factor", default=1.1, show_default=True, help="The slowdown to aim for.")
@click.option("--waste", type=int, nargs=3, help="WASTE for each slowed case, instead of a calibration.")
@click.option("--jobs", default=1, show_default=True, help="Runs at a time. More than one adds noise.")
def collect(
    folder: Path, options: tuple[str, ...], runs: int, factor: float, waste: Sequence[int] | None, jobs: int
) -> None:
    """Write result files of unchanged and of slowed runs, in turns."""
    if any(folder.glob("*/*.json")):
        raise click.ClickException(f"{folder} already holds runs.")
    for kind in KINDS:
        (folder / kind).mkdir(parents=True, exist_ok=True)
    cases = json.loads((PLUGIN / "bench.json").read_text())["cases"]
    waste = waste or calibrate(folder, cases, factor, options)
    click.echo(f"WASTE: {' '.join(map(str, waste))}")
    tables = [f'[cases."{OP}/bench/{c["name"]}"]\nWASTE = {w}\n' for c, w in zip(cases, waste, strict=True)]
    (folder / "unchanged" / "kconsole.toml").write_text("format = 1\n")
    (folder / "slowed" / "kconsole.toml").write_text("".join(["format = 1\n", *tables]))
    outputs = [folder / kind / f"{index:03}.json" for index in range(runs) for kind in KINDS]
    with ThreadPoolExecutor(jobs) as pool:
        list(pool.map(run_kconsole, outputs, itertools.repeat(options)))


@main.command()
@click.argument(
    "folders", nargs=-1, required=True, type=click.Path(exists=True, file_okay=False, path_type=Path)
)
def evaluate(folders: tuple[Path, ...]) -> None:
    """Print the gate's error rates over every pair of runs within each folder."""
    quiet: list[Comparison] = []
    slower: list[Comparison] = []
    for folder in folders:
        unchanged, slowed = (whole_runs(folder / kind) for kind in KINDS)
        if len(unchanged) < 2 or not slowed:
            raise click.ClickException(f"{folder} needs two unchanged runs and a slowed one.")
        first = unchanged[0]
        click.echo(f"{folder}: {first.machine.label}, driver {first.machine.driver}")
        click.echo(
            f"  {len(unchanged)} unchanged and {len(slowed)} slowed runs of {len(first.results)} cases"
        )
        for id in (entry.id for entry in first.results if entry.op == OP):
            (old_us, old_share), (new_us, new_share) = medians(unchanged, id), medians(slowed, id)
            click.echo(
                f"  true slowdown of {id}: {new_us / old_us - 1:.1%} ({old_us:.2f} to {new_us:.2f} us),"
                f" {old_share / new_share - 1:.1%} against the copy"
            )
        # Two slowed runs are an unchanged suite too.
        quiet += [compare(a, b) for runs in (unchanged, slowed) for a, b in itertools.permutations(runs, 2)]
        slower += [compare(a, b) for a, b in itertools.product(unchanged, slowed)]

    rate("unchanged suite, alarms", [bool(c.having("slower")) for c in quiet])
    verdicts = Counter(row.verdict for c in quiet for row in c.rows)
    shares = (f"{count / verdicts.total():.2%} {verdict}" for verdict, count in verdicts.most_common())
    click.echo(f"unchanged suite, verdicts on cases: {', '.join(shares)}")
    caught = [{row.id for row in c.having("slower") if row.id.startswith(OP)} for c in slower]
    rate("slowed kernel, caught", [bool(ids) for ids in caught])
    for id in (row.id for row in slower[0].rows if row.id.startswith(OP)):
        rate(f"  by {id} alone", [id in ids for ids in caught])


def whole_runs(folder: Path) -> list[RecordedRun]:
    return [run for run in map(read_run, sorted(folder.glob("*.json"))) if not run.interrupted]


def medians(runs: Sequence[RecordedRun], id: str) -> tuple[float, float]:
    """Of a case's time, and of its share of copy."""
    entries = [entry for run in runs for entry in run.results if entry.id == id]
    times, shares = (
        [e.time for e in entries if e.time],
        [e.copy_us / e.time for e in entries if e.copy_us and e.time],
    )
    return statistics.median(times), statistics.median(shares)


def rate(title: str, outcomes: Sequence[bool]) -> None:
    click.echo(f"{title}: {sum(outcomes)} of {len(outcomes)} comparisons ({statistics.mean(outcomes):.2%})")


if __name__ == "__main__":
    main()
