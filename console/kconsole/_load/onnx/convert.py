"""Turns a node into a call of an op. The op's declaration says where each of its values goes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx

from kconsole._api.op import Op, Port
from kconsole._api.tensor import FLOATS, Array, Arrays
from kconsole._base.arrays import as_json
from kconsole._base.errors import Invalid
from kconsole._load.cases.attributes import coerce, declared_attributes
from kconsole._load.cases.ports import leader
from kconsole._load.onnx.dtypes import narrowed
from kconsole._load.onnx.forms import in_case_form
from kconsole._load.onnx.node import Node, Unsupported, as_written
from kconsole._load.onnx.schemas import Parameter, Schema, plain_name, positions, schema_of

DTYPE_ATTRIBUTES = ("to", "dtype", "output_dtype", "output_datatype")
"""Each is the first output's dtype, as a number of `TensorProto`."""


@dataclass(frozen=True, eq=False)
class Converted:
    """A call with its data, by the op's own names."""

    attrs: Mapping[str, Any]
    args: Mapping[str, Any]
    """The inputs of one number that are attributes here."""
    inputs: Arrays
    outputs: Arrays
    """What the node gave."""
    unnamed: tuple[str, ...] = ()
    """Outputs that the op always has, and the node does not ask for."""

    def outline(self) -> dict[str, Any]:
        """The case in the file format, without a name or any data."""
        inputs, outputs = (
            {name: {"dtype": array.dtype.name, "shape": list(array.shape)} for name, array in side.items()}
            for side in (self.inputs, self.outputs)
        )
        tables = {key: dict(table) for key, table in (("attrs", self.attrs), ("args", self.args)) if table}
        return {**tables, "inputs": inputs, "outputs": outputs | {name: {} for name in self.unnamed}}


def convert(node: Node, op: Op) -> Converted:
    """Raises `Unsupported`. Whether the op defines the call is for its shape rule to say."""
    node = in_case_form(node)
    schema = schema_of(node.op, node.opset)
    inputs, spare = _by_port(op.inputs, schema.inputs, node.inputs)
    outputs, unwanted = _by_port(op.outputs, schema.outputs, node.outputs)
    for name in unwanted:
        raise Unsupported(f"the op has no output for {name}")

    declared = {plain_name(name): (name, kind) for name, (kind, _) in declared_attributes(op).items()}
    attrs, args = {}, {}
    for formal, array in spare.items():
        if not array.size:
            continue
        if plain_name(formal) not in declared:
            raise Unsupported(f"the op has no input for {formal}")
        name, kind = declared[plain_name(formal)]
        if _is_scalar(array, kind):
            args[name] = as_json(as_written(array.reshape(())))
        else:
            attrs[name] = as_json(as_written(array.ravel()))
    ports = {port.name: port for port in op.inputs}
    for name, value in node.attrs.items():
        if name in declared_attributes(op):
            attrs[name] = value
        elif name in ports:  # It became an input in a later opset.
            model = inputs.get(leader(op, ports[name]).name)
            inputs[name] = _as_input(value, model)
        elif not _is_default(schema, name, value):
            raise Unsupported(f"the op has no attribute {name}")

    inputs, outputs = narrowed(op, inputs, outputs)
    if outputs:
        first = next(iter(outputs.values()))
        for name, value in attrs.items():
            if name in DTYPE_ATTRIBUTES and value:
                attrs[name] = int(onnx.helper.np_dtype_to_tensor_dtype(first.dtype))
            elif isinstance(value, np.ndarray):
                attrs[name] = _tensor_attribute(value.astype(first.dtype), literal=not op.inputs)
    unnamed = tuple(port.name for port in op.outputs if not port.optional and port.name not in outputs)
    return Converted(as_json(attrs), args, inputs, outputs, unnamed)


def listed(array: Array) -> dict[str, Any]:
    """The `data` of a case file that spells the array out."""
    flat = array.ravel().tolist()
    return {"kind": "values", "values": list(map(str, flat)) if array.dtype == np.int64 else as_json(flat)}


def _by_port(
    ports: Sequence[Port], parameters: Sequence[Parameter], arrays: Sequence[Array | None]
) -> tuple[dict[str, Array], dict[str, Array]]:
    """The arrays that have a port, and the others by ONNX's names."""
    names = {position: name for name, position in positions(ports, parameters).items()}
    given = {position: array for position, array in enumerate(arrays) if array is not None}
    if any(position >= len(parameters) and position not in names for position in given):
        raise Unsupported(f"it has more than the op's {len(ports)} operands or results")
    matched = {names[position]: array for position, array in given.items() if position in names}
    return matched, {parameters[p].name: array for p, array in given.items() if p not in names}


def _is_scalar(array: Array, annotation: Any) -> bool:
    try:
        coerce(array.item() if array.size == 1 else [], annotation, "")
    except Invalid:
        return False
    return array.size == 1


def _is_default(schema: Schema, name: str, value: Any) -> bool:
    """An integer without a default in its schema is a flag that is off, or a dtype that is not given."""
    attribute = schema.attributes.get(name)
    if attribute is None or attribute.type not in (attribute.INT, attribute.FLOAT, attribute.STRING):
        return False
    default = onnx.helper.get_attribute_value(attribute)
    if isinstance(default, bytes):
        return bool(value == default.decode())
    return bool(np.float32(value) == default if isinstance(default, float) else value == default)


def _as_input(value: Any, model: Array | None) -> Array:
    array = np.asarray(value)
    with np.errstate(over="ignore"):
        if model is not None and (model.dtype.name in FLOATS) == (array.dtype.kind == "f"):
            return array.astype(model.dtype)
    return array.astype(np.float32 if array.dtype.kind == "f" and array.size else np.int64)


def _tensor_attribute(array: Array, *, literal: bool) -> Any:
    """An op without inputs takes a whole tensor, and any other one number."""
    if literal:
        return {"dtype": array.dtype.name, "shape": list(array.shape), "values": listed(array)["values"]}
    return array.item()
