"""Measure what a cluster costs for each case, and from that how many devices one scheduler can keep busy.

    pip install '.[cluster]'
    python benchmarks/cluster.py

It starts a scheduler and a worker on the loopback address, so a network's delay is left out. The scheduler
and kconsole's front end each use one core at the most, and the busier of them sets the limit.
"""

from __future__ import annotations

import contextlib
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import click
import numpy as np
import psutil
from distributed import Client

from kconsole._features.session import Session
from kconsole._model.options import RunOptions, Selection, Target
from kconsole._report.following import follow_run

OPS = ("Tanh", "Add", "Gather")


@contextlib.contextmanager
def cluster() -> Iterator[tuple[str, psutil.Process]]:
    """Its address, and its scheduler."""
    with contextlib.ExitStack() as stack:
        file = Path(stack.enter_context(tempfile.TemporaryDirectory()), "scheduler.json")
        options = (
            "--host",
            "127.0.0.1",
            "--no-dashboard",
            "--dashboard-address",
            "127.0.0.1:0",
            "--scheduler-file",
            file,
        )
        processes = []
        for words in (("scheduler", "--port", "0"), ("worker", "--nthreads", "1", "--no-nanny")):
            processes.append(
                psutil.Popen([sys.executable, "-m", "dask", *words, *options], stderr=subprocess.DEVNULL)
            )
            stack.callback(processes[-1].kill)
        with Client(scheduler_file=file) as client:
            client.wait_for_workers(1, timeout=60)
            address = client.scheduler.address
        yield address, processes[0]


def costs(selection: Selection, target: Target, processes: Sequence[psutil.Process] = ()) -> list[float]:
    """The milliseconds of a case: on the wall clock, and of each process's CPU beyond what it takes idle.

    An earlier run of the same cases has warmed the worker.
    """

    def clocks() -> np.ndarray:
        return np.array([time.perf_counter(), *(sum(process.cpu_times()[:2]) for process in processes)])

    with Session(selection, target) as session, tempfile.TemporaryFile("w") as log:
        cases = session.cases()
        for _ in range(2):
            before = clocks()
            with contextlib.redirect_stdout(log):
                [outcome] = follow_run(session, cases, (), session.run_on_each(cases, RunOptions())).values()
            if outcome.status:
                raise click.ClickException(outcome.summary())
        busy = (after := clocks()) - before
        time.sleep(3)
        idle = clocks() - after
    return [spent * 1e3 / len(cases) for spent in (busy[0], *(busy - idle * busy[0] / idle[0])[1:])]


@click.command(help=__doc__)
@click.option("--op", "ops", multiple=True, default=OPS, help="Whose probe to run. Repeatable.")
@click.option("--adapter", help="As for kconsole.")
def main(ops: tuple[str, ...], adapter: str | None) -> None:
    probe = Selection(presets=("probe",), ops=ops)
    [alone] = costs(probe, Target(adapter=adapter))
    with cluster() as (address, scheduler):
        target = Target(adapter=adapter, cluster=address)
        wall, *cpu = costs(probe, target, (scheduler, psutil.Process()))
    click.echo(
        f"A case of the probe, compiled before: {alone:.1f} ms here, and {wall:.1f} ms through the cluster"
    )
    click.echo(f"CPU time for each case: the scheduler {cpu[0]:.1f} ms, the front end {cpu[1]:.1f} ms")
    for work, milliseconds in (("such cases", alone), ("cases of 0.1 s", 100), ("cases of 1 s", 1000)):
        limits = (f"{milliseconds / spent:,.0f}" for spent in cpu)
        click.echo("With {}, the scheduler can keep {} jobs busy, and the front end {}".format(work, *limits))


if __name__ == "__main__":
    main()
