"""Writes a given case as a file would hold it, with what the op can work out filled in."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from kconsole._api.op import Op, Port
from kconsole._api.tensor import STORED_DTYPES, Array
from kconsole._base import fields
from kconsole._base.errors import Invalid
from kconsole._base.text import hint, show
from kconsole._load.cases.given_values import Reader, read_attrs
from kconsole._load.cases.inference import first_example, infer_shape
from kconsole._load.cases.npy import nearest_dtype, open_npy, real_numbers
from kconsole._load.cases.ports import leader
from kconsole._model.given import GivenCase


@dataclass(frozen=True, eq=False)
class GivenForm:
    case: dict[str, Any]
    """Its strings have `$` variables only if there are axes."""
    axes: dict[str, list[int]]
    inferred: Mapping[str, str]
    """For each input whose shape was worked out, that shape as `--shape` takes it."""


def given_form(given: GivenCase, op: Op) -> GivenForm:
    """Raises `Invalid`."""
    ports = {port.name: port for port in (*op.outputs, *op.inputs)}
    for key, names in (("shape", given.shapes), ("dtype", given.dtypes), ("data", given.inputs)):
        for name in (name for name in names if name not in ports):
            in_order = dict.fromkeys(port.name for port in (*op.inputs, *op.outputs))
            fault = f"{op.name} has no such port.{hint(name, in_order, 'ports')}"
            raise Invalid(f"{fields.child('inputs', name.replace('.', '_'))}.{key}", fault)
    reader = Reader(given.sweeps)
    arrays = {name: _array(value, f"inputs.{name}.data") for name, value in given.inputs.items()}
    shapes: dict[str, Sequence[Any]] = {name: array.shape for name, array in arrays.items()}
    for name, shape in given.shapes.items():
        shapes[name] = [reader.number(extent, f"inputs.{name}.shape") for extent in shape]
    attrs, hosts = read_attrs(given.attrs, op, reader)
    if twice := hosts.keys() & arrays.keys():
        raise Invalid(f"attrs.{twice.pop()}", "is given by --input too. Keep one.")
    hosts |= _shape_operand(op, shapes, hosts, arrays)
    shapes = {name: [len(v)] if isinstance(v, list) else [] for name, v in hosts.items()} | shapes
    inferred = _infer(op, shapes, attrs, hosts.keys() | arrays.keys())
    shapes |= inferred
    reader.require_all_used()

    dtypes = _dtypes(given, op, arrays, shapes)
    tables: dict[str, dict[str, Any]] = {name: {} for name in ports}
    for name, table in tables.items():
        table |= {"dtype": dtypes[name]} if name in dtypes else {}
        table |= {"shape": list(shapes[name])} if name in shapes else {}
        if name in hosts:
            values = hosts[name] if isinstance(hosts[name], list) else [hosts[name]]
            table["data"] = {"kind": "values", "values": values}
        elif isinstance(file := given.inputs.get(name), Path):
            table["data"] = {"kind": "npy", "file": reader.literal(str(file))}
        elif name in arrays:
            table["data"] = {"kind": "values", "values": arrays[name]}
    inputs = {port.name: tables[port.name] for port in op.inputs if port.name in shapes}
    asked = given.shapes.keys() | given.dtypes.keys() | given.inputs.keys()
    listed = [port.name for port in op.outputs if not port.optional or port.name in asked]
    outputs = {name: {} if name in inputs else tables[name] for name in listed or [op.outputs[0].name]}
    case = {"name": _name(op, inputs, outputs, attrs), "attrs": attrs, "inputs": inputs, "outputs": outputs}
    taken = {name: ",".join(map(plain, shape)) or "a scalar" for name, shape in inferred.items()}
    return GivenForm(case, {name: list(values) for name, values in given.sweeps.items()}, taken)


def plain(extent: Any) -> str:
    """An extent as it was given, without the `${}` around its arithmetic."""
    return str(extent).removeprefix("${").removesuffix("}")


def _array(value: Any, where: str) -> Array:
    return open_npy(value, where) if isinstance(value, Path) else real_numbers(np.asarray(value), where)


def _shape_operand(
    op: Op, shapes: dict[str, Sequence[Any]], hosts: Mapping[str, Any], arrays: Mapping[str, Array]
) -> dict[str, Any]:
    """An op that reads one list of integers, as ConstantOfShape does, is given the shape of its output."""
    missing = [p for p in op.inputs if p.host and not p.optional and p.name not in (*hosts, *arrays)]
    output = op.outputs[0].name
    if len(missing) == 1 and output in shapes and "int" in leader(op, missing[0]).dtypes[0]:
        return {missing[0].name: list(shapes[output])}
    return {}


def _infer(
    op: Op, shapes: Mapping[str, Sequence[Any]], attrs: Mapping[str, Any], valued: set[str]
) -> dict[str, Sequence[Any]]:
    """The shapes of the inputs that the op needs and that were left out."""
    known = {port.name: shapes[port.name] for port in op.inputs if port.name in shapes and not port.host}
    if not known and op.shapes is None:
        known = {port.name: shapes[port.name] for port in op.outputs if port.name in shapes}
    needed = [port for port in op.inputs if not port.optional or port.name in shapes]
    if hosts := [port.name for port in needed if port.host and port.name not in valued]:
        flags = " ".join(f"--attr {name}=VALUES" for name in hosts)
        raise Invalid(f"attrs.{hosts[0]}", f"is missing. {op.name} reads it to plan its work: pass {flags}.")
    inferred = {}
    for port in (port for port in needed if port.name not in shapes):
        if (shape := infer_shape(op, port.name, known, attrs)) is None:
            raise Invalid(
                f"inputs.{port.name}.shape", f"is missing, and {op.name} needs it.{_sample(op, port)}"
            )
        inferred[port.name] = shape
    return inferred


def _sample(op: Op, port: Port) -> str:
    if (example := first_example(op, port.name)) is None:
        return ""
    needed = [other.name for other in op.inputs if not other.optional and other.name in example.inputs]
    return " For example: " + " ".join(f"--shape {n}={','.join(map(str, example.inputs[n]))}" for n in needed)


def _dtypes(
    given: GivenCase, op: Op, arrays: Mapping[str, Array], shapes: Mapping[str, object]
) -> dict[str, str]:
    """Of each input, and of each output that the op cannot work out.

    A port has its own, else the one for all, else its array's, else the first input's, else its first.
    A mask sets no other port's.
    """
    ports = {port.name: port for port in (*op.outputs, *op.inputs)}
    inputs = [port for port in op.inputs if port.name in shapes]
    free = [p for p in op.outputs if not (p.like or op.dtypes or len(p.dtypes) == 1) and ports[p.name] is p]
    leaders = {port.name: leader(op, port) for port in (*inputs, *free)}
    if given.dtype is not None:
        taken = list(dict.fromkeys(dtype for port in leaders.values() for dtype in port.dtypes))
        if fields.choice(given.dtype, STORED_DTYPES, "--dtype", "dtypes") not in taken and not op.dtypes:
            raise Invalid(
                "--dtype", f"{op.name} has no kernel for {given.dtype}, only for {', '.join(taken)}."
            )
    own = {leader(op, ports[name]).name: dtype for name, dtype in reversed(list(given.dtypes.items()))}
    held = {leader(op, ports[name]).name: arrays[name] for name in reversed(leaders) if name in arrays}
    dtypes: dict[str, str] = {}
    for name, port in leaders.items():
        first = next((d for other, d in dtypes.items() if not ports[other].host and d != "bool"), None)
        of_array = nearest_dtype(held[port.name], port.dtypes) if port.name in held else None
        fitting = (d for d in (given.dtype, of_array, first, port.dtypes[0]) if d and d in port.dtypes)
        model = next((dtypes[other] for other in dtypes if leaders[other] is port), None)
        dtypes[name] = own.get(port.name) or model or next(fitting)
    for name, dtype in given.dtypes.items():
        if fields.choice(dtype, STORED_DTYPES, f"inputs.{name}.dtype", "dtypes") not in (
            known := leader(op, ports[name]).dtypes
        ):
            raise Invalid(f"inputs.{name}.dtype", f"must be one of {', '.join(known)}, not {show(dtype)}.")
    return dtypes | dict(given.dtypes)


def _name(op: Op, inputs: Mapping[str, Any], outputs: Mapping[str, Any], attrs: Mapping[str, Any]) -> str:
    """As in `float32-4096x256-256-axis=1`. It depends on the call alone, not on how it was spelt."""
    ports = [port for port in op.inputs if port.name in inputs]
    typed = [inputs[port.name]["dtype"] for port in ports if not port.like]
    typed += [
        outputs[p.name]["dtype"]
        for p in op.outputs
        if not p.like and "dtype" in outputs.get(p.name, {}) and len(p.dtypes) > 1
    ]
    parts = typed[:1] if len(set(typed)) == 1 else typed
    for port in ports:
        data, shape = inputs[port.name].get("data", {}), _joined(inputs[port.name]["shape"], "x") or "scalar"
        if isinstance(data.get("values"), list):
            parts.append(f"{port.name}={_joined(data['values'], ',')}")
        else:
            parts.append(f"{port.name}={shape}" if port.optional else shape)
            parts += [Path(data["file"]).stem[:40] if "file" in data else port.name] if data else []
    parts += [port.name for port in op.outputs if port.optional and port.name in outputs]
    parts += [f"{name}={_joined(value, ',')}" for name, value in attrs.items()]
    return "-".join(parts) or "call"


def _joined(value: Any, separator: str) -> str:
    if isinstance(value, Mapping):
        return separator.join(_joined(item, separator) for item in value.values())
    if isinstance(value, list):
        return separator.join(_joined(item, separator) for item in value[:32])
    return show(value) if value is None or isinstance(value, bool) else str(value).removesuffix(".0")
