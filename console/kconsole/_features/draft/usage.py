"""How an entry point uses its buffers and its place in the grid."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from kconsole._load.kernels.shaders import PlainShader, blamed
from kconsole._wgsl import Module, Resource, tree
from kconsole._wgsl.scopes import walk

_PLACES = ("global_invocation_id", "workgroup_id")
_READERS = ("arrayLength", "atomicLoad", "subgroupMatrixLoad")


@dataclass(frozen=True, kw_only=True)
class Usage:
    entry: str
    resources: tuple[Resource, ...]
    written: frozenset[str]
    """The variables that it may write."""
    overrides: tuple[str, ...]
    """Those that it uses."""
    workgroup_size: tuple[int | str, ...]
    """An extent that is an override has its name."""
    by_workgroup: bool
    """Whether it finds its work by `workgroup_id` alone, and shares memory or lanes within the workgroup."""
    axes: int
    """How many axes of the grid it reads."""
    rows_along_x: bool
    """Whether it calls something that it takes from the grid's x a row."""


def _root(place: tree.Expression | None) -> str:
    while isinstance(place, tree.Index | tree.Access | tree.Unary):
        place = place.operand if isinstance(place, tree.Unary) else place.base
    return place.name if isinstance(place, tree.Identifier) else ""


def _written(nodes: list[tree.Node]) -> frozenset[str]:
    """A pointer counts as a write, unless it goes straight into a built-in that only reads."""
    calls = (n for n in nodes if isinstance(n, tree.Call) and n.callee.name in _READERS)
    read = {argument for call in calls for argument in call.arguments}
    pointers = (n for n in nodes if isinstance(n, tree.Unary) and n.operator == "&" and n not in read)
    targets = (n.target for n in nodes if isinstance(n, tree.Assignment | tree.Increment))
    return frozenset(map(_root, (*pointers, *targets)))


def _places(module: Module, function: tree.Function) -> dict[str, str]:
    """The built-in that each parameter, or member of one, holds, if that is a place in the grid."""
    structs = {node.name: node.members for node in module.declarations if isinstance(node, tree.Struct)}
    places = {}
    for parameter in function.parameters:
        for each in structs.get(parameter.type.name, (parameter,)):
            builtin = tree.attribute(each.attributes, "builtin")
            if builtin and builtin.arguments and (name := _root(builtin.arguments[0])) in _PLACES:
                places[each.name] = name
    return places


def _letters(root: tree.Node, places: Mapping[str, str]) -> set[str]:
    """The components of the grid that some code reads."""
    return {
        letter
        for node in walk(root)
        if isinstance(node, tree.Access)
        and (getattr(node.base, "name", None) or getattr(node.base, "member", None)) in places
        for letter in node.member
    }


def usage_of(shader: PlainShader, entry: str) -> Usage:
    """Raises `BadShader`."""
    module = shader.module
    with blamed(shader.path):
        function, used = module.functions[entry], module.statically_used(entry)
        overrides = tuple(name for name in module.overrides if name in used)
        reflected = module.entry_point(entry, {n: 1 for n in overrides if module.overrides[n].required})
    nodes = [node for name in used & module.functions.keys() for node in walk(module.functions[name])]
    size = tree.attribute(function.attributes, "workgroup_size")
    assert size
    places = _places(module, function)
    letters = _letters(function.body, places)
    rows = (n for n in walk(function.body) if isinstance(n, tree.Variable) and "row" in n.name.lower())
    shares = reflected.workgroup_bytes > 0 or "subgroups" in module.features
    resources = tuple(shader.resources(entry))
    return Usage(
        entry=entry,
        resources=resources,
        written=_written(nodes) - {resource.name for resource in resources if resource.access == "read"},
        overrides=overrides,
        workgroup_size=tuple(
            name if (name := getattr(written, "name", "")) in overrides else extent
            for written, extent in zip(size.arguments, reflected.workgroup_size, strict=False)
        ),
        by_workgroup=shares and set(places.values()) == {"workgroup_id"},
        axes=3 if "z" in letters else 2 if "y" in letters else 1,
        rows_along_x=any(_letters(variable, places) == {"x"} for variable in rows),
    )
