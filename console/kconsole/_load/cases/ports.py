"""Reading a case's inputs and outputs, and matching them to the ports of its op."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Collection, Mapping
from typing import Any

from kconsole._api.op import Op, Port
from kconsole._api.tensor import STORED_DTYPES, Shape, Tensor
from kconsole._base import fields
from kconsole._base.errors import Invalid
from kconsole._base.fields import Warn
from kconsole._base.text import hint
from kconsole._load.cases import sources
from kconsole._load.cases.elements import generate
from kconsole._load.cases.fixtures import Fixtures
from kconsole._load.cases.npy import nearest_dtype, open_npy
from kconsole._load.cases.outputs import FOREIGN_DTYPES, Declared, port_tensor
from kconsole._load.cases.structures import read_structure
from kconsole._model.case import CaseTensor

MAX_RANK = 32
MAX_EXTENT = 2**32 - 1
MAX_TENSOR_BYTES = 2 * 2**30
MAX_HOST_ELEMENTS = 2**16

_INPUT_KEYS = ("dtype", "shape", "data", "dist", "seed", "structure")
_OUTPUT_KEYS = ("dtype", "shape", "data", "dist", "tolerance", "relTolerance", "allowNaN", "observed")


def input_tensors(raw: Mapping[str, Any], op: Op, fixtures: Fixtures) -> dict[str, Tensor]:
    """The dtype and shape of each of the case's inputs, in the op's order."""
    tensors: dict[str, Tensor] = {}
    for port, table in _listed(raw.get("inputs"), "inputs", op):
        where, data = f"inputs.{port.name}", table.get("data")
        if isinstance(data, Mapping) and data.get("kind") == "npy":
            array = open_npy(sources.npy_path(data, f"{where}.data", fixtures), f"{where}.data.file")
            model = tensors.get(port.like or "")
            dtype = model.dtype if model else nearest_dtype(array, leader(op, port).dtypes)
            table = {"dtype": dtype, "shape": array.shape, **table}
        for key in ("dtype", "shape"):
            if key not in table:
                raise fields.missing(table, key, where)
        dtype, shape = _dtype(table["dtype"], where), _shape(table["shape"], where)
        tensors[port.name] = within_limits(port_tensor(port, dtype, shape), where)
    return tensors


def leader(op: Op, port: Port) -> Port:
    """The input whose dtype the port must have, by way of any others, or else the port itself."""
    inputs = {other.name: other for other in op.inputs}
    for _ in inputs:
        port = inputs.get(port.like or "", port)
    return port


def output_tables(
    raw: Mapping[str, Any], op: Op, inputs: Mapping[str, Tensor]
) -> dict[str, Mapping[str, Any]]:
    """What the case writes under each output. Without `outputs`, it asks for those that are not optional.

    An output that has an input's name changes that input, so it is checked whether it is listed or not.
    """
    listed = raw.get("outputs")
    if listed is None:
        listed = {port.name: {} for port in op.outputs if not port.optional}
    in_place = {port.name: None for port in op.outputs if port.name in inputs}
    listed = {**in_place, **fields.table(listed, "outputs")}
    tables = {port.name: table for port, table in _listed(listed, "outputs", op)}
    if not tables:
        raise Invalid("outputs", f"is empty. List at least one of {', '.join(p.name for p in op.outputs)}.")
    return tables


def declared_output(name: str, table: Mapping[str, Any]) -> Declared:
    where, dtype, shape = f"outputs.{name}", table.get("dtype"), table.get("shape")
    return Declared(
        None if dtype is None else _dtype(dtype, where), None if shape is None else _shape(shape, where)
    )


def dtype_without_kernel(op: Op, inputs: Mapping[str, Tensor], outputs: Mapping[str, Declared]) -> str | None:
    """Why the op cannot take these dtypes. Raises `Invalid` where two ports that must agree do not."""
    listed = [(p, "inputs", inputs[p.name].dtype) for p in op.inputs if p.name in inputs]
    listed += [(p, "outputs", d) for p in op.outputs if p.name in outputs and (d := outputs[p.name].dtype)]
    for port, _, dtype in listed:
        if port.like not in inputs:
            dtypes = leader(op, port).dtypes
            if dtype not in dtypes:
                return f"{op.name} has no kernel for {dtype} {port.name}, only for {', '.join(dtypes)}"
    for port, side, dtype in listed:
        if port.like and port.like in inputs and dtype != (wanted := inputs[port.like].dtype):
            raise Invalid(
                f"{side}.{port.name}.dtype", f"is {dtype}, but must be that of {port.like}, {wanted}."
            )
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
    structure = read_structure(raw.get("structure"), tensor, f"{where}.structure", host, warn)
    return CaseTensor(tensor, source, structure=structure), raw


def read_output(
    raw: Mapping[str, Any], tensor: Tensor, case: Mapping[str, Any], fixtures: Fixtures, warn: Warn
) -> tuple[CaseTensor, Mapping[str, Any]]:
    """An output, with the case's tolerances as its defaults, and its table with any `$ref` resolved."""
    where = f"outputs.{tensor.name}"
    source = None
    if raw.get("data") is not None:
        source, data = sources.read_data(raw["data"], tensor, f"{where}.data", fixtures, warn)
        raw = {**raw, "data": data}
    observed = None
    if raw.get("observed") is not None:
        try:
            observed, data = sources.read_data(raw["observed"], tensor, f"{where}.observed", fixtures, warn)
            raw = {**raw, "observed": data}
        except Invalid as fault:  # It decides no verdict, and format 1 lets the key hold anything.
            warn(f"{where}.observed", f"has no effect: {fault}")
    if _dist(raw, where) not in (None, "empty"):
        warn(f"{where}.dist", "has no effect on an output. Pin expected values with data.")
    fields.warn_of_unknown(raw, _OUTPUT_KEYS, where, warn)
    absolute, relative = (_tolerance(key, raw, case, where) for key in ("tolerance", "relTolerance"))
    all_nan = source is not None and raw["data"]["kind"] == "nan"
    allow_nan = fields.flag(raw.get("allowNaN") or all_nan, f"{where}.allowNaN")
    return CaseTensor(tensor, source, absolute, relative, allow_nan, observed=observed), raw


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


def require_ports(names: Collection[str], side: str, op: Op) -> None:
    """Raise `Invalid` unless these are `inputs` or `outputs` of the op, and include all that it needs."""
    ports = {port.name: port for port in (op.inputs if side == "inputs" else op.outputs)}
    for name in names:
        if name not in ports:
            raise Invalid(fields.child(side, name), f"{op.name} has no such port.{hint(name, ports, side)}")
    for name, port in ports.items():
        if name not in names and not port.optional:
            raise Invalid(f"{side}.{name}", f"is missing, and {op.name} needs it.")


def _listed(value: Any, side: str, op: Op) -> list[tuple[Port, Mapping[str, Any]]]:
    listed = fields.table(value, side)
    require_ports(listed, side, op)
    ports = op.inputs if side == "inputs" else op.outputs
    return [(p, fields.table(listed[p.name], f"{side}.{p.name}")) for p in ports if p.name in listed]


def _dtype(value: Any, where: str) -> str:
    return (
        value if value in FOREIGN_DTYPES else fields.choice(value, STORED_DTYPES, f"{where}.dtype", "dtypes")
    )


def _shape(value: Any, where: str) -> Shape:
    where = f"{where}.shape"
    extents = fields.items(value, where)
    if len(extents) > MAX_RANK:
        raise Invalid(where, f"has {len(extents)} extents, past the limit of {MAX_RANK}.")
    return tuple(fields.whole(n, f"{where}[{i}]", 0, MAX_EXTENT) for i, n in enumerate(extents))


def within_limits(tensor: Tensor, where: str) -> Tensor:
    shape, where = _shape(tensor.shape, where), f"{where}.shape"
    if tensor.nbytes > MAX_TENSOR_BYTES:
        size, limit = tensor.nbytes / 2**30 if tensor.size < 2**900 else math.inf, MAX_TENSOR_BYTES >> 30
        raise Invalid(where, f"{list(shape)} takes {size:.4g} GiB, past the limit of {limit} GiB a tensor.")
    if math.prod(filter(None, shape)) > MAX_EXTENT:
        raise Invalid(where, f"{list(shape)} is empty, but its other extents multiply past {MAX_EXTENT}.")
    return tensor
