"""One node of a graph, with the values that it took and gave."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx

from kconsole._api.tensor import Array

STANDARD = "ai.onnx"


class Unsupported(Exception):
    """No case would compute what the node does. The argument says why."""


@dataclass(frozen=True, eq=False)
class Node:
    op: str
    """With its domain, as in `ai.onnx.Tanh`."""
    opset: int
    attrs: Mapping[str, Any]
    inputs: Sequence[Array | None]
    """By position, with None for each that is left out."""
    outputs: Sequence[Array | None]


def domain_of(name: str) -> str:
    return name or STANDARD


def op_name(proto: onnx.NodeProto) -> str:
    return f"{domain_of(proto.domain)}.{proto.op_type}"


def opsets_of(model: onnx.ModelProto) -> dict[str, int]:
    return {domain_of(entry.domain): entry.version for entry in model.opset_import}


def subgraphs(proto: onnx.NodeProto) -> list[onnx.GraphProto]:
    return [graph for a in proto.attribute for graph in ([a.g] if a.HasField("g") else a.graphs)]


def read_node(proto: onnx.NodeProto, opsets: Mapping[str, int], values: Mapping[str, Any]) -> Node:
    """`values` has the node's inputs and outputs by name. An output sequence becomes one output an item."""
    if subgraphs(proto):
        raise Unsupported("it has a subgraph")
    inputs, outputs = (
        [values[name] if name else None for name in side] for side in (proto.input, proto.output)
    )
    if len(outputs) == 1 and isinstance(outputs[0], list):
        outputs = outputs[0]
    return Node(
        op_name(proto),
        opsets.get(domain_of(proto.domain), 1),
        {a.name: _attribute(onnx.helper.get_attribute_value(a)) for a in proto.attribute},
        [_array(value) if name else None for name, value in zip(proto.input, inputs, strict=True)],
        [None if value is None else _array(value) for value in outputs],
    )


def as_written(array: Array) -> Any:
    """The elements as Python's numbers. A float32 has its shortest digits, as in 0.6 or 1e-05."""
    return (array.astype(str).astype(np.float64) if array.dtype == np.float32 else array).tolist()


def _array(value: Any) -> Array:
    if isinstance(value, onnx.TensorProto):
        return onnx.numpy_helper.to_array(value)
    if not isinstance(value, np.ndarray | np.generic | int | float):
        raise Unsupported("it has a value that is not a tensor")
    return np.asarray(value)


def _attribute(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_attribute, value))
    if isinstance(value, float):
        return as_written(np.array(value, np.float32))
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return value if isinstance(value, int) else _array(value)
