"""Rewrites the nodes of those ops whose case differs from ONNX by more than names and dtypes.

An older opset is brought up to date here only where an op's meaning changed. An attribute that later became
an input, or the reverse, needs no rule.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from kconsole._api.tensor import Array, ceil_div
from kconsole._load.onnx.node import Node, Unsupported

INT32 = np.iinfo(np.int32)


def in_case_form(node: Node) -> Node:
    rewrite = _FORMS.get(node.op.removeprefix("ai.onnx."))
    return rewrite(node) if rewrite else node


def _input(node: Node, position: int) -> Array | None:
    return node.inputs[position] if position < len(node.inputs) else None


def _needed(node: Node, position: int) -> Array:
    if (array := _input(node, position)) is None:
        raise Unsupported(f"it lacks input {position}")
    return array


def _with(node: Node, inputs: dict[int, Array | None], **attrs: object) -> Node:
    """None removes an input or an attribute."""
    count = max(len(node.inputs), max(inputs, default=-1) + 1)
    return replace(
        node,
        inputs=[inputs.get(position, _input(node, position)) for position in range(count)],
        attrs={name: value for name, value in {**node.attrs, **attrs}.items() if value is not None},
    )


def _mapped(node: Node, positions: tuple[int, ...], change: Callable[[Array], Array]) -> Node:
    return _with(node, {p: change(array) for p in positions if (array := _input(node, p)) is not None})


def _softmax(node: Node) -> Node:
    """Before opset 13, a row is all the axes from `axis` on, and that is 1 by default."""
    if node.opset >= 13:
        return node
    shape, axis = _needed(node, 0).shape, node.attrs.get("axis", 1)
    rows = (*shape[:axis], math.prod(shape[axis:]))
    flat = _mapped(_with(node, {}, axis=-1), (0,), lambda x: x.reshape(rows))
    return replace(flat, outputs=[y if y is None else y.reshape(rows) for y in node.outputs])


def _pad(node: Node) -> Node:
    if node.opset < 11:
        return _with(node, {}, value=None, constant_value=node.attrs.get("value") or None)
    if (value := _input(node, 2)) is not None:
        node = _with(node, {2: value.reshape(()) if value.size else None})
    if (axes := _input(node, 3)) is None:
        return node
    pads = np.zeros((2, _needed(node, 0).ndim), np.int64)
    pads[:, axes] = _needed(node, 1).reshape(2, -1)
    return _with(node, {1: pads.ravel(), 3: None})


def _resize(node: Node) -> Node:
    """Opset 10 has one mapping of coordinates. onnxruntime rounds them up to shrink, and down to grow."""
    if node.opset > 10:
        return _with(node, {3: None})
    scales = _needed(node, 1)
    if node.attrs.get("mode", "nearest") == "nearest" and scales.min() < 1 < scales.max():
        raise Unsupported("opset 10 rounds its axes in two ways")
    rounding = "ceil" if scales.min() < 1 else "floor"
    return _with(node, {}, coordinate_transformation_mode="asymmetric", nearest_mode=rounding)


def _slice(node: Node) -> Node:
    """The ends of int64 stand for "to the end", as those of int32 do."""
    old = {n: np.clip(node.attrs[n], INT32.min, INT32.max) for n in ("starts", "ends") if n in node.attrs}
    return _mapped(_with(node, {}, **old), (1, 2, 4), lambda bounds: np.clip(bounds, INT32.min, INT32.max))


def _suppression(node: Node) -> Node:
    scalars = _mapped(node, (2, 3, 4), lambda value: value.reshape(()))
    return _mapped(scalars, (2,), lambda limit: np.asarray(np.clip(limit, 0, INT32.max)))


def _dropout(node: Node) -> Node:
    ratio, training = _input(node, 1), _input(node, 2)
    if training is not None and training.any() and (ratio is None or ratio.any()):
        raise Unsupported("it is in training mode")
    return _with(node, {1: None, 2: None}, ratio=None, seed=None)


def _hamming(node: Node) -> Node:
    """Opset 29 rounds the coefficients, and the op's defaults are the older ones."""
    return node if node.opset < 29 else replace(node, attrs={"alpha": 0.54, "beta": 0.46, **node.attrs})


def _recurrent(node: Node) -> Node:
    """The bias is required, so zeros stand for none."""
    w = _needed(node, 1)
    return (
        node if _input(node, 3) is not None else _with(node, {3: np.zeros((len(w), 2 * w.shape[1]), w.dtype)})
    )


def _group_norm(node: Node) -> Node:
    """Before opset 21, scale and bias have one value for each group."""
    channels = _needed(node, 0).shape[1]
    return _mapped(node, (1, 2), lambda values: np.repeat(values, channels // len(values)))


def _grid_sample(node: Node) -> Node:
    return _with(node, {}, mode=node.attrs.get("mode", "linear").removeprefix("bi"))


def _matmul_nbits(node: Node) -> Node:
    """Scales and zero points become one float each for a block."""
    n, bits, size = node.attrs["N"], node.attrs.get("bits", 4), node.attrs["block_size"]
    blocks, scales = ceil_div(node.attrs["K"], size), _needed(node, 2)

    def unpacked(points: Array) -> Array:
        if points.dtype == np.uint8:
            codes = points.reshape(n, -1, 1) >> np.arange(0, 8, bits, dtype=np.uint8) & (2**bits - 1)
            points = codes.reshape(n, -1)[:, :blocks]
        return points.reshape(n, blocks).astype(scales.dtype)

    weights = _needed(node, 1).reshape(n, blocks, size * bits // 8)
    return _mapped(_with(node, {1: weights, 2: scales.reshape(n, blocks)}), (3,), unpacked)


def _group_query_attention(node: Node) -> Node:
    """A packed query, key and value are taken apart."""
    node = _mapped(node, (5, 6), np.ravel)
    if _input(node, 1) is not None:
        return node
    packed, heads, kv_heads = _needed(node, 0), node.attrs["num_heads"], node.attrs["kv_num_heads"]
    head = packed.shape[-1] // (heads + 2 * kv_heads)
    return _with(node, dict(enumerate(np.split(packed, [heads * head, (heads + kv_heads) * head], -1))))


def _gather_block_quantized(node: Node) -> Node:
    """The indices are a vector, and 4-bit codes lie two to a byte, with 8 for the zero of signed ones."""
    data, indices = _needed(node, 0), _needed(node, 1)
    if data.dtype.name in ("int4", "uint4") and data.ndim == 2 and data.shape[1] % 2 == 0:
        points = _input(node, 3)
        points = np.zeros(_needed(node, 2).shape, data.dtype) if points is None else points
        node = _with(node, {0: _nibbles(data), 3: _nibbles(points)}, bits=4)
    outputs = [y if y is None else y.reshape(indices.size, *y.shape[indices.ndim :]) for y in node.outputs]
    if node.attrs.get("gather_axis", 0):
        return node
    rows = np.where(indices < 0, indices + len(_needed(node, 0)), indices)
    return replace(_with(node, {1: rows.ravel()}), outputs=outputs)


def _nibbles(codes: Array) -> Array:
    unsigned = (codes.astype(np.int8) + np.int8(8 * (codes.dtype.name == "int4"))).view(np.uint8)
    pairs = np.pad(unsigned, ((0, 0), (0, codes.shape[1] % 2)))
    return pairs[:, ::2] | pairs[:, 1::2] << 4


_FORMS: dict[str, Callable[[Node], Node]] = {
    "AffineGrid": lambda node: _with(node, {1: None}),
    "BatchNormalization": lambda node: _with(node, {}, momentum=None),
    "DFT": lambda node: _with(node, {}, axis=node.attrs.get("axis", 1)) if node.opset < 20 else node,
    "Dropout": _dropout,
    "GridSample": _grid_sample,
    "GroupNormalization": _group_norm,
    "HammingWindow": _hamming,
    "NonMaxSuppression": _suppression,
    "Pad": _pad,
    "QLinearMatMul": lambda node: _mapped(node, (1, 2, 4, 5, 6, 7), np.atleast_1d),
    "Resize": _resize,
    "RoiAlign": lambda node: (
        _with(node, {}, coordinate_transformation_mode="output_half_pixel") if node.opset < 16 else node
    ),
    "Slice": _slice,
    **dict.fromkeys(("Softmax", "LogSoftmax", "Hardmax"), _softmax),
    **dict.fromkeys(("LSTM", "GRU", "RNN"), _recurrent),
    "com.microsoft.GatherBlockQuantized": _gather_block_quantized,
    "com.microsoft.GroupQueryAttention": _group_query_attention,
    "com.microsoft.MatMulNBits": _matmul_nbits,
}
