"""Holds an op's reference against onnxruntime's CPU provider. It needs no device."""

import functools

import numpy as np
import onnx
import onnxruntime as ort
from onnxruntime.capi.onnxruntime_pybind11_state import get_all_operator_schema, get_all_opkernel_def

from kconsole._base.arrays import as_json
from kconsole._load.cases.parse import parse_case
from kconsole._load.cases.ports import leader
from kconsole._load.onnx.node import STANDARD, domain_of
from kconsole._load.onnx.schemas import plain_name, positions, schema_of
from kconsole._worker.check.dataset import case_dataset

RTOL = {"float32": 1e-4, "float16": 4e-3}


class Refused(Exception):
    """onnxruntime has no kernel for the call, or rejects it."""


def make_case(op, inputs, attrs=None, outputs=None, *, dtype="float32", seed=0):
    """Each input is an array, or a shape for the op to draw: in `dtype`, else in its port's first.

    `outputs` is a list of names, or a dict of their tables as in a case file. The default is the required.
    """
    tables = {}
    for port in (port for port in op.inputs if port.name in inputs):
        given, head = inputs[port.name], leader(op, port)
        default = tables.get(head.name, {}).get("dtype") or (
            dtype if dtype in head.dtypes else head.dtypes[0]
        )
        if isinstance(given, np.ndarray | np.generic):
            array = np.asarray(given)
            array = array if array.dtype.name in head.dtypes else array.astype(default)
            data = {"data": {"kind": "values", "values": array}}
            tables[port.name] = {"dtype": array.dtype.name, "shape": list(array.shape), **data}
        else:
            tables[port.name] = {"dtype": default, "shape": list(given), "seed": seed * 64 + len(tables)}
    assert tables.keys() == inputs.keys(), f"{op.name} has no input {inputs.keys() - tables.keys()}"
    raw = {"name": "call", "attrs": as_json(attrs or {}), "inputs": tables}
    if outputs is not None:
        raw["outputs"] = outputs if isinstance(outputs, dict) else {name: {} for name in outputs}
    return parse_case(raw, op, stem="runtime")


def compare(op, inputs, attrs=None, outputs=None, *, dtype="float32", seed=0, **keywords):
    """`compare_case` on the call that `make_case` makes."""
    return compare_case(op, make_case(op, inputs, attrs, outputs, dtype=dtype, seed=seed), **keywords)


def compare_case(op, case, *, rtol=None, atol=None, **keywords):
    """Assert that the reference gives what onnxruntime does, and return the latter. Raises `Refused`.

    Integers must be within `atol`, or equal. A float's `atol` is by default `rtol` times the mean magnitude.
    """
    dataset = case_dataset(op, case)
    theirs = run_case(op, case, dataset.inputs, **keywords)
    for name, got in theirs.items():
        want = np.asarray(dataset.outputs[name].want)
        assert got.shape == want.shape, f"{name}: onnxruntime gives {got.shape}, the reference {want.shape}"
        if want.dtype.kind != "f" and not atol:
            np.testing.assert_array_equal(want, got.astype(want.dtype), f"{op.name} {name}")
            continue
        relative = RTOL.get(want.dtype.name, 0) if rtol is None else rtol
        want, got = want.astype(np.float64), got.astype(np.float64)
        finite = np.abs(got[np.isfinite(got)])
        absolute = relative * finite.sum() / max(finite.size, 1) + 1e-37 if atol is None else atol
        np.testing.assert_allclose(want, got, relative, absolute, err_msg=f"{op.name} {name}")
    return theirs


def run_case(op, case, arrays, *, edit=None, constants=(), opset=None):
    """onnxruntime's outputs, by port. Raises `Refused`.

    `edit(inputs, attrs)` can change the two dicts in place, by ONNX's names; a variadic input has its port's.
    The inputs in `constants` become initializers.
    """
    domain, _, op_type = op.name.rpartition(".")
    opset = opset or _opsets().get(op.name)
    if opset is None:
        raise Refused(f"onnxruntime does not know {op.name}")
    schema = schema_of(op.name, opset)
    names = [parameter.name for parameter in schema.inputs]
    names += [port.name for port in op.inputs[len(names) :]]
    inputs = {
        names[at]: arrays[port] for port, at in positions(op.inputs, schema.inputs).items() if port in arrays
    }
    attrs, formals = {}, {plain_name(name): name for name in names}
    for name, value in {**case.raw.get("attrs", {}), **case.raw.get("args", {})}.items():
        value = case.attrs.get(name, value)
        if name not in schema.attributes and plain_name(name) in formals and value is not None:
            inputs[formals[plain_name(name)]] = _small_input(op_type, name, value)
        elif name in case.attrs and value is not None:
            attrs[name] = value
    _from_the_outputs(op_type, inputs, attrs, [port.tensor for port in case.outputs.values()])
    if edit:
        edit(inputs, attrs)
    for position, name in enumerate(names):
        if name in inputs:
            inputs[name] = _typed(inputs[name], schema.inputs[min(position, len(schema.inputs) - 1)].types)

    places = {at: port for port, at in positions(op.outputs, schema.outputs).items() if port in case.outputs}
    if op_type == "SplitToSequence":
        places = {0: "sequence"}
    results = [f"{places[at]}.out" if at in places else "" for at in range(max(places) + 1)]
    used = [name if name in inputs else "" for name in names]
    while used and not used[-1]:
        used.pop()
    node = onnx.helper.make_node(op_type, used, results, domain="" if domain == STANDARD else domain)
    node.attribute.extend(_attribute(schema, name, value) for name, value in attrs.items())
    got = _run(node, {STANDARD: 21, domain: opset}, inputs, constants)
    if op_type == "SplitToSequence":
        return dict(zip(case.outputs, got[0], strict=False))
    return dict(zip((places[at] for at in sorted(places)), got, strict=True))


@functools.cache
def _opsets():
    """For each op, the opset of the CPU provider's latest kernel, else that of its latest schema."""
    schemas = sorted((s.since_version, s.domain, s.name) for s in get_all_operator_schema())
    kernels = sorted((k.version_range[0], k.domain, k.op_name) for k in get_all_opkernel_def())
    return {f"{domain_of(domain)}.{name}": version for version, domain, name in (*schemas, *kernels)}


def _small_input(op_type, name, value):
    if name in ("scales", "roi"):
        return np.array(value, np.float32)
    return np.array([value] if op_type == "TopK" else value, np.int64)


def _from_the_outputs(op_type, inputs, attrs, outputs):
    """What a case says only by its outputs' dtypes and shapes."""
    shape = np.array(outputs[0].shape)
    if op_type == "Resize" and not np.size(inputs.get("scales", ())):
        inputs["sizes"] = shape[list(attrs["axes"])] if attrs.get("axes") else shape
    elif op_type == "AffineGrid":
        inputs["size"] = np.array([shape[0], 1, *shape[1:-1]])
    elif op_type == "Split" and "split" not in inputs and "num_outputs" not in attrs:
        inputs["split"] = np.array([tensor.shape[attrs.get("axis", 0)] for tensor in outputs])
    elif op_type == "ConstantOfShape":
        attrs["value"] = np.array([attrs.get("value", 0)], outputs[0].dtype)


def _typed(array, types):
    """An index takes the integer type that the schema has."""
    array = np.asarray(array)
    own = {"float32": "float", "float64": "double"}.get(array.dtype.name, array.dtype.name)
    if f"tensor({own})" not in types and array.dtype.kind in "iu":
        array = array.astype("int64" if "tensor(int64)" in types else "int32")
    return np.array(array, order="C")


def _attribute(schema, name, value):
    if isinstance(value, dict):
        value = np.array(value["values"], object).astype(value["dtype"]).reshape(value["shape"])
    if isinstance(value, np.ndarray):
        return onnx.helper.make_attribute(name, onnx.numpy_helper.from_array(value))
    if name not in schema.attributes:
        raise Refused(f"onnxruntime has no attribute {name}")
    kind = schema.attributes[name].type
    if kind in (onnx.AttributeProto.FLOAT, onnx.AttributeProto.FLOATS):
        value = np.array(value, np.float64).tolist()
    return onnx.helper.make_attribute(name, int(value) if isinstance(value, bool) else value, attr_type=kind)


def _run(node, opsets, inputs, constants):
    helper, fed = onnx.helper, {name: array for name, array in inputs.items() if name not in constants}
    graph = helper.make_graph(
        [node],
        "call",
        [
            helper.make_tensor_value_info(n, helper.np_dtype_to_tensor_dtype(a.dtype), a.shape)
            for n, a in fed.items()
        ],
        [onnx.ValueInfoProto(name=name) for name in node.output if name],
        [onnx.numpy_helper.from_array(inputs[name], name) for name in constants],
    )
    imports = [helper.make_opsetid("" if domain == STANDARD else domain, v) for domain, v in opsets.items()]
    options = ort.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    model = helper.make_model(graph, opset_imports=imports, ir_version=10)
    try:
        return ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"]).run(
            None, fed
        )
    except Exception as error:
        raise Refused(str(error)) from None
