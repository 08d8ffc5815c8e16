"""Times PyTorch: a CUDA graph of many runs on rotated buffers, between one pair of events.

float32 products and convolutions stay in full float32, and cuDNN picks its fastest algorithm by trial.
"""

from __future__ import annotations

import math
import statistics
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from peers_record import Measured, Work
from peers_torch_forms import function_of

VERSION = str(torch.__version__)
SPAN_US = 2000
SAMPLES = 9
BUDGET_US = 100_000


def open_device() -> str:
    """Returns its name. A live CUDA context also holds the GPU's clock up, for every side alike."""
    if not torch.cuda.is_available():
        return "no CUDA device"
    torch.zeros(1, device="cuda")
    torch.backends.cudnn.allow_tf32, torch.backends.cudnn.benchmark = False, True
    return torch.cuda.get_device_name()


def measure(work: Work) -> Measured:
    function = function_of(work)
    first = [_upload(work.arrays[tensor.name]) for tensor in work.operands]
    attrs = vars(work.call.attrs)
    note = "a plain forward scan" if attrs.get("reverse") or attrs.get("exclusive") else ""
    if work.name == "GroupQueryAttention":
        note = "it writes no cache"
    result = function(*first)
    result = result if isinstance(result, torch.Tensor) else result[0]
    if result.numel() != work.output.size:
        raise ValueError(f"its result has the shape {list(result.shape)}")
    if work.check and not note:
        work.confirm(result.cpu().numpy())
    del result
    sets = [first, *([tensor.clone() for tensor in first] for _ in range(work.copies - 1))]
    return Measured(_time(function, sets), note or work.advantage)


def measure_copy(nbytes: float, copies: int) -> Measured:
    """`copy_`, moving the bytes of kconsole's copy, rounded up to whole pages."""
    sets = [[torch.ones(math.ceil(nbytes / 8192) * 1024, device="cuda") for _ in "yx"] for _ in range(copies)]
    return Measured(_time(torch.Tensor.copy_, sets))


def _upload(array: Any) -> torch.Tensor:
    """PyTorch has few kernels for uint32."""
    return torch.from_numpy(np.array(array, np.int32 if array.dtype == np.uint32 else None)).cuda()


def _span_us(action: Callable[[], Any]) -> float:
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    start.record()
    action()
    end.record()
    end.synchronize()
    return float(start.elapsed_time(end)) * 1000


def _time(function: Callable[..., Any], sets: Sequence[Sequence[torch.Tensor]]) -> float:
    function(*sets[0])
    once_us = _span_us(lambda: function(*sets[0]))
    runs = len(sets) * math.ceil(SPAN_US / (len(sets) * once_us))
    runs = max(2, min(runs, int(BUDGET_US / SAMPLES / once_us)))
    graph = torch.cuda.CUDAGraph()
    # Holding each result until its set comes round again makes the allocator rotate the outputs too.
    results: list[Any] = [None] * len(sets)
    with torch.cuda.stream(torch.cuda.Stream()):
        function(*sets[0])
        graph.capture_begin()
        try:
            for run in range(runs):
                results[run % len(sets)] = function(*sets[run % len(sets)])
        finally:
            graph.capture_end()
    torch.cuda.synchronize()
    samples = SAMPLES if once_us * runs * SAMPLES < 2 * BUDGET_US else 1
    graph.replay()
    time_us = statistics.median(_span_us(graph.replay) for _ in range(samples)) / runs
    del graph, results
    torch.cuda.empty_cache()
    return time_us
