"""A case before it is written out: a call of an op, cheap to make and to put to its variants."""

from __future__ import annotations

import operator
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from kconsole._api.op import Example, Op
from kconsole._api.passes import Pass, Slow, Wrong
from kconsole._api.problem import Call
from kconsole._api.tensor import Array, Arrays, Shape, Tensor
from kconsole._base.arrays import as_json, cast
from kconsole._base.errors import Invalid
from kconsole._load.cases.attributes import read_attributes
from kconsole._load.cases.calls import make_attrs
from kconsole._load.cases.outputs import Declared, output_dtypes, output_extents, port_tensor
from kconsole._load.cases.parse import parse_case
from kconsole._model.case import PROBE, Case
from kconsole._plan.selector import Selector
from kconsole._plan.steps import workgroup_count


@dataclass(frozen=True, eq=False)
class Draft:
    call: Call[Any]
    attrs: Mapping[str, Any]
    """As a case file holds them."""
    tunables: Mapping[str, Any] = field(default_factory=dict)
    values: Arrays = field(default_factory=dict)
    """The inputs that are spelt out. The op draws the others."""
    data_dependent: frozenset[str] = frozenset()
    """The outputs whose shapes are left to the data."""
    recipes: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """For inputs that are not spelt out, the keys of a case file that say how they are made."""

    @property
    def elements(self) -> int:
        """Of the largest port."""
        return max(tensor.size for tensor in (*self.call.inputs.values(), *self.call.outputs.values()))

    def raw(self, name: str, preset: str) -> dict[str, Any]:
        """The case in the file format."""
        inputs = {port: _port(tensor, self.values.get(port)) for port, tensor in self.call.inputs.items()}
        for port in self.recipes.keys() - self.values.keys():
            inputs[port] |= self.recipes[port]
        outputs = {port: _port(tensor, None) for port, tensor in self.call.outputs.items()}
        for port in self.data_dependent:
            del outputs[port]["shape"]
        extras = {"attrs": dict(self.attrs), "tunables": dict(self.tunables)}
        extras = {key: table for key, table in extras.items() if table}
        return {"name": name, "preset": preset, **extras, "inputs": inputs, "outputs": outputs}

    def case(self, op: Op, name: str = PROBE, preset: str = PROBE) -> Case:
        return parse_case(self.raw(name, preset), op, stem=preset)


@dataclass(frozen=True)
class LegalAnswer:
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
                array = cast(np.asarray(given), dtypes[port.name])
                tensor = port_tensor(port, dtypes[port.name], array.shape)
                inputs[port.name] = replace(tensor, values=tuple(array.ravel().tolist()))
            elif min(given, default=0) < 0:
                raise Invalid(f"inputs.{port.name}.shape", "has a negative extent.")
            else:
                inputs[port.name] = port_tensor(port, dtypes[port.name], _shape(given))
        elif not port.optional:
            raise Invalid(f"inputs.{port.name}", "is missing.")
    written = as_json(example.attrs)
    attrs = make_attrs(op, read_attributes({"attrs": written}, op, lambda *_: None))
    ports = [port for port in op.outputs if port.name in dtypes]
    shapes = {name: _shape(shape) for name, shape in example.outputs.items()}
    declared = {port.name: Declared(dtypes[port.name], shapes.get(port.name)) for port in ports}
    output_dtypes(op, inputs, attrs, declared)
    extents = output_extents(op, inputs, attrs, declared)
    # Until the inputs are drawn, an extent that depends on them is taken to be as large as they are.
    most = max((tensor.size for tensor in inputs.values()), default=1)
    guesses = {name: tuple(most if n is None else n for n in shape) for name, shape in extents.items()}
    outputs = {p.name: port_tensor(p, dtypes[p.name], guesses[p.name], inputs) for p in ports}
    counted = frozenset(name for name, shape in extents.items() if None in shape)
    # The case will state these shapes, and the rule may refuse an output only once it sees one.
    declared |= {name: Declared(dtypes[name], guesses[name]) for name in outputs.keys() - counted}
    output_extents(op, inputs, attrs, declared)
    return Draft(Call(inputs, outputs, attrs), written, data_dependent=counted)


def ask(op: Op, variant: int, draft: Draft, selector: Selector) -> LegalAnswer | None:
    """None where the variant is wrong. Nothing is rendered, so an answer may yet pass a limit."""
    call = draft.call
    if not any(tensor.size for tensor in call.outputs.values()):
        return None
    tunables = {tunable.name: tunable.default for tunable in op.tunables} | dict(draft.tunables)
    try:
        answer = selector.answer(op, op.variants[variant], call, tunables)
        if isinstance(answer, Wrong):
            return None
        passes = answer.passes if isinstance(answer, Slow) else answer
        if any(step.iterations > selector.adapter.device.limits["maxLoopIterations"] for step in passes):
            return None
        return LegalAnswer(variant, isinstance(answer, Slow), [s for s in passes if workgroup_count(s) != 0])
    except BaseException:
        return LegalAnswer(variant, False, ())  # It does not object, and the run reports what it raised.


def _shape(extents: Any) -> Shape:
    return tuple(map(operator.index, extents))


def _port(tensor: Tensor, values: Array | None) -> dict[str, Any]:
    port: dict[str, Any] = {"dtype": tensor.dtype, "shape": list(tensor.shape)}
    flat = tensor.values if values is None else values.ravel()
    if flat is not None and tensor.size:
        written = [str(value) for value in as_json(flat)] if tensor.dtype == "int64" else as_json(flat)
        port["data"] = {"kind": "values", "values": written}
    return port
