"""Time kconsole's kernels beside the copy, PyTorch and ONNX Runtime's WebGPU provider, on one NVIDIA GPU.

    pip install torch onnx onnxruntime-webgpu==1.27.0
    python benchmarks/peers.py --json peers.json --svg peers.svg --markdown peers.md
    python benchmarks/peers.py --op Softmax --preset stress
    python benchmarks/peers.py --dawn --op MatMul
    python benchmarks/peers.py --load peers.json --svg peers.svg

Every side gets the same inputs, already on the device, and rotates through as many sets of buffers.
peers_torch.py and peers_onnxruntime.py say how each is timed. The exit status is 1 where a case fails or
misses its target, or ONNX Runtime is faster.
"""

from __future__ import annotations

import dataclasses
import json
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import click
import peers_report
from peers_record import Measured, Record, Run, Unavailable, Work, load, save

from kconsole import Op
from kconsole._base.errors import KconsoleError
from kconsole._features.session import Session
from kconsole._load.cases.catalog import matches
from kconsole._load.cases.data import make_inputs
from kconsole._load.cases.parse import parse_case
from kconsole._load.plugins.registry import load_registry
from kconsole._model.adapter import DAWN
from kconsole._model.case import Case
from kconsole._model.options import RunOptions, Sampling, Selection, Target
from kconsole._model.results import Result
from kconsole._run.engine import Engine

TIMED = RunOptions(sampling=Sampling(seconds=0.1), timeout=300)
CHECKED = RunOptions(sampling=None, timeout=300)
FILE = click.Path(dir_okay=False, path_type=Path)


def choose(session: Session, patterns: Sequence[str], only_primary: bool) -> list[Case]:
    cases = [case for case in session.cases() if not case.skip and (case.primary or not only_primary)]
    if not session.selection.paths:
        cases = [case for case in cases if case.file and case.file.stem == "bench"]
    return [case for case in cases if not patterns or any(matches(k, case.id, case.name) for k in patterns)]


def prepared(session: Session, cases: Sequence[Case], jobs: int) -> Iterator[tuple[Case, Engine, Work]]:
    """Makes the inputs and references of `jobs` cases side by side, but never while one is timed."""
    ops = load_registry().ops
    with ExitStack() as stack, ThreadPoolExecutor(2 * jobs) as pool:
        engines = [
            session.engine,
            *(stack.enter_context(Engine((), session.engine.target)) for _ in range(jobs - 1)),
        ]
        for start in range(0, len(cases), jobs):
            batch = list(zip(cases[start : start + jobs], engines, strict=False))
            checks = [pool.submit(engine.results, [case], CHECKED) for case, engine in batch if jobs > 1]
            works = list(pool.map(lambda pair: work_of(pair[0], ops[pair[0].op]), batch))
            for check in checks:
                check.result()
            yield from ((case, engine, work) for (case, engine), work in zip(batch, works, strict=True))


def work_of(case: Case, op: Op) -> Work:
    return Work(op, case, make_inputs(case, op))


def one_element(session: Session) -> tuple[Work, float]:
    """The least work that a dispatch can do, and the microseconds that kconsole finds for it."""
    tensor = {"dtype": "float32", "shape": [1]}
    raw = {"name": "one-element", "inputs": {"x": tensor}, "outputs": {"y": tensor}}
    neg = load_registry().op("Neg")
    case = parse_case(raw, neg, stem="peers")
    (result,) = session.engine.results([case], TIMED)
    if result.time_us is None:
        raise click.ClickException(f"Neg of one element did not run: {result.reason}")
    return work_of(case, neg), result.time_us


def attempt(measure: Callable[..., Measured], *arguments: Any) -> Measured:
    """A peer that cannot run a case costs only its own figure."""
    try:
        return measure(*arguments)
    except Unavailable as reason:
        return Measured(note=str(reason))
    except Exception as error:
        return Measured(note=f"failed: {type(error).__name__}: {' '.join(str(error).split())[:300]}")


def record_of(case: Case, work: Work, result: Result, dawn: bool) -> Record:
    assert case.file
    return Record(
        id=case.id,
        dawn=dawn,
        op=work.name,
        family=case.file.parent.parent.name,
        dtype=next(iter(work.operands or work.call.outputs.values())).dtype,
        inputs=[list(tensor.shape) for tensor in work.operands],
        output=list(work.output.shape),
        attrs={name: value for name, value in case.attrs.items() if not isinstance(value, float)},
        status=result.status,
        reason=result.reason,
        variant=result.variant,
        bytes=result.bytes,
        time_us=result.time_us,
        copy_us=result.copy.median_us if result.copy else None,
    )


def measure(session: Session, cases: Sequence[Case], jobs: int, check: bool, path: Path | None) -> Run:
    import peers_onnxruntime
    import peers_torch

    adapter = session.engine.adapter()
    if adapter.name != (cuda := peers_torch.open_device()):
        raise click.ClickException(f"kconsole runs on {adapter.label}, PyTorch on {cuda}.")
    stamp_us = peers_onnxruntime.stamp_cost(*one_element(session))
    run = Run(adapter.name, adapter.driver, peers_torch.VERSION, peers_onnxruntime.VERSION, stamp_us, [])
    for case, engine, work in prepared(session, cases, jobs):
        (result,) = engine.results([case], TIMED)
        record = record_of(case, work, result, adapter.backend.startswith(DAWN))
        if result.timing and result.bytes:
            work = dataclasses.replace(work, copies=result.timing.copies, check=check)
            record.torch = attempt(peers_torch.measure, work)
            record.torch_copy = attempt(peers_torch.measure_copy, result.bytes, work.copies)
            record.onnxruntime = attempt(peers_onnxruntime.measure, work, stamp_us)
        run.records.append(record)
        click.echo(peers_report.progress(record), err=True)
        if path:
            save(run, path)
    return run


@click.command(help=__doc__)
@click.argument("paths", nargs=-1, type=click.Path(exists=True, path_type=Path))
@click.option("--op", "ops", multiple=True, help="Only this op. Repeatable.")
@click.option(
    "--preset", "presets", multiple=True, help="The benchmarks of this preset, or `all`. Repeatable."
)
@click.option("-k", "patterns", multiple=True, help="Part of a case's name, or a glob. Repeatable.")
@click.option(
    "--jobs", default=4, type=click.IntRange(1, 64), help="Cases whose references are made at once."
)
@click.option("--dawn", is_flag=True, help="Only float16 cases, on Dawn, which reaches the tensor cores.")
@click.option("--check", is_flag=True, help="Also compare each peer's result with the op's reference.")
@click.option("--load", "saved", multiple=True, type=FILE, help="Report on saved runs, and measure nothing.")
@click.option("--json", "json_path", type=FILE, help="Save the run, after every case.")
@click.option("--svg", type=FILE, help="Draw the chart.")
@click.option("--markdown", type=FILE, help="Write the table.")
def main(**flags: Any) -> None:
    try:
        run = load(flags["saved"]) if flags["saved"] else _run(flags)
    except (KconsoleError, OSError, json.JSONDecodeError) as error:
        raise click.ClickException(str(error)) from error
    click.echo(peers_report.text(run))
    for flag, render in (("svg", peers_report.chart), ("markdown", peers_report.markdown)):
        if flags[flag]:
            flags[flag].write_text(render(run), encoding="utf-8")
    sys.exit(peers_report.falls_short(run))


def _run(flags: dict[str, Any]) -> Run:
    """Without a path, a preset or a pattern, the bundled benchmarks that are marked `primary`."""
    selection = Selection(paths=flags["paths"], presets=flags["presets"] or ("all",), ops=flags["ops"])
    with Session(selection, Target(adapter="dawn" if flags["dawn"] else None)) as session:
        for notice in session.notices:
            click.echo(notice, err=True)
        only_primary = not (flags["paths"] or flags["presets"] or flags["patterns"])
        cases = choose(session, flags["patterns"], only_primary)
        if flags["dawn"]:
            cases = [case for case in cases if any(p.tensor.dtype == "float16" for p in case.inputs.values())]
        if not cases:
            raise click.ClickException("No benchmark is selected.")
        return measure(session, cases, flags["jobs"], flags["check"], flags["json_path"])


if __name__ == "__main__":
    main()
