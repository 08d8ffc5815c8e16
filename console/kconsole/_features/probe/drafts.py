"""A case before it is written out: a call of an op, cheap to make and to put to its variants."""

from __future__ import annotations

import math
import operator
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from kconsole._api.op import Example, Op
from kconsole._api.passes import Pass, Slow, Wrong
from kconsole._api.problem import Call, Device, Problem
from kconsole._api.tensor import Array, Arrays, Shape, Tensor
from kconsole._base.errors import Invalid
from kconsole._load.cases.attributes import read_attributes
from kconsole._load.cases.calls import broken


@dataclass(frozen=True, eq=False)
class Draft:
    call: Call[Any]
    attrs: Mapping[str, Any]
    """As a case file holds them."""
    tunables: Mapping[str, Any] = field(default_factory=dict)
    values: Arrays = field(default_factory=dict)
    """The inputs that are spelt out. The op draws the others."""

    @property
    def elements(self) -> int:
        """Of the largest port."""
        return max(tensor.size for tensor in (*self.call.inputs.values(), *self.call.outputs.values()))

    def raw(self, name: str, preset: str) -> dict[str, Any]:
        """The case in the file format."""
        inputs = {port: _port(tensor, self.values.get(port)) for port, tensor in self.call.inputs.items()}
        outputs = {port: _port(tensor, None) for port, tensor in self.call.outputs.items()}
        extras = {"attrs": dict(self.attrs), "tunables": dict(self.tunables)}
        extras = {key: table for key, table in extras.items() if table}
        return {"name": name, "preset": preset, **extras, "inputs": inputs, "outputs": outputs}


@dataclass(frozen=True)
class Offer:
    """What a legal variant would do."""

    variant: int
    slow: bool
    passes: Sequence[Pass]


def make_draft(op: Op, example: Example, dtypes: Mapping[str, str]) -> Draft:
    """`dtypes` has an entry for each port in use. Raises `Invalid` where the op does not define the call."""
    inputs = {}
    for port in op.inputs:
        if port.name in example.inputs:
            given = example.inputs[port.name]
            if port.host:
                array = np.asarray(given).astype(dtypes[port.name])
                values = tuple(array.ravel().tolist())
                inputs[port.name] = Tensor(port.name, dtypes[port.name], array.shape, values)
            elif min(given, default=0) < 0:
                raise Invalid(f"inputs.{port.name}.shape", "has a negative extent.")
            else:
                inputs[port.name] = Tensor(port.name, dtypes[port.name], _shape(given))
        elif not port.optional:
            raise Invalid(f"inputs.{port.name}", "is missing.")
    written = plain(example.attrs)
    arguments = read_attributes({"attrs": written}, op, lambda *_: None)
    names = [port.name for port in op.outputs if port.name in dtypes]
    try:
        attrs = op.attrs(**arguments)
        if op.shapes is not None:
            shapes = op.shapes(inputs, attrs)
        elif len({tensor.shape for tensor in inputs.values()}) == 1:
            shapes = dict.fromkeys(names, next(iter(inputs.values())).shape)
        else:
            raise Invalid("inputs", "must have one shape, as the op has no `shapes`.")
        outputs = {name: Tensor(name, dtypes[name], _shape(shapes[name])) for name in names}
    except Invalid:
        raise
    except (Exception, SystemExit) as error:
        raise broken(op, "shapes", op.shapes or op.attrs, error) from error
    return Draft(Call(inputs, outputs, attrs), written)


def ask(op: Op, variant: int, draft: Draft, device: Device) -> Offer | None:
    """None where the variant is wrong. Nothing is rendered, so an offer may yet pass a limit."""
    call = draft.call
    if not any(tensor.size for tensor in call.outputs.values()):
        return None
    tunables = {tunable.name: tunable.default for tunable in op.tunables} | dict(draft.tunables)
    try:
        answer = op.variants[variant](Problem(call.inputs, call.outputs, call.attrs, device, tunables))
        if isinstance(answer, Wrong):
            return None
        passes = answer.passes if isinstance(answer, Slow) else answer
        if any(step.iterations > device.limits["maxLoopIterations"] for step in passes):
            return None
        return Offer(variant, isinstance(answer, Slow), [step for step in passes if step.workgroups])
    except (Exception, SystemExit):
        return Offer(variant, False, ())  # It does not object, and the run reports what it raised.


def plain(value: Any) -> Any:
    """A value as strict JSON holds it."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return "NaN" if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"
    return value


def _shape(extents: Any) -> Shape:
    return tuple(map(operator.index, extents))


def _port(tensor: Tensor, values: Array | None) -> dict[str, Any]:
    port: dict[str, Any] = {"dtype": tensor.dtype, "shape": list(tensor.shape)}
    flat = tensor.values if values is None else values.ravel()
    if flat is not None and tensor.size:
        port["data"] = {"kind": "values", "values": plain(flat)}
    return port
