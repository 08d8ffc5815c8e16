"""One op's passes on another's tensors: the two ends of `Problem.select`."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from kconsole._api.op import Op, Port
from kconsole._api.passes import Pass
from kconsole._api.problem import Call
from kconsole._api.tensor import Tensor, buffer_of, stored_dtype, table
from kconsole._base import fields
from kconsole._base.arrays import as_json
from kconsole._base.errors import InputError, Invalid
from kconsole._load.cases.attributes import read_attributes
from kconsole._load.cases.calls import make_attrs
from kconsole._load.cases.outputs import Declared, output_dtypes, output_extents, port_tensor
from kconsole._load.cases.ports import dtype_without_kernel, require_ports
from kconsole._load.tunables import lacking, parse_value, tunables_of
from kconsole._plan.bindings import check_tensor
from kconsole._plan.limits import PastLimit
from kconsole._plan.planner import ComposedPass, running_passes
from kconsole._plan.steps import label_of


def inner_call(
    op: Op, inputs: Mapping[str, Tensor], outputs: Mapping[str, Tensor], attrs: Mapping[str, Any]
) -> Call[Any]:
    """The call as the op would get it from a case, with each tensor named after its port.

    Raises `Invalid` where the op does not define it, and `PastLimit` where the op lacks its dtypes.
    """
    for side, tensors in (("inputs", inputs), ("outputs", outputs)):
        require_ports(fields.table(tensors, side), side, op)
        for name, tensor in tensors.items():
            check_tensor(tensor, f"`select` of {op.name}: {side}.{name}")
    own = {p.name: _as_port(p, inputs[p.name], "inputs", {}) for p in op.inputs if p.name in inputs}
    declared = {name: Declared(tensor.dtype, tuple(tensor.shape)) for name, tensor in outputs.items()}
    if why := dtype_without_kernel(op, own, declared):
        raise PastLimit(why)
    made = make_attrs(op, read_attributes({"attrs": as_json(attrs)}, op, lambda field, message: None))
    output_dtypes(op, own, made, declared)
    output_extents(op, own, made, declared)
    results = {p.name: _as_port(p, outputs[p.name], "outputs", own) for p in op.outputs if p.name in outputs}
    for name, tensor in results.items():
        if tensor.shares and buffer_of(outputs[name]) != buffer_of(inputs[tensor.shares]):
            raise Invalid(f"outputs.{name}", f"is written in place, so it must be inputs.{tensor.shares}.")
    return Call(own, results, made)


def _as_port(port: Port, given: Tensor, side: str, inputs: Mapping[str, Tensor]) -> Tensor:
    tensor = port_tensor(port, given.dtype, tuple(given.shape), inputs)
    if tensor.itemsize != given.itemsize:
        raise Invalid(
            f"{side}.{port.name}", f"must {'' if tensor.packed else 'not '}be `packed`, as its port is."
        )
    if not port.host:
        return tensor
    if given.data is not None:
        elements = np.frombuffer(given.data, stored_dtype(given)).astype(given.dtype)
        return replace(tensor, values=tuple(elements.tolist()))
    if given.values is None:
        raise Invalid(f"{side}.{port.name}", "is a `host` port, so it must be a table or have `values`.")
    return replace(tensor, values=given.values)


def inner_tunables(op: Op, given: Mapping[str, Any]) -> dict[str, Any]:
    known = tunables_of(op)
    values = {name: tunable.default for name, tunable in known.items()}
    for name, value in fields.table(as_json(given), "tunables").items():
        if name not in known:
            raise Invalid("tunables", lacking(op, name))
        try:
            values[name] = parse_value(known[name], value)
        except InputError as error:
            raise Invalid("tunables", str(error)) from None
    return values


def rebound(
    passes: Sequence[Pass], op: Op, call: Call[Any], outer: Mapping[str, Tensor], scope: str
) -> list[Pass]:
    """The op's passes with the caller's tensors in place of its ports, and its scratch under `scope`."""
    ports = {**call.outputs, **call.inputs}

    def moved(tensor: Tensor) -> Tensor:
        name = buffer_of(tensor)
        if name not in ports:
            if tensor.data is not None:
                return tensor
            return replace(tensor, name=f"{scope}/{tensor.name}", shares=tensor.shares and f"{scope}/{name}")
        given = outer[name]
        if given.values is not None and given.data is None:
            given = table(np.reshape(given.values, given.shape), given.dtype, packed=given.packed)
        if (tensor.dtype, tensor.shape, tensor.itemsize) == (given.dtype, given.shape, given.itemsize):
            return given
        return replace(tensor, name=given.name, shares=buffer_of(given), data=given.data)

    def adopted(step: Pass) -> Pass:
        values = {field.name: getattr(step, field.name) for field in dataclasses.fields(Pass)}
        values["bindings"] = {name: replace(b, tensor=moved(b.tensor)) for name, b in step.bindings.items()}
        values["workgroups"] = moved(groups) if isinstance(groups := step.workgroups, Tensor) else groups
        values["label"] = f"{op.name.rpartition('.')[2]}/{label_of(step)}"
        return ComposedPass(**values, ops=frozenset((op.name, *getattr(step, "ops", ()))))

    return [adopted(step) for step in running_passes(passes)]
