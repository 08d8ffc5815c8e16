"""A call as an ONNX model of many independent nodes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from onnx import AttributeProto, GraphProto, ModelProto, ValueInfoProto, helper, numpy_helper
from peers_record import Work

import kconsole as kc
from kconsole._load.onnx.node import STANDARD
from kconsole._load.onnx.schemas import Parameter, Schema, plain_name, positions, schema_of

IR_VERSION = 10
OPSETS = (21, 24, 18, 9)
"""A provider registers its kernels for some versions of an op only, and 9 has the ops since deprecated."""


def copies_model(tensors: Sequence[kc.Tensor], copies: int) -> bytes:
    """Gives `NAME_0`, `NAME_1` and so on for each input `NAME`."""
    pairs = [(tensor, f"{tensor.name}_{copy}") for copy in range(copies) for tensor in tensors]
    nodes = [helper.make_node("Identity", [tensor.name], [name]) for tensor, name in pairs]
    inputs = [_info(tensor.name, tensor) for tensor in tensors]
    graph = helper.make_graph(nodes, "copies", inputs, [_info(n, t) for t, n in pairs])
    return model_of(graph, 21).SerializeToString()


def operands_of(work: Work, op_type: str, opset: int) -> list[kc.Tensor]:
    """The inputs on the device, in the dtypes that ONNX takes."""
    formals = _schema(work, op_type, opset).inputs
    places = positions(work.op.inputs, formals)
    return [replace(t, dtype=_accepted(t.dtype, formals, places[t.name])) for t in work.operands]


def _schema(work: Work, op_type: str, opset: int) -> Schema:
    domain = work.op.name.rpartition(".")[0]
    return schema_of(f"{domain}.{op_type}", opset if domain == STANDARD else 1)


def _accepted(dtype: str, formals: Sequence[Parameter], at: int) -> str:
    """A case's narrower integers stand in for int64. A variadic parameter is the last."""
    types = formals[min(at, len(formals) - 1)].types
    stands_in = np.dtype(dtype).kind in "iu" and f"tensor({dtype})" not in types and "tensor(int64)" in types
    return "int64" if stands_in else dtype


def op_model(work: Work, op_type: str, nodes: int, opset: int) -> bytes:
    """Node `i` reads `NAME_i` and writes `out_NAME_i`. What ONNX wants on the host is constant."""
    domain, schema = work.op.name.rpartition(".")[0], _schema(work, op_type, opset)
    inputs = {
        at: f"{name}_{{}}"
        for name, at in positions(work.op.inputs, schema.inputs).items()
        if name in work.call.inputs
    }
    outputs = {
        at: f"out_{name}_{{}}"
        for name, at in positions(work.op.outputs, schema.outputs).items()
        if name in work.call.outputs
    }
    constants, attributes = _on_the_host(work, schema)
    inputs |= {at: f"constant{at}" for at in constants}

    def names(side: dict[int, str], node: int) -> list[str]:
        return [side.get(at, "").format(node) for at in range(max(side) + 1)]

    made = [
        helper.make_node(
            op_type, names(inputs, node), names(outputs, node), domain=domain.removeprefix(STANDARD)
        )
        for node in range(nodes)
    ]
    for node in made:
        node.attribute.extend(attributes)
    operands = operands_of(work, op_type, opset)
    graph = helper.make_graph(
        made,
        op_type,
        [_info(f"{tensor.name}_{node}", tensor) for node in range(nodes) for tensor in operands],
        [ValueInfoProto(name=name) for node in made for name in node.output if name],
        [numpy_helper.from_array(array, f"constant{at}") for at, array in constants.items()],
    )
    return model_of(graph, opset).SerializeToString()


def _on_the_host(work: Work, schema: Schema) -> tuple[dict[int, kc.Array], list[AttributeProto]]:
    """The constant inputs by position, and the attributes. Some attributes of a case are inputs in ONNX."""
    places = positions(work.op.inputs, schema.inputs)
    constants = {
        places[name]: work.arrays[name] for name, t in work.call.inputs.items() if t.values is not None
    }
    formals = {plain_name(parameter.name): at for at, parameter in enumerate(schema.inputs)}
    attrs = {name: value for name, value in vars(work.call.attrs).items() if value not in (None, ())}
    if work.name == "Resize" and "scales" not in attrs:
        attrs["sizes"] = [
            work.output.shape[axis] for axis in attrs.get("axes", range(len(work.output.shape)))
        ]
    elif work.name == "Split" and 1 not in constants and "num_outputs" not in attrs:
        attrs["split"] = [tensor.shape[attrs["axis"]] for tensor in work.call.outputs.values()]
    elif work.name == "AffineGrid":
        attrs["size"] = [work.output.shape[0], 1, *work.output.shape[1:-1]]
    elif work.name == "TopK":
        attrs["k"] = [attrs["k"]]
    elif work.name == "ConstantOfShape":
        attrs["value"] = numpy_helper.from_array(np.array([attrs["value"]]).astype(work.output.dtype))
    attributes = []
    for name, value in attrs.items():
        if name in schema.attributes:
            kind = schema.attributes[name].type
            number = {AttributeProto.INT: int, AttributeProto.FLOAT: float}.get(kind)
            attributes.append(helper.make_attribute(name, number(value) if number else value, attr_type=kind))
        elif (at := formals.get(plain_name(name))) is not None:
            constants[at] = np.array(value, np.float32 if name in ("scales", "roi") else np.int64)
    for at, array in constants.items():
        constants[at] = array.astype(_accepted(array.dtype.name, schema.inputs, at))
    return constants, attributes


def _info(name: str, tensor: kc.Tensor) -> ValueInfoProto:
    return helper.make_tensor_value_info(
        name, helper.np_dtype_to_tensor_dtype(np.dtype(tensor.dtype)), tensor.shape
    )


def model_of(graph: GraphProto, opset: int) -> ModelProto:
    imports = [helper.make_opsetid("", opset), helper.make_opsetid("com.microsoft", 1)]
    return helper.make_model(graph, opset_imports=imports, ir_version=IR_VERSION)
