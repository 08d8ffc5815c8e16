"""A call as a function of PyTorch. Where it has no such op, a few ops make it up."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from peers_record import Unavailable, Work
from torch.nn import functional

import kconsole as kc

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
    "BiasGelu": lambda x, bias: functional.gelu(x + bias),
    "FastGelu": lambda x, *bias: functional.gelu(sum(bias, x), approximate="tanh"),
    "PRelu": lambda x, slope: torch.ops.aten._prelu_kernel(x, slope),
}
WITH_ATTRIBUTES: dict[str, Callable[..., Any]] = {
    "Celu": lambda a, x: functional.celu(x, a["alpha"]),
    "Elu": lambda a, x: functional.elu(x, a["alpha"]),
    "Gelu": lambda a, x: functional.gelu(x, approximate=a.get("approximate", "none")),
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
    "Transpose": lambda a, x: _copied(x.permute(a["perm"] or tuple(reversed(range(x.dim()))))),
    "Concat": lambda a, *parts: torch.cat(parts, a["axis"]),
    "Gather": lambda a, x, indices: x[(slice(None),) * (a["axis"] % x.dim()) + (indices,)],
    "TopK": lambda a, x: torch.topk(x, a["k"], a["axis"], bool(a["largest"]), bool(a["sorted"])),
    "QuickGelu": lambda a, x: x * torch.sigmoid(x * a["alpha"]),
    "SwiGLU": lambda a, x, y: WITH_ATTRIBUTES["Swish"](a, x).mul_(y),
    "BatchNormalization": lambda a, x, w, b, *moments: functional.batch_norm(
        x, *moments, w, b, eps=a["epsilon"]
    ),
    "InstanceNormalization": lambda a, x, w, b: functional.group_norm(x, len(w), w, b, a["epsilon"]),
    "GroupNormalization": lambda a, x, w, b: functional.group_norm(x, a["num_groups"], w, b, a["epsilon"]),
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


def function_of(work: Work) -> Callable[..., Any]:
    """From the inputs on the device to the first output, or to all of them."""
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
        case "Conv" | "MaxPool" | "AveragePool" if len(shape) == 4:
            return _sliding(work.name, attrs)
        case "Resize" if len(shape) == 4 and attrs["mode"] == "linear" and not attrs["antialias"]:
            return lambda x: functional.interpolate(x, work.output.shape[2:], mode="bilinear")
        case "Resize" if len(shape) == 4 and attrs["mode"] == "nearest":
            return lambda x: functional.interpolate(x, work.output.shape[2:], mode="nearest-exact")
        case "Attention" | "MultiHeadAttention" | "GroupQueryAttention":
            return _attention(work)
        case "Cast":
            return lambda x: x.to(dtype, copy=True)
        case "Expand":
            return lambda x: _copied(x.expand(work.output.shape))
        case "Tile":
            return lambda x: x.repeat(*work.arrays["repeats"].tolist())
        case "Split":
            sizes = [tensor.shape[attrs["axis"]] for tensor in work.call.outputs.values()]
            return lambda x: [_copied(part) for part in x.split(sizes, attrs["axis"])]
        case "Slice" if "steps" not in work.arrays or work.arrays["steps"].min() > 0:
            return lambda x: _copied(x[_slices(work.arrays, len(shape))])
        case "Pad" if attrs["mode"] == "constant":
            pads = np.reshape(attrs["pads"], (2, -1)).T[::-1].ravel().tolist()
            return lambda x, *_: functional.pad(x, pads, value=values.get("constant_value"))
        case "SkipLayerNormalization" if "biasT" not in work.arrays:
            return lambda x, skip, *rest: functional.layer_norm(
                x + skip, shape[-1:], *rest, eps=attrs["epsilon"]
            )
        case "SkipSimplifiedLayerNormalization" if "biasT" not in work.arrays:
            return lambda x, skip, gamma: functional.rms_norm(x + skip, shape[-1:], gamma, attrs["epsilon"])
    raise Unavailable("no such op")


def _copied(view: torch.Tensor) -> torch.Tensor:
    return view.clone(memory_format=torch.contiguous_format)


def _slices(arrays: kc.Arrays, rank: int) -> tuple[slice, ...]:
    count = len(arrays["starts"])
    bounds = arrays["starts"], arrays["ends"], arrays.get("steps", [1] * count)
    by_axis = {
        axis % rank: slice(*map(int, each))
        for axis, *each in zip(arrays.get("axes", range(count)), *bounds, strict=True)
    }
    return tuple(by_axis.get(axis, slice(None)) for axis in range(rank))


def _sliding(name: str, attrs: dict[str, Any]) -> Callable[..., Any]:
    pads = attrs["pads"] or (0,) * 4
    if pads[:2] != pads[2:] or attrs["auto_pad"] != "NOTSET":
        raise Unavailable("it pads both sides alike")
    steps, dilations = {"stride": attrs["strides"] or 1, "padding": pads[:2]}, attrs["dilations"] or 1
    if name == "Conv":
        return functools.partial(functional.conv2d, **steps, dilation=dilations, groups=attrs["group"])
    steps |= {"kernel_size": attrs["kernel_shape"], "ceil_mode": bool(attrs["ceil_mode"])}
    if name == "MaxPool":
        return functools.partial(functional.max_pool2d, **steps, dilation=dilations)
    return functools.partial(
        functional.avg_pool2d, **steps, count_include_pad=bool(attrs["count_include_pad"])
    )


def _attention(work: Work) -> Callable[..., Any]:
    """A decode step attends to the cache as it is, and writes nothing to it."""
    attrs, queries = vars(work.call.attrs), work.operands[0].shape[-2]
    grouped = work.name == "GroupQueryAttention"
    if (
        len(work.operands) != (5 if grouped else 3)
        or attrs.get("softcap")
        or attrs.get("local_window_size", 0) > 0
    ):
        raise Unavailable("no such form")
    heads = attrs.get("num_heads") or attrs.get("q_num_heads")
    causal = (
        attrs.get("is_causal") or attrs.get("unidirectional") or (grouped and attrs["causal"] and queries > 1)
    )
    keys = work.arrays["totalSequenceLengthT"].item() if grouped else queries

    def by_head(x: torch.Tensor, count: int) -> torch.Tensor:
        return x if x.dim() == 4 else x.unflatten(2, (count, -1)).transpose(1, 2)

    def attend(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, *cache: torch.Tensor) -> torch.Tensor:
        pair = [part[:, :, :keys] for part in cache] if keys > queries else (k, v)
        k, v = (by_head(part, attrs.get("kv_num_heads") or heads) for part in pair)
        y = functional.scaled_dot_product_attention(
            by_head(q, heads), k, v, is_causal=bool(causal), scale=attrs["scale"] or None, enable_gqa=True
        )
        return y if q.dim() == 4 else y.transpose(1, 2)

    return attend


def _gemm(attrs: dict[str, Any], a: torch.Tensor, b: torch.Tensor, bias: torch.Tensor | None = None) -> Any:
    a, b = (a.mT if attrs["transA"] else a).flatten(0, -2), b.T if attrs["transB"] else b
    if bias is not None:
        return torch.addmm(bias, a, b, alpha=attrs["alpha"], beta=attrs["beta"])
    return a @ b if attrs["alpha"] == 1 else (a @ b).mul_(attrs["alpha"])
