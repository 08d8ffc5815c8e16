"""Holds a kernel file against its shaders and its op, as far as that needs no case."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

from kconsole._api.op import Op, Port
from kconsole._base.errors import InputError, Invalid
from kconsole._base.fields import child
from kconsole._base.text import hint, show
from kconsole._load.cases.ports import leader
from kconsole._load.kernels.kernel_file import Kernel, Launch
from kconsole._load.kernels.shaders import BadShader, PlainShader, blamed, read_shader
from kconsole._wgsl import Resource


@dataclass(frozen=True)
class Linked:
    """A pass with its shader, as that is on disk now."""

    launch: Launch
    shader: PlainShader
    entry: str
    tensors: Mapping[str, Resource]
    """The variables that the entry point uses and `bindings` names."""
    values: Mapping[str, Resource]
    """Those that it uses and `uniforms` fills."""


def link(kernel: Kernel, op: Op) -> list[Linked]:
    """Raises `Invalid` with the key at fault, or `BadShader`."""
    ports = {port.name: port for port in (*op.outputs, *op.inputs)}
    for name in kernel.scratch.keys() & ports.keys():
        raise Invalid(f"scratch.{name}", f"has the name of a port of {op.name}.")
    linked = [_link(launch, kernel, op, ports) for launch in kernel.passes]
    written = {
        each.launch.bindings[name]
        for each in linked
        for name, resource in each.tensors.items()
        if resource.access == "read_write"
    }
    for port in op.outputs:
        if not port.optional and not written & {port.name, port.shares}:
            raise Invalid("passes", f"none binds the output {port.name} to a var<storage, read_write>.")
    return linked


def _known(names: Iterable[str], field: str, known: Collection[str], what: str, shader: PlainShader) -> None:
    for name in (name for name in names if name not in known):
        advice = hint(name, known, f"{what}s")
        raise Invalid(child(field, name), f"{shader.path.name} has no such {what}.{advice}")


def _entry(launch: Launch, shader: PlainShader) -> str:
    names, field = list(shader.module.entry_points), f"{launch.field}.entry"
    if launch.entry is None and len(names) > 1:
        raise Invalid(field, f"is missing, and {shader.path.name} has several: {', '.join(names)}.")
    if launch.entry not in (None, *names):
        advice = hint(str(launch.entry), names, "entry points")
        raise Invalid(field, f"{shader.path.name} has no entry point {show(launch.entry)}.{advice}")
    return launch.entry or names[0]


def _link(launch: Launch, kernel: Kernel, op: Op, ports: Mapping[str, Port]) -> Linked:
    field = launch.field
    try:
        shader = read_shader(launch.shader)
    except BadShader:
        raise
    except InputError as error:
        raise Invalid(f"{field}.shader", str(error)) from None
    entry, module = _entry(launch, shader), shader.module
    used, declared = shader.resources(entry), module.resources.values()
    for name in (r.name for r in declared if r.space == "uniform" and r.name in launch.bindings):
        raise Invalid(child(f"{field}.bindings", name), "is a var<uniform>, so it belongs in `uniforms`.")
    storage = [r.name for r in declared if r.space == "storage"]
    constant = [r.name for r in declared if r.access == "read" and r.name not in launch.bindings]
    _known(launch.bindings, f"{field}.bindings", storage, "storage variable", shader)
    _known(launch.uniforms, f"{field}.uniforms", constant, "uniform variable", shader)
    _known(launch.overrides, f"{field}.overrides", module.overrides, "override", shader)
    targets = [*(port.name for port in (*op.inputs, *op.outputs)), *kernel.scratch]
    for name, target in launch.bindings.items():
        if target not in targets:
            fault = f"{show(target)} is neither a port of {op.name} nor scratch."
            raise Invalid(child(f"{field}.bindings", name), fault + hint(target, targets, "names"))
    with blamed(shader.path):
        reached = module.statically_used(entry)
    for name, override in module.overrides.items():
        if override.required and name in reached and name not in launch.overrides:
            fault = f"is missing, and {shader.path}:{override.line} gives it no default."
            raise Invalid(child(f"{field}.overrides", name), fault)
    for resource in used:
        name, where = resource.name, shader.where(resource)
        if resource.space == "uniform" and name not in launch.uniforms:
            raise Invalid(child(f"{field}.uniforms", name), f"is missing. {where} declares it.")
        if name not in launch.bindings and name not in launch.uniforms:
            fault = f"is missing. {where} declares it, so give it one of {', '.join(targets)}."
            raise Invalid(child(f"{field}.bindings", name), fault)
        if target := launch.bindings.get(name, ""):
            dtypes = leader(op, ports[target]).dtypes if target in ports else [kernel.scratch[target].dtype]
            if not set(dtypes).intersection(shader.dtypes(resource, moves_data=op.moves_data)):
                raise BadShader(f"{where}: {name} is {resource.type}, but {target} is {' or '.join(dtypes)}.")
    tensors, values = ({r.name: r for r in used if r.name in t} for t in (launch.bindings, launch.uniforms))
    return Linked(launch, shader, entry, tensors, values)
