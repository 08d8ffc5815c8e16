"""Turns one of ONNX's node tests into a case, with ONNX's expected outputs pinned."""

import numpy as np
import onnx

import kconsole as kc
from support.onnx_nodes import op_of

ATTRIBUTE_INPUTS = {"axis": "args", "axes": "attrs"}
INDEX_TENSORS = {("ConstantOfShape", "input"), ("ArgMax", "reduced"), ("ArgMin", "reduced")}
STAND_INS = {"int64": "int32", "uint64": "uint32", "uint16": "uint32", "float64": "float32"}

NO_DTYPE = "The case format has no {}"
NOT_EXACT = "Its {} values are not exact in {}"


class LeftOut(Exception):
    """No case would test the same thing. The argument says why."""


def tensors_of(test):
    """The inputs and outputs, each as (ONNX's name, position, array) in a dtype of the case format."""
    node = test.model.graph.node[0]
    schema = onnx.defs.get_schema(node.op_type, test.model.opset_import[0].version)
    ((inputs, outputs),) = test.data_sets
    sides = []
    for names, formals, arrays in (
        (node.input, schema.inputs, inputs),
        (node.output, schema.outputs, outputs),
    ):
        positions = [position for position, name in enumerate(names) if name]
        side = []
        for position, array in zip(positions, arrays, strict=True):
            formal = formals[min(position, len(formals) - 1)].name
            index = (node.op_type, formal) in INDEX_TENSORS
            side.append((formal, position, _storable(np.asarray(array), index, expected=arrays is outputs)))
        sides.append(side)
    return sides


def _storable(array, index, expected):
    """Inputs must be exact. An expected float is rounded, as any result of a float32 kernel is."""
    dtype = "string" if array.dtype == object else array.dtype.name
    if dtype in kc.DTYPES:
        return array
    if dtype not in STAND_INS:
        raise LeftOut(NO_DTYPE.format(dtype))
    stand_in = "uint32" if index else STAND_INS[dtype]
    with np.errstate(all="ignore"):
        narrow = array.astype(stand_in)
    slack = np.finfo(np.float32).eps if expected and dtype == "float64" else 0
    if not np.allclose(narrow, array, rtol=slack, atol=0, equal_nan=True):
        raise LeftOut(NOT_EXACT.format(dtype, stand_in))
    return narrow


def left_out(test):
    """The reason, or None."""
    try:
        tensors_of(test)
    except LeftOut as reason:
        return str(reason)
    return None


def raw_case(test, op):
    assert op.name == f"ai.onnx.{op_of(test)}"
    attrs = {a.name: _plain(onnx.helper.get_attribute_value(a)) for a in test.model.graph.node[0].attribute}
    raw = {"name": test.name, "attrs": attrs, "args": {}, "inputs": {}, "outputs": {}}
    inputs, outputs = tensors_of(test)
    for formal, position, array in inputs:
        if formal in ATTRIBUTE_INPUTS:
            raw[ATTRIBUTE_INPUTS[formal]][formal] = array.item() if formal == "axis" else array.tolist()
        else:
            raw["inputs"][op.inputs[position].name] = _tensor(array)
    for _, position, array in outputs:
        rule = {"tolerance": test.atol, "relTolerance": test.rtol, "allowNaN": True}
        raw["outputs"][op.outputs[position].name] = _tensor(array) | (rule if array.dtype.kind == "f" else {})
    return raw


def _plain(value):
    if isinstance(value, onnx.TensorProto):
        return onnx.numpy_helper.to_array(value).item()
    return value.decode() if isinstance(value, bytes) else value


def _tensor(array):
    data = {"kind": "values", "values": array.ravel().tolist()}
    return {"dtype": array.dtype.name, "shape": list(array.shape), "data": data}
