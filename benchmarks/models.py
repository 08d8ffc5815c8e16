"""Set a model's summed kernel times beside those of ONNX Runtime's WebGPU provider on the same graph.

    pip install onnx onnxruntime-webgpu==1.27.0 huggingface_hub
    hf download Xenova/all-MiniLM-L6-v2 onnx/model.onnx --local-dir minilm
    python benchmarks/models.py minilm/onnx/model.onnx

It measures MiniLM, if given, as it is and after onnxruntime's fusions, then one decode step of a decoder of
Llama 3 8B's shapes. Only the nodes that both sides run on the GPU count. The exit status is 1 where a case
does not pass.
"""

from __future__ import annotations

import sys
import tempfile
from collections import Counter
from pathlib import Path

import click
import numpy as np
import peers_onnxruntime
from models_decoder import write_decoder

import kconsole as kc
from kconsole._features.session import Session
from kconsole._load.onnx.runtime import write_fused
from kconsole._model.options import Selection, Target
from peers import one_element

SAMPLES = 9


def compare(title: str, model: Path, inputs: kc.Arrays, stamp_us: float, folder: Path) -> bool:
    """Prints a row for each op, and says whether every case passed."""
    files = {name: folder / f"{name}.npy" for name in inputs}
    for name, file in files.items():
        np.save(file, inputs[name])
    run = kc.run(model, input=files, tuning="none", timeout=300)
    for fault in (*run.errors, *(f"{r.id}: {r.status}: {r.reason}" for r in run.results if not r.time_us)):
        click.echo(fault)

    theirs, dispatches = Counter(), Counter()
    for name, took in peers_onnxruntime.dispatch_times(model, inputs, SAMPLES, fallback=True)[0]:
        node = name.partition("&")[0]
        if peers_onnxruntime.LEFT_OUT["GroupQueryAttention"] not in name:
            theirs[node] += took
            dispatches[node] += 1

    rows: dict[str, np.ndarray] = {}
    for result in (result for result in run.results if result.time_us):
        for node in (node for node in result.nodes if node in theirs):
            figures = 1, result.time_us, theirs[node] - stamp_us * dispatches[node], theirs[node]
            for op in ("All", result.op.rpartition(".")[2]):
                rows[op] = rows.get(op, 0) + np.array(figures)
    counted = sum(result.count for result in run.results)
    click.echo(f"\n{title}, on {run.adapter}. kconsole has {len(run.results)} cases for {counted} nodes.\n")
    click.echo("| Op | Nodes | kconsole, us | ONNX Runtime | As its profiler reads | Speed |")
    click.echo("|---|--:|--:|--:|--:|--:|")
    for op, (nodes, ours, less, read) in sorted(rows.items(), key=lambda row: -row[1][1]):
        click.echo(f"| {op} | {nodes:.0f} | {ours:,.0f} | {less:,.0f} | {read:,.0f} | {less / ours:.2f} |")
    return run.ok


@click.command(help=__doc__)
@click.argument("minilm", required=False, type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--tokens", default=128, type=click.IntRange(1, 512), help="Of MiniLM's one sequence.")
@click.option("--layers", default=32, type=click.IntRange(0), help="Of the decoder. 0 leaves it out.")
@click.option("--keys", default=1024, type=click.IntRange(2), help="That the decode step attends to.")
def main(minilm: Path | None, tokens: int, layers: int, keys: int) -> None:
    with Session(Selection(ops=("Neg",)), Target()) as session:
        stamp_us = peers_onnxruntime.stamp_cost(*one_element(session))
    ids = np.random.default_rng(0).integers(1000, 30000, (1, tokens))
    text = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
    with tempfile.TemporaryDirectory() as name:
        folder, models = Path(name), []
        if minilm:
            write_fused(minilm, {"batch_size": 1, "sequence_length": tokens}, fused := folder / "fused.onnx")
            models += [(f"MiniLM at {tokens} tokens", minilm, text), ("The same, fused", fused, text)]
        if layers:
            step = write_decoder(decoder := folder / "decoder.onnx", layers, keys)
            models.append((f"A decode step of {layers} layers over {keys} keys", decoder, step))
        passed = [compare(*model, stamp_us, folder) for model in models]
    click.echo(
        f"\nONNX Runtime {peers_onnxruntime.VERSION}; {stamp_us:.1f} us was taken off each of its dispatches."
    )
    sys.exit(not all(passed))


if __name__ == "__main__":
    main()
