"""Time the probe at several numbers of jobs, as a user runs it.

    python benchmarks/jobs.py --jobs 1 --jobs 8 --op Softmax --op Gather

Each time is that of the whole command: its start, making the cases, and checking them. A driver keeps
compiled shaders on disk, so each run gets an empty cache. The exit status is 1 unless all runs give the same
verdicts in the same order.
"""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

OPS = (
    "ai.onnx.BatchNormalization",
    "ai.onnx.ConvInteger",
    "ai.onnx.Flatten",
    "ai.onnx.Identity",
    "ai.onnx.MaxPool",
    "ai.onnx.RMSNormalization",
    "ai.onnx.Round",
    "ai.onnx.Split",
    "ai.onnx.Xor",
    "com.microsoft.GemmaRotaryEmbedding",
    "com.microsoft.RotaryEmbedding",
)
"""Every twentieth line of `kconsole ops`, from the fifteenth."""


def probe(ops: Sequence[str], flags: Sequence[str]) -> tuple[float, dict[str, Any]]:
    """Its seconds, and its result file."""
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "results.json")
        words = [word for op in ops for word in ("--op", op)]
        command = [sys.executable, "-m", "kconsole", "--preset", "probe", *words, *flags, "--json", file]
        caches = dict.fromkeys(("__GL_SHADER_DISK_CACHE_PATH", "MESA_SHADER_CACHE_DIR"), folder)
        start = time.perf_counter()
        if subprocess.run(command, stdout=subprocess.DEVNULL, env=os.environ | caches).returncode > 1:
            raise click.ClickException("The probe did not run.")
        return time.perf_counter() - start, json.loads(file.read_text())


@click.command(help=__doc__)
@click.option(
    "--jobs", "counts", multiple=True, type=click.IntRange(1), default=(1, 2, 4, 8), help="Repeatable."
)
@click.option("--op", "ops", multiple=True, default=OPS, help="Repeatable.")
@click.option("--adapter", help="As for kconsole.")
def main(counts: Sequence[int], ops: Sequence[str], adapter: str | None) -> None:
    first = None
    for jobs in counts:
        seconds, run = probe(ops, ["--jobs", str(jobs), *(["--adapter", adapter] if adapter else [])])
        verdicts = [(result["id"], result["variant"], result["status"]) for result in run["results"]]
        if first is None:
            first, cases = (seconds, verdicts), len({id for id, _, _ in verdicts})
            passes = sum(status == "pass" for _, _, status in verdicts)
            click.echo(f"{run['device']['name']}, {run['device']['driver']}, {os.cpu_count()} cores")
            click.echo(f"{cases:,} cases of {len(ops)} ops; {passes:,} of {len(verdicts):,} results pass")
        click.echo(f"{jobs:3} jobs  {seconds:7.1f} s  {first[0] / seconds:5.2f} times as fast")
        if verdicts != first[1]:
            sys.exit("The verdicts, or their order, differ from those of the first run.")


if __name__ == "__main__":
    main()
