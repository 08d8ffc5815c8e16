"""Declares com.microsoft.QAttention: an 8-bit projection, and then attention in floats."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

import kconsole as kc
from kconsole.kit import View
from kconsole_ops._shared.draws import any_integers
from kconsole_ops.attention import checks, multi_head
from kconsole_ops.attention.checks import Tensors, require, require_extents
from kconsole_ops.attention.declaration import INDICES, Defined, attention_op, draw_operands, visible_pairs
from kconsole_ops.attention.formula import Formula, added, window
from kconsole_ops.attention.kernels import Lowered
from kconsole_ops.attention.moves import Move
from kconsole_ops.attention.operands import Bounded, exact, extended, scale_of, split_heads
from kconsole_ops.attention.work import UNBOUNDED, Attention, Mask, Sequences, by_head, by_token, padding_mask

if TYPE_CHECKING:
    from numpy.random import Generator

BYTES = ("uint8", "int8")


@dataclass(frozen=True, kw_only=True)
class Attrs(multi_head.Attrs):
    do_rotary: int = 0
    past_present_share_buffer: int = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("do_rotary", "past_present_share_buffer"):
            require(not getattr(self, name), f"attrs.{name}", "must be 0, since the op has no ports for it.")


def _past_length(inputs: Tensors) -> int:
    return inputs["past"].shape[3] if "past" in inputs else 0


def shapes(inputs: Tensors, attrs: Attrs) -> dict[str, kc.Shape]:
    batch, queries, depth = require_extents(inputs, "input", "batch", "queries", "columns")
    columns = require_extents(inputs, "weight", depth, "columns")[1]
    size = checks.head_size("weight", columns, 3 * attrs.num_heads)
    require_extents(inputs, "bias", columns)
    for name in ("input_scale", "input_zero_point", "weight_scale", "weight_zero_point"):
        allowed = [(), (1,), *([(columns,)] if name.startswith("weight") else [])]
        message = f"must be {' or '.join(str(list(shape)) for shape in allowed)}."
        require(name not in inputs or inputs[name].shape in allowed, f"inputs.{name}.shape", message)
    require_extents(inputs, "past", 2, batch, attrs.num_heads, "length", size)
    total = _past_length(inputs) + queries
    fits = "mask_index" not in inputs or inputs["mask_index"].shape in (
        (batch,),
        (2 * batch,),
        (batch, total),
    )
    require(fits, "inputs.mask_index.shape", f"must be [{batch}], [{2 * batch}] or [{batch}, {total}].")
    return {"output": (batch, queries, columns // 3), "present": (2, batch, attrs.num_heads, total, size)}


def _padding(mask: kc.Array, batch: int, total: int) -> kc.Array:
    """Return where a key is padding: by a 0 in a matrix, or by each sequence's end and then its start."""
    if mask.ndim == 2:
        return np.asarray(mask == 0)
    keys = np.arange(total)
    return np.asarray(
        (keys >= mask[:batch, None]) | (keys < (mask[batch:, None] if len(mask) > batch else 0))
    )


def define(inputs: kc.Arrays, call: kc.Call[Attrs]) -> Defined:
    attrs, past = call.attrs, _past_length(call.inputs)
    x, weight = (
        (inputs[name] - inputs.get(f"{name}_zero_point", 0)).astype(float) for name in ("input", "weight")
    )
    sums = exact(kc.round_to((x @ weight).astype(np.int64), "int32").astype(float))
    projected = sums.times(inputs["input_scale"]).times(inputs["weight_scale"]).plus(inputs["bias"])
    stacked = projected.rounded(call["bias"].dtype).map(lambda array: split_heads(array, 3 * attrs.num_heads))
    q, k, v = map(Bounded, np.split(stacked.value, 3, 1), np.split(stacked.error, 3, 1))
    if past:
        k, v = extended(inputs["past"][0], k), extended(inputs["past"][1], v)
    biases = [window(past)] if attrs.unidirectional else []
    if "mask_index" in inputs:
        padding = _padding(inputs["mask_index"], len(x), k.value.shape[2])
        biases.append(added(np.where(padding, attrs.mask_filter_value, 0)[:, None, None]))
    present = Bounded(np.stack([k.value, v.value]), np.stack([k.error, v.error]))
    return Defined(Formula(q, k, v, scale_of(attrs.scale, q.value.shape[3]), biases), {"present": present})


def _masks(problem: kc.Problem[Attrs], batch: int) -> tuple[Mask, ...]:
    mask = problem.inputs.get("mask_index")
    if mask is None:
        return ()
    if len(mask.shape) == 2:
        return (padding_mask(mask),)
    return (Mask(View(mask, (1, 0, 0, 0)), "end" if mask.size == batch else "span"),)


def lower(problem: kc.Problem[Attrs]) -> Lowered:
    attrs, past, dtype = problem.attrs, _past_length(problem.inputs), problem["bias"].dtype
    batch, queries, hidden = problem["output"].shape
    heads, size = attrs.num_heads, hidden // attrs.num_heads
    ports = {
        "a": "input",
        "b": "weight",
        "a_zero_point": "input_zero_point",
        "b_zero_point": "weight_zero_point",
    }
    sums = kc.Tensor("sums", "int32", (batch, queries, 3 * hidden))
    factors = {port: problem[name] for port, name in ports.items() if name in problem.inputs}
    passes = problem.select("ai.onnx.MatMulInteger", factors, {"y": sums})

    present = problem.outputs.get(
        "present", kc.Tensor("cache", dtype, (2, batch, heads, past + queries, size))
    )
    q = by_token(kc.Tensor("queries", dtype, (batch, queries, hidden)), size)
    k, v = by_head(present, 0), by_head(present, 1)
    scales = (problem["input_scale"], problem["weight_scale"])
    scaling = Move(by_token(sums, size), q, batch, heads, size, queries, scales=scales, bias=problem["bias"])
    moves = [scaling]
    for part, target in enumerate((k, v)):
        channel = (part + 1) * hidden
        moves.append(
            replace(scaling, source=by_token(sums, size, channel), target=target, to=past, channel=channel)
        )
        moves += [Move(by_head(problem["past"], part), target, batch, heads, size, past)] if past else []
    work = Attention(
        q=q,
        k=k,
        v=v,
        y=by_token(problem["output"], size),
        batch=batch,
        heads=heads,
        kv_heads=heads,
        size=size,
        v_size=size,
        sequences=Sequences(queries, past + queries, past),
        scale=scale_of(attrs.scale, size),
        right=0 if attrs.unidirectional else UNBOUNDED,
        masks=_masks(problem, batch),
        filter_value=attrs.mask_filter_value,
    )
    return Lowered(work, moves, passes)


def flops(call: kc.Call[Attrs]) -> float:
    (batch, queries, hidden), past = call["output"].shape, _past_length(call.inputs)
    pairs = visible_pairs(
        queries, past + queries, past, UNBOUNDED, 0 if call.attrs.unidirectional else UNBOUNDED
    )
    return batch * (2 * queries * call["weight"].size + 4 * hidden * pairs)


def draw(call: kc.Call[Any], rng: Generator) -> kc.Arrays:
    """Draw codes about their zero points, and scales that bring their sums to about 1."""
    drawn = draw_operands(call, rng)
    drawn["bias"] /= 4
    for name in ("input", "weight"):
        tensor, zero = call[name], call.inputs.get(f"{name}_zero_point")
        drawn[name] = any_integers(tensor.dtype, tensor.shape, rng)
        if zero:
            drawn[zero.name] = rng.integers(-9, 10, zero.shape) + (128 if tensor.dtype == "uint8" else 0)
        drawn[f"{name}_scale"] = (
            rng.uniform(0.8, 1.6, call[f"{name}_scale"].shape) / 74 / max(call["weight"].shape[0], 1) ** 0.25
        )
    if mask := call.inputs.get("mask_index"):
        batch, total = call["input"].shape[0], _past_length(call.inputs) + call["input"].shape[1]
        bounds = np.concatenate(
            [rng.integers(total // 2, total, batch, endpoint=True), rng.integers(0, total // 4 + 1, batch)]
        )
        drawn["mask_index"] = (
            bounds[: mask.size] if len(mask.shape) == 1 else (rng.random(mask.shape) < 0.7).astype(int)
        )
    return drawn


def examples(size: int) -> Iterator[kc.Example]:
    common: dict[str, kc.Shape] = {
        "input_scale": (),
        "input_zero_point": (),
        "bias": (48,),
        "weight": (20, 48),
    }
    yield kc.Example(
        common
        | {"input": (2, size, 20), "weight_scale": (48,), "weight_zero_point": (48,), "mask_index": (2,)},
        {"num_heads": 2},
    )
    yield kc.Example(
        common
        | {"input": (2, 2, 20), "weight_scale": (), "past": (2, 2, 2, size, 8), "mask_index": (2, size + 2)},
        {"num_heads": 2, "unidirectional": 1},
        {"present": (2, 2, 2, size + 2, 8)},
    )


Q_ATTENTION = attention_op(
    define,
    lower,
    name="com.microsoft.QAttention",
    inputs=(
        kc.Port("input", BYTES),
        kc.Port("weight", BYTES),
        kc.Port("bias"),
        kc.Port("input_scale", like="bias", specials=(), domain=(0, 1)),
        kc.Port("weight_scale", like="bias", specials=(), domain=(0, 1)),
        kc.Port("mask_index", INDICES, optional=True),
        kc.Port("input_zero_point", like="input", optional=True),
        kc.Port("weight_zero_point", like="weight", optional=True),
        kc.Port("past", like="bias", optional=True),
    ),
    outputs=(kc.Port("output", like="bias"), kc.Port("present", like="bias", optional=True)),
    attrs=Attrs,
    shapes=shapes,
    flops=flops,
    draw=draw,
    examples=examples,
)
