"""What ONNX and onnxruntime say of an op, and which of their parameters each of its ports is."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import onnx
from onnxruntime.capi.onnxruntime_pybind11_state import get_all_operator_schema

from kconsole._api.op import Port
from kconsole._load.onnx.node import STANDARD, Unsupported, domain_of


@dataclass(frozen=True)
class Parameter:
    """A formal input or output."""

    name: str
    types: frozenset[str]
    """As ONNX writes them, such as `tensor(float)`."""


@dataclass(frozen=True)
class Schema:
    inputs: tuple[Parameter, ...]
    outputs: tuple[Parameter, ...]
    attributes: Mapping[str, onnx.AttributeProto]
    """Each has its type, and its default if it has one."""


@functools.cache
def schema_of(op: str, opset: int) -> Schema:
    """Raises `Unsupported` where neither library knows the op."""
    domain, _, name = op.rpartition(".")
    found: Any
    if domain == STANDARD and onnx.defs.has(name, opset, ""):
        found = onnx.defs.get_schema(name, opset, "")
    elif known := [schema for schema in _runtime_schemas().get(op, ()) if schema.since_version <= opset]:
        found = max(known, key=lambda schema: schema.since_version)
    else:
        raise Unsupported(f"opset {opset} has no such op")
    inputs, outputs = (
        tuple(Parameter(formal.name, frozenset(formal.types)) for formal in side)
        for side in (found.inputs, found.outputs)
    )
    return Schema(inputs, outputs, {name: _attribute(a) for name, a in found.attributes.items()})


def plain_name(name: str) -> str:
    """What `pastKeyT` and `past_key` have in common."""
    return (name.removesuffix("T") or name).replace("_", "").lower()


def positions(ports: Sequence[Port], parameters: Sequence[Parameter]) -> dict[str, int]:
    """The position of each port in a node. Ports keep ONNX's order, but can leave parameters out."""
    if len(ports) >= len(parameters):
        return {port.name: position for position, port in enumerate(ports)}
    names, found, start = [plain_name(parameter.name) for parameter in parameters], {}, 0
    for port in ports:
        wanted, later = plain_name(port.name), range(start, len(names))
        alike = [i for i in later if names[i] == wanted] or [i for i in later if names[i].startswith(wanted)]
        found[port.name] = alike[0] if alike else start
        start = found[port.name] + 1
    return found


@functools.cache
def _runtime_schemas() -> dict[str, list[Any]]:
    schemas: dict[str, list[Any]] = {}
    for schema in get_all_operator_schema():
        schemas.setdefault(f"{domain_of(schema.domain)}.{schema.name}", []).append(schema)
    return schemas


def _attribute(declared: Any) -> onnx.AttributeProto:
    attribute = onnx.AttributeProto()
    attribute.ParseFromString(declared._default_value)
    attribute.type = int(declared.type)  # type: ignore[assignment]
    return attribute
