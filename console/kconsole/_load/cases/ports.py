"""Reading a case's inputs and outputs, and matching them to the ports of its op."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Mapping
from typing import Any

from kconsole._api.op import Op
from kconsole._api.tensor import DTYPES, Tensor
from kconsole._base import fields
from kconsole._base.errors import Invalid
from kconsole._base.fields import Warn
from kconsole._base.text import hint
from kconsole._load.cases import sources
from kconsole._load.cases.elements import generate
from kconsole._load.cases.sources import Fixtures
from kconsole._model.case import CaseTensor

MAX_RANK = 32
MAX_EXTENT = 2**32 - 1
MAX_TENSOR_BYTES = 2 * 2**30
MAX_HOST_ELEMENTS = 2**16

FOREIGN_DTYPES = (
    *("float64", "double", "bfloat16", "int64", "uint64", "uint16", "int4", "uint4", "int2", "uint2"),
    *("float8e4m3fn", "float8e4m3fnuz", "float8e5m2", "float8e5m2fnuz", "float8e8m0", "float4e2m1"),
    *("complex64", "complex128", "string"),
)
"""ONNX has them, and no kernel can."""

_INPUT_KEYS = ("dtype", "shape", "data", "dist", "seed")
_OUTPUT_KEYS = ("dtype", "shape", "data", "dist", "tolerance", "relTolerance", "allowNaN")


def read_tensors(raw: Mapping[str, Any], side: str, op: Op) -> dict[str, Tensor]:
    """The dtype and shape of each of the case's `inputs` or `outputs`, in the op's order."""
    ports = {port.name: port for port in (op.inputs if side == "inputs" else op.outputs)}
    listed = fields.table(raw.get(side), side)
    for name in listed:
        if name not in ports:
            fault = f"{op.name} has no such port.{hint(name, ports, side)}"
            raise Invalid(fields.child(side, name), fault)
    for name, port in ports.items():
        if name not in listed and not port.optional:
            raise Invalid(f"{side}.{name}", f"is missing, and {op.name} needs it.")
    if side == "outputs" and not listed:
        raise Invalid(side, f"is empty. List at least one of {', '.join(ports)}.")
    return {name: _tensor(listed[name], name, f"{side}.{name}") for name in ports if name in listed}


def dtype_without_kernel(op: Op, inputs: Mapping[str, Tensor], outputs: Mapping[str, Tensor]) -> str | None:
    """Why the op cannot take these dtypes. Raises `Invalid` where two ports that must agree do not."""
    listed = [(p, "inputs", inputs[p.name]) for p in op.inputs if p.name in inputs]
    listed += [(p, "outputs", outputs[p.name]) for p in op.outputs if p.name in outputs]
    for port, _, tensor in listed:
        if port.like not in inputs:
            dtypes = next((p.dtypes for p in op.inputs if p.name == port.like), port.dtypes)
            if tensor.dtype not in dtypes:
                return f"{op.name} has no kernel for {tensor.dtype} {port.name}, only for {', '.join(dtypes)}"
    for port, side, tensor in listed:
        if port.like and port.like in inputs and tensor.dtype != (wanted := inputs[port.like].dtype):
            fault = f"is {tensor.dtype}, but must be that of {port.like}, {wanted}."
            raise Invalid(f"{side}.{port.name}.dtype", fault)
    return None


def read_input(
    raw: Mapping[str, Any], tensor: Tensor, host: bool, fixtures: Fixtures, warn: Warn
) -> tuple[CaseTensor, Mapping[str, Any]]:
    """An input, and its table with any `$ref` resolved."""
    where = f"inputs.{tensor.name}"
    source, known = None, _INPUT_KEYS
    dist = _dist(raw, where)
    if raw.get("data") is not None:
        if dist:
            raise Invalid(where, "has both data and dist. Keep one.")
        source, data = sources.read_data(raw["data"], tensor, f"{where}.data", fixtures, warn)
        raw = {**raw, "data": data}
    elif dist:
        source = sources.read_dist(dist, raw, tensor, where, warn)
    sources.read_seed(raw, tensor.name, where)
    fields.warn_of_unknown(
        raw, (*known, *(sources.dist_keys(dist, tensor.dtype) if dist else ())), where, warn
    )
    if host:
        if source is None and tensor.size:
            raise Invalid(f"{where}.data", "is missing. The op reads this input's values to plan its work.")
        if tensor.size > MAX_HOST_ELEMENTS:
            raise Invalid(f"{where}.shape", f"is past this input's limit of {MAX_HOST_ELEMENTS} elements.")
        values = generate(source, tensor).ravel().tolist() if source else ()
        tensor = dataclasses.replace(tensor, values=tuple(values))
    return CaseTensor(tensor, source), raw


def read_output(
    raw: Mapping[str, Any], tensor: Tensor, case: Mapping[str, Any], fixtures: Fixtures, warn: Warn
) -> tuple[CaseTensor, Mapping[str, Any]]:
    """An output, with the case's tolerances as its defaults, and its table with any `$ref` resolved."""
    where = f"outputs.{tensor.name}"
    source = None
    if raw.get("data") is not None:
        source, data = sources.read_data(raw["data"], tensor, f"{where}.data", fixtures, warn)
        raw = {**raw, "data": data}
    if _dist(raw, where) not in (None, "empty"):
        warn(f"{where}.dist", "has no effect on an output. Pin expected values with data.")
    fields.warn_of_unknown(raw, _OUTPUT_KEYS, where, warn)
    absolute, relative = (_tolerance(key, raw, case, where) for key in ("tolerance", "relTolerance"))
    allow_nan = fields.flag(raw.get("allowNaN") or False, f"{where}.allowNaN")
    return CaseTensor(tensor, source, absolute, relative, allow_nan), raw


def _dist(raw: Mapping[str, Any], where: str) -> str | None:
    dist = raw.get("dist")
    return None if dist is None else fields.choice(dist, sources.DIST_KEYS, f"{where}.dist", "distributions")


def _tolerance(key: str, output: Mapping[str, Any], case: Mapping[str, Any], where: str) -> float | None:
    for table, field in ((output, f"{where}.{key}"), (case, key)):
        if table.get(key) is not None:
            if (value := fields.finite(table[key], field)) < 0:
                raise fields.unexpected(field, "0 or more", value)
            return value
    return None


def _tensor(value: Any, name: str, where: str) -> Tensor:
    raw = fields.table(value, where)
    for key in ("dtype", "shape"):
        if key not in raw:
            raise fields.missing(raw, key, where)
    dtype = raw["dtype"]
    if dtype not in FOREIGN_DTYPES:
        fields.choice(dtype, DTYPES, f"{where}.dtype", "dtypes")
    where = f"{where}.shape"
    extents = fields.items(raw["shape"], where)
    if len(extents) > MAX_RANK:
        raise Invalid(where, f"has {len(extents)} extents, past the limit of {MAX_RANK}.")
    shape = tuple(fields.whole(n, f"{where}[{i}]", 0, MAX_EXTENT) for i, n in enumerate(extents))
    tensor = Tensor(name, dtype, shape)
    if tensor.nbytes > MAX_TENSOR_BYTES:
        size, limit = tensor.nbytes / 2**30 if tensor.size < 2**900 else math.inf, MAX_TENSOR_BYTES >> 30
        raise Invalid(where, f"{list(shape)} takes {size:.4g} GiB, past the limit of {limit} GiB a tensor.")
    if math.prod(filter(None, shape)) > MAX_EXTENT:
        raise Invalid(where, f"{list(shape)} is empty, but its other extents multiply past {MAX_EXTENT}.")
    return tensor
