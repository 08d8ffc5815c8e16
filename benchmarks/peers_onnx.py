"""A call as an ONNX model of many independent nodes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from onnx import GraphProto, helper, numpy_helper
from peers_record import Work

import kconsole as kc

IR_VERSION = 10


def copies_model(tensors: Sequence[kc.Tensor], copies: int) -> bytes:
    """Gives `NAME_0`, `NAME_1` and so on for each input `NAME`."""
    pairs = [(tensor, f"{tensor.name}_{copy}") for copy in range(copies) for tensor in tensors]
    nodes = [helper.make_node("Identity", [tensor.name], [name]) for tensor, name in pairs]
    inputs = [_info(tensor.name, tensor) for tensor in tensors]
    return _model(helper.make_graph(nodes, "copies", inputs, [_info(n, t) for t, n in pairs]), 21)


def op_model(work: Work, op_type: str, nodes: int, opset: int) -> bytes:
    """Node `i` reads `NAME_i` and writes `out_NAME_i`. What ONNX wants on the host is constant."""
    attrs = {name: value for name, value in vars(work.call.attrs).items() if value not in (None, ())}
    constants = {
        name: work.arrays[name].astype(np.int64 if op_type == "ConstantOfShape" else tensor.dtype)
        for name, tensor in work.call.inputs.items()
        if tensor.values is not None
    }
    extra = {}
    if op_type in ("CumSum", "CumProd"):
        extra["axis"] = np.array(attrs.pop("axis"), np.int64)
    elif "axes" in attrs:
        extra["axes"] = np.array(attrs.pop("axes"), np.int64)
    elif op_type == "ConstantOfShape":
        attrs["value"] = numpy_helper.from_array(np.array([attrs["value"]]).astype(work.output.dtype))
    for name in ("stash_type", "keep_dims"):
        attrs.pop(name, None)

    def names(ports: Sequence[kc.Port], listed: Any, form: str) -> list[str]:
        every = [
            p.name if p.name in constants else form.format(p.name) if p.name in listed else "" for p in ports
        ]
        while not every[-1]:
            every.pop()
        return every

    graph = helper.make_graph(
        [
            helper.make_node(
                op_type,
                [*names(work.op.inputs, work.call.inputs, f"{{}}_{node}"), *extra],
                names(work.op.outputs, work.call.outputs, f"out_{{}}_{node}"),
                **attrs,
            )
            for node in range(nodes)
        ],
        op_type,
        [_info(f"{tensor.name}_{node}", tensor) for node in range(nodes) for tensor in work.operands],
        [
            _info(f"out_{name}_{node}", tensor, "int64" if op_type.startswith("Arg") else None)
            for node in range(nodes)
            for name, tensor in work.call.outputs.items()
        ],
        [numpy_helper.from_array(np.asarray(array), name) for name, array in (constants | extra).items()],
    )
    return _model(graph, opset)


def _info(name: str, tensor: kc.Tensor, dtype: str | None = None) -> Any:
    element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype or tensor.dtype))
    return helper.make_tensor_value_info(name, element, tensor.shape)


def _model(graph: GraphProto, opset: int) -> bytes:
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=IR_VERSION)
    return bytes(model.SerializeToString())
