"""Times ONNX Runtime's WebGPU provider, on a graph of independent nodes with a set of device buffers each.

It offers no timestamps around a batch, so it is timed in two ways and gets the better figure:

- By the wall clock, over many runs that end in one wait. That is exact for long kernels, but counts the
  host's time for each node where the GPU is quicker.
- By its profiler, which puts a pair of timestamps around each dispatch. What a pair adds is found on a kernel
  of one element, as the excess over kconsole's time for the same, and is taken off every dispatch.

The profiler's figure leaves out what a whole model would not pay for at each node: the transposes to and from
its own layout of images and weights, and the copy of a key-value cache.

Fallback to the CPU is switched off, and the profile must show every node on the WebGPU provider.
"""

from __future__ import annotations

import functools
import json
import math
import statistics
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from peers_onnx import OPSETS, copies_model, op_model, operands_of
from peers_record import Measured, Unavailable, Work

import kconsole as kc
from kconsole._load.onnx.node import Unsupported

VERSION = onnxruntime.__version__
PROVIDER = "WebGpuExecutionProvider"
NO_KERNEL = ("fallback to CPU", "NOT_IMPLEMENTED", "Provider type for")
STAND_INS = {"CumProd": "CumSum"}
LEFT_OUT = {
    **dict.fromkeys(
        ("Conv", "ConvTranspose", "MaxPool", "AveragePool", "BatchNormalization", "InstanceNormalization"),
        "Transpose",
    ),
    "GroupQueryAttention": "CopyKVCache",
}
"""By op, part of the name of each dispatch that does not count."""
MOST_SCAN_READS = 2e11
"""Its scan sums each prefix anew, which takes minutes on a long row."""
SAMPLES = 5
SPAN_US = 15_000


@dataclass(frozen=True)
class Bound:
    """A session, with its inputs and outputs on the device."""

    session: Any
    binding: Any

    def run(self, times: int = 1) -> None:
        for _ in range(times):
            self.session.run_with_iobinding(self.binding)

    def outputs(self) -> dict[str, Any]:
        names = (port.name for port in self.session.get_outputs())
        return dict(zip(names, self.binding.get_outputs(), strict=True))

    def wall_us(self, runs: int) -> float:
        """Less the least that a wait costs."""
        idle = min(_wait() for _ in range(4))
        start = time.perf_counter()
        self.run(runs)
        _wait()
        return (time.perf_counter() - start - idle) * 1e6


def stamp_cost(one_element: Work, batched_us: float) -> float:
    """The microseconds that the profiler adds to a dispatch."""
    return max(measure(one_element, 0.0).details["profiled_us"] - batched_us, 0.0)


def measure(work: Work, stamp_us: float) -> Measured:
    op_type = STAND_INS.get(work.name, work.name)
    if (
        op_type == "CumSum"
        and work.output.size * work.output.shape[work.call.attrs.axis] / 2 > MOST_SCAN_READS
    ):
        raise Unavailable("not run: its time grows with the square of the row")
    opset = _opset(work, op_type)
    staged = _stage(work, operands_of(work, op_type, opset))
    inputs = staged.outputs() if staged else {}

    single = _bind(_session(op_model(work, op_type, 1, opset)), inputs)
    single.run()
    if work.check and op_type == work.name:
        work.confirm(single.binding.copy_outputs_to_cpu()[0])
    once_us = max(single.wall_us(1), 1.0)
    # A kernel this slow is not held back by the memory, so it needs no full rotation.
    nodes = max(1, min(work.copies, int(4 * SPAN_US / once_us)))
    samples = SAMPLES if once_us < SPAN_US else 1
    model = op_model(work, op_type, nodes, opset)

    batch = _bind(_session(model), inputs)
    batch.run()
    runs = math.ceil(SPAN_US / max(batch.wall_us(1), 100.0))
    wall_us = statistics.median(batch.wall_us(runs) for _ in range(samples)) / runs / nodes
    del batch
    profiled_us, dispatches = _profile(model, inputs, nodes, samples, LEFT_OUT.get(op_type))
    details = {"wall_us": wall_us, "profiled_us": profiled_us, "dispatches": dispatches, "nodes": nodes}
    note = work.advantage if op_type == work.name else f"{op_type} stands in"
    return Measured(min(wall_us, profiled_us - dispatches * stamp_us), note, details)


def _session(model: bytes | Path, profile: Path | None = None, *, fallback: bool = False) -> Any:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.intra_op_num_threads = 1
    # One node has nothing to fuse with, and those without inputs would be folded away.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.add_session_config_entry("session.disable_cpu_ep_fallback", "0" if fallback else "1")
    if profile:
        options.enable_profiling, options.profile_file_prefix = True, str(profile)
    return onnxruntime.InferenceSession(model, options, providers=[PROVIDER], enable_fallback=0)


def _opset(work: Work, op_type: str) -> int:
    """The first under which the op loads without the CPU."""
    refusals = []
    for opset in OPSETS:
        try:
            _session(op_model(work, op_type, 1, opset))
        except Unsupported:
            continue
        except Exception as error:
            refusals.append(error)
        else:
            return opset
    if not refusals or any(words in str(error) for words in NO_KERNEL for error in refusals):
        raise Unavailable("no WebGPU kernel")
    raise refusals[0]


def _bind(session: Any, inputs: dict[str, Any]) -> Bound:
    binding = session.io_binding()
    for port in session.get_inputs():
        if isinstance(inputs[port.name], np.ndarray):
            binding.bind_cpu_input(port.name, inputs[port.name])
        else:
            binding.bind_ortvalue_input(port.name, inputs[port.name])
    for port in session.get_outputs():
        binding.bind_output(port.name, "webgpu")
    return Bound(session, binding)


def _stage(work: Work, operands: list[kc.Tensor]) -> Bound | None:
    """Python cannot allocate a WebGPU tensor, so a session puts each set of inputs on the device."""
    if not operands:
        return None
    arrays = {tensor.name: np.require(work.arrays[tensor.name], tensor.dtype, "C") for tensor in operands}
    staged = _bind(_session(copies_model(operands, work.copies), fallback=True), arrays)
    staged.run()
    return staged


@functools.cache
def _marker() -> Any:
    return _session(copies_model([kc.Tensor("x", "float32", (1,))], 1))


def _wait() -> float:
    """Seconds until the queue, which all sessions share, has drained: reading a tensor back waits for it."""
    start = time.perf_counter()
    _marker().run(None, {"x": np.zeros(1, np.float32)})
    return time.perf_counter() - start


def _profile(
    model: bytes, inputs: dict[str, Any], nodes: int, samples: int, left_out: str | None
) -> tuple[float, float]:
    """The GPU's microseconds for a node, and its dispatches."""
    spans, providers = dispatch_times(model, inputs, samples)
    kept = [took for name, took in spans if not (left_out and left_out in name)]
    if set(providers.values()) != {PROVIDER} or not kept:
        raise Unavailable("it fell back to the CPU" if kept else "it ran no WebGPU kernel")
    return sum(kept) / nodes, len(kept) / nodes


def dispatch_times(
    model: bytes | Path, inputs: dict[str, Any], samples: int, *, fallback: bool = False
) -> tuple[list[tuple[str, float]], dict[str, str]]:
    """The name and median microseconds of each dispatch of a run, and each node's provider.

    A first run is left out, and so are the dispatches that only it makes.
    """
    with tempfile.TemporaryDirectory() as folder:
        bound = _bind(_session(model, Path(folder) / "profile", fallback=fallback), inputs)
        bound.run(1 + samples)
        _wait()
        events = json.loads(Path(bound.session.end_profiling()).read_text())
    providers = {e["name"]: e["args"].get("provider") for e in events if e["cat"] == "Node"}
    spans: dict[str, list[float]] = {}
    for event in (event for event in events if event["cat"] == "Api"):
        spans.setdefault(event["name"], []).append(event["dur"])
    medians = []
    for name, times in spans.items():
        if each := len(times) // (1 + samples):
            by_run = np.reshape(times[-each * samples :], (samples, each))
            medians += [(name, float(took)) for took in np.median(by_run, axis=0)]
    return medians, providers
