"""Pairs a shader's storage variables with an op's ports."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from kconsole._api.op import Op, Port
from kconsole._features.draft.entries import Entry, guessed, unknown
from kconsole._features.draft.usage import Usage
from kconsole._wgsl import Resource
from kconsole._wgsl.types import Struct, runtime_array


def holds_parameters(resource: Resource) -> bool:
    """Whether it is filled from `uniforms`, as a read-only struct of fixed size in storage is too."""
    fixed = isinstance(resource.type, Struct) and not runtime_array(resource.type)
    return resource.space == "uniform" or (fixed and resource.access == "read")


def _pair(names: Sequence[str], ports: Sequence[Port], side: str) -> dict[str, Entry]:
    """By name, and the rest by order where their numbers allow it."""
    by_name = {port.name.casefold(): port for port in ports}
    paired = {name: Entry(by_name.pop(name.casefold()).name) for name in names if name.casefold() in by_name}
    rest, free = [name for name in names if name not in paired], list(by_name.values())
    required = [port for port in free if not port.optional and not port.host]
    if len(rest) == len(required):
        free = required
    if len(rest) == len(free) == 1:
        return paired | {rest[0]: Entry(free[0].name)}
    if len(required) <= len(rest) <= len(free):
        why = "by the order of the bindings."
        return paired | {name: guessed(port.name, why) for name, port in zip(rest, free, strict=False)}
    listed = ", ".join(port.name for port in ports) or "none"
    return paired | {name: unknown(f"which of the op's {side} ({listed}), or scratch.") for name in rest}


def pair_bindings(usages: Sequence[Usage], op: Op) -> tuple[dict[str, Entry], dict[str, Resource]]:
    """The port or scratch of each variable, and the variable of each scratch tensor."""
    resources = {r.name: r for usage in usages for r in usage.resources if not holds_parameters(r)}
    names = sorted(resources, key=lambda name: (resources[name].group, resources[name].binding))
    written = [name for name in names if any(name in usage.written for usage in usages)]
    users = Counter(resource.name for usage in usages for resource in usage.resources)
    ports = {port.name for port in (*op.inputs, *op.outputs)}
    handed_on = [name for name in written if users[name] > 1 and name not in (p.name for p in op.outputs)]
    if len(handed_on) == len(written):
        handed_on = []
    scratch = {name + "_" * (name in ports): resources[name] for name in handed_on}
    inputs = _pair([name for name in names if name not in written], op.inputs, "inputs")
    outputs = _pair([name for name in written if name not in handed_on], op.outputs, "outputs")
    if not inputs and any(not (port.host or port.optional) for port in op.inputs):
        advice = "it is read and written in place. Add a pass before this one that copies the input to it."
        outputs = {name: unknown(f"the output, if {advice}") for name in outputs}
    return inputs | outputs | {resource.name: Entry(name) for name, resource in scratch.items()}, scratch
