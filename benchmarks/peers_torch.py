"""Times PyTorch: a CUDA graph of many runs on rotated buffers, between one pair of events.

Products stay in full float32, which is PyTorch's default. Where PyTorch has no such op, a few ops make it up.
"""

from __future__ import annotations

import functools
import math
import statistics
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from peers_record import Measured, Unavailable, Work
from torch.nn import functional

VERSION = str(torch.__version__)
SPAN_US = 2000
SAMPLES = 9
BUDGET_US = 100_000

NAMESAKES = """
Abs Acos Acosh Asin Asinh Atan Atanh Ceil Cos Cosh Erf Exp Floor IsInf IsNaN Log Neg Reciprocal Relu Round
Sigmoid Sign Sin Sinh Sqrt Tan Tanh Add Sub Mul Pow Greater Less Where MatMul
"""
SAME_ARGUMENTS = {
    **{name: getattr(torch, name.lower()) for name in NAMESAKES.split()},
    **{name: getattr(functional, name.lower()) for name in ("HardSwish", "Mish", "Softplus", "Softsign")},
    "Not": torch.logical_not,
    "And": torch.logical_and,
    "Or": torch.logical_or,
    "Xor": torch.logical_xor,
    "Equal": torch.eq,
    "GreaterOrEqual": torch.ge,
    "LessOrEqual": torch.le,
    "Max": lambda *operands: functools.reduce(torch.maximum, operands),
    "Min": lambda *operands: functools.reduce(torch.minimum, operands),
    "Div": lambda a, b: torch.div(a, b, rounding_mode=None if a.is_floating_point() else "trunc"),
    "PRelu": lambda x, slope: torch.ops.aten._prelu_kernel(x, slope),
}
WITH_ATTRIBUTES: dict[str, Callable[..., Any]] = {
    "Celu": lambda a, x: functional.celu(x, a["alpha"]),
    "Elu": lambda a, x: functional.elu(x, a["alpha"]),
    "Gelu": lambda a, x: functional.gelu(x, approximate=a["approximate"]),
    "HardSigmoid": lambda a, x: (x * a["alpha"]).add_(a["beta"]).clamp_(0, 1),
    "LeakyRelu": lambda a, x: functional.leaky_relu(x, a["alpha"]),
    "Selu": lambda a, x: torch.ops.aten.elu(x, a["alpha"], a["gamma"]),
    "Swish": lambda a, x: functional.silu(x) if a["alpha"] == 1 else x * torch.sigmoid(x * a["alpha"]),
    "ThresholdedRelu": lambda a, x: functional.threshold(x, a["alpha"], 0.0),
    "Mod": lambda a, x, y: torch.fmod(x, y) if a["fmod"] else torch.remainder(x, y),
    "CumSum": lambda a, x: torch.cumsum(x, a["axis"], dtype=x.dtype),
    "CumProd": lambda a, x: torch.cumprod(x, a["axis"], dtype=x.dtype),
    "Softmax": lambda a, x: torch.softmax(x, a["axis"]),
    "LogSoftmax": lambda a, x: torch.log_softmax(x, a["axis"]),
    "ArgMax": lambda a, x: torch.argmax(x, a["axis"]),
    "ArgMin": lambda a, x: torch.argmin(x, a["axis"]),
    "Transpose": lambda a, x: x.permute(a["perm"] or tuple(reversed(range(x.dim())))).clone(
        memory_format=torch.contiguous_format
    ),
}
REDUCTIONS: dict[str, Callable[..., Any]] = {
    "ReduceSum": lambda x, axes: torch.sum(x, axes, dtype=x.dtype),
    "ReduceMean": torch.mean,
    "ReduceMax": torch.amax,
    "ReduceMin": torch.amin,
    "ReduceProd": lambda x, axes: (
        x.prod() if len(axes) == x.dim() else functools.reduce(torch.prod, sorted(axes, reverse=True), x)
    ),
    "ReduceL1": lambda x, axes: torch.linalg.vector_norm(x, 1, axes),
    "ReduceL2": lambda x, axes: torch.linalg.vector_norm(x, 2, axes),
    "ReduceSumSquare": lambda x, axes: torch.linalg.vector_norm(x, 2, axes).square_(),
    "ReduceLogSum": lambda x, axes: torch.sum(x, axes).log_(),
    "ReduceLogSumExp": torch.logsumexp,
}


def open_device() -> str:
    """Returns its name. A live CUDA context also holds the GPU's clock up, for every side alike."""
    if not torch.cuda.is_available():
        return "no CUDA device"
    torch.zeros(1, device="cuda")
    return torch.cuda.get_device_name()


def measure(work: Work) -> Measured:
    function = _function(work)
    first = [_upload(work.arrays[tensor.name]) for tensor in work.operands]
    attrs = vars(work.call.attrs)
    note = "a plain forward scan" if attrs.get("reverse") or attrs.get("exclusive") else ""
    result = function(*first)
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


def _function(work: Work) -> Callable[..., Any]:
    """From the inputs on the device to the first output."""
    attrs = vars(work.call.attrs)
    dtype = getattr(torch, work.output.dtype.replace("uint32", "int32"))
    values = {name: array.item() for name, array in work.arrays.items() if array.size == 1}
    shape = work.operands[0].shape if work.operands else ()
    match work.name:
        case name if name in SAME_ARGUMENTS:
            return SAME_ARGUMENTS[name]
        case name if name in WITH_ATTRIBUTES:
            return functools.partial(WITH_ATTRIBUTES[name], attrs)
        case name if name in REDUCTIONS:
            axes = [axis % len(shape) for axis in attrs["axes"] or range(len(shape))]
            return lambda x: REDUCTIONS[name](x, axes)
        case "ConstantOfShape":
            return lambda: torch.empty(work.output.shape, dtype=dtype, device="cuda").fill_(attrs["value"])
        case "Range":
            bounds = values["start"], values["limit"], values["delta"]
            return lambda: torch.arange(*bounds, dtype=dtype, device="cuda")
        case "Clip":
            return lambda x, *_: torch.clamp(x, values.get("min"), values.get("max"))
        case "SimplifiedLayerNormalization" | "RMSNormalization" | "LayerNormalization":
            row = shape[attrs["axis"] :]
            if any(tensor.shape != row for tensor in work.operands[1:]):
                raise Unavailable("its scale cannot broadcast")
            norm = functional.layer_norm if work.name == "LayerNormalization" else functional.rms_norm
            return lambda x, *operands: norm(x, row, *operands, eps=attrs["epsilon"])
        case "Gemm":
            return functools.partial(_gemm, attrs)
    raise Unavailable("no such op")


def _gemm(attrs: dict[str, Any], a: torch.Tensor, b: torch.Tensor, bias: torch.Tensor | None = None) -> Any:
    a, b = (a.mT if attrs["transA"] else a).flatten(0, -2), b.T if attrs["transB"] else b
    if bias is not None:
        return torch.addmm(bias, a, b, alpha=attrs["alpha"], beta=attrs["beta"])
    return a @ b if attrs["alpha"] == 1 else (a @ b).mul_(attrs["alpha"])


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
