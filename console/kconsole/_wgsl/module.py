"""Reflection: what a shader declares, and what each of its compute entry points needs."""

from __future__ import annotations

import functools
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from kconsole._base.text import hint, show
from kconsole._wgsl import tree
from kconsole._wgsl.errors import WgslError
from kconsole._wgsl.evaluator import Evaluator, sole_argument
from kconsole._wgsl.features import used_features
from kconsole._wgsl.outline import Item
from kconsole._wgsl.source import split
from kconsole._wgsl.types import INTEGERS, Opaque, Scalar, Type, round_up, runtime_array
from kconsole._wgsl.values import Value, represented

_CACHED_MODULES = 1024
_CACHED_ENTRY_POINTS = 64
_WORKGROUP_VARIABLE_BYTES = 16


@dataclass(frozen=True)
class Directive:
    """It stands at `source[start:stop]`, its semicolon included."""

    kind: Literal["enable", "requires", "diagnostic"]
    names: tuple[str, ...]
    start: int
    stop: int


@dataclass(frozen=True)
class Override:
    name: str
    id: int | None
    scalar: str
    """It is `bool`, `i32`, `u32`, `f32` or `f16`."""
    required: bool
    """Whether it lacks an initializer."""
    line: int


@dataclass(frozen=True)
class Resource:
    name: str
    group: int
    binding: int
    space: Literal["uniform", "storage", "handle"]
    access: Literal["read", "read_write"]
    type: Type
    line: int


@dataclass(frozen=True)
class EntryPoint:
    workgroup_size: tuple[int, int, int]
    workgroup_bytes: int
    """WebGPU counts the variables that the entry point statically uses, each rounded up to 16 bytes."""
    resources: frozenset[str]
    """The names of those that it statically uses."""
    line: int
    """The line of its `@workgroup_size`."""
    workgroup_variables: tuple[tuple[str, Type], ...]
    """Those that it statically uses, with the sizes that the overrides give their arrays."""


def space_and_access(variable: tree.Variable) -> tuple[str, str]:
    """The address space and access mode of a `var` at module scope."""
    words = [word.name if isinstance(word, tree.Identifier) else "" for word in variable.template]
    return words[0] if words else "handle", words[1] if words[1:] else "read"


def _override_value(override: Override, number: Any) -> Value:
    scalar = Scalar(override.scalar)
    number = number.item() if isinstance(number, np.generic) else number
    try:
        if isinstance(number, int | float) and (scalar not in INTEGERS or number % 1 == 0):
            return Value(scalar, represented(number, scalar))
    except WgslError:
        pass
    message = f"the override {override.name} is {show(number)}, which {scalar} cannot hold"
    raise WgslError(message, override.line)


class Module:
    """A parsed shader. Only `declarations` and `functions` are sure to find a fault in a function's body."""

    def __init__(self, source: str) -> None:
        self._items = [Item(span) for span in split(source)]
        self._named: dict[str, Item] = {}
        directives, entry_points = [], []
        for item in self._items:
            head, (text, start, line) = item.outline.head, item.span
            if isinstance(head, tree.Directive):
                directives.append(Directive(head.kind, head.names, start, start + len(text)))
            elif not isinstance(head, tree.ConstAssert):
                if self._named.setdefault(head.name, item) is not item:
                    raise WgslError(f"{head.name} is declared twice", line + head.line - 1)
                if isinstance(head, tree.Function) and tree.attribute(head.attributes, "compute"):
                    entry_points.append(head.name)
        self._entry_point = functools.lru_cache(_CACHED_ENTRY_POINTS)(self._reflect_entry_point)
        constants = Evaluator(self._named)

        self.directives = tuple(directives)
        self.names: Collection[str] = self._named.keys()
        """The names that are declared at module scope."""
        self.entry_points: Collection[str] = tuple(entry_points)
        """The names of the compute entry points."""
        self.features = used_features(self._items, self._named)
        """Which of `shader-f16` and `subgroups` the code uses, whatever it enables."""
        self.overrides: Mapping[str, Override] = {
            node.name: _override(node, constants) for node in self._variables("override")
        }
        self.resources: Mapping[str, Resource] = {
            node.name: _resource(node, constants)
            for node in self._variables("var")
            if space_and_access(node)[0] in ("uniform", "storage", "handle")
        }

    @functools.cached_property
    def declarations(self) -> tuple[tree.Declaration, ...]:
        """The whole syntax tree, in the order of the source."""
        return tuple(node for node in map(Item.whole, self._items) if not isinstance(node, tree.Directive))

    @functools.cached_property
    def functions(self) -> Mapping[str, tree.Function]:
        """The whole syntax tree of each function."""
        return {node.name: node for node in self.declarations if isinstance(node, tree.Function)}

    def entry_point(self, name: str, overrides: Mapping[str, int | float | bool]) -> EntryPoint:
        """What a compute entry point needs once the overrides, which go by name, have those values."""
        if name not in self.entry_points:
            advice = hint(name, self.entry_points, "compute entry points")
            raise WgslError(f"there is no compute entry point {show(name)}.{advice}")
        return self._entry_point(name, self._override_values(overrides))

    def evaluator(self, overrides: Mapping[str, int | float | bool]) -> Evaluator:
        """The module's types and constants, once the overrides, which go by name, have those values."""
        return Evaluator(self._named, dict(self._override_values(overrides)))

    def head(self, name: str) -> tree.Declaration | tree.Directive:
        """The tree of a module-scope declaration, in which a function's body is left empty."""
        return self._named[name].head()

    def _override_values(self, overrides: Mapping[str, int | float | bool]) -> tuple[tuple[str, Value], ...]:
        values = []
        for key, number in overrides.items():
            if key not in self.overrides:
                raise WgslError(f"there is no override {show(key)}.{hint(key, self.overrides, 'overrides')}")
            values.append((key, _override_value(self.overrides[key], number)))
        return tuple(values)

    def _variables(self, keyword: str) -> Iterator[tree.Variable]:
        for item in self._named.values():
            if getattr(item.outline.head, "keyword", None) == keyword:
                node = item.head()
                assert isinstance(node, tree.Variable)
                yield node

    def statically_used(self, name: str) -> set[str]:
        """The declarations that one reaches. Constants and structs lead to no variable or override."""
        relevant = frozenset(
            key
            for key, item in self._named.items()
            if not isinstance(head := item.outline.head, tree.Struct)
            and getattr(head, "keyword", "") != "const"
        )
        used, pending = {name}, [name]
        while pending:
            found = self._named[pending.pop()].uses(relevant) - used
            used |= found
            pending += sorted(found)
        return used

    def _reflect_entry_point(self, name: str, overrides: tuple[tuple[str, Value], ...]) -> EntryPoint:
        used, given = self.statically_used(name), dict(overrides)
        for override in self.overrides.values():
            if override.required and override.name in used and override.name not in given:
                raise WgslError(f"{name} needs a value for the override {override.name}", override.line)
        constants = Evaluator(self._named, given)
        function = self._named[name].head()
        assert isinstance(function, tree.Function)
        size = tree.attribute(function.attributes, "workgroup_size")
        if size is None or not 1 <= len(size.arguments) <= 3:
            raise WgslError(
                f"{name} needs a @workgroup_size of one to three extents", (size or function).line
            )
        x, y, z, *_ = *map(constants.integer, size.arguments), 1, 1
        if min(x, y, z) < 1:
            raise WgslError(f"{name} has a workgroup size of {x} by {y} by {z}", size.line)
        variables = tuple(
            (node.name, _workgroup_type(node, constants))
            for node in self._variables("var")
            if node.name in used and space_and_access(node)[0] == "workgroup"
        )
        nbytes = sum(round_up(type_.size, _WORKGROUP_VARIABLE_BYTES) for _, type_ in variables)
        resources = frozenset(used.intersection(self.resources))
        return EntryPoint((x, y, z), nbytes, resources, size.line, variables)


def _number(node: tree.Variable, name: str, constants: Evaluator) -> int | None:
    if (attribute := tree.attribute(node.attributes, name)) is None:
        return None
    if (number := constants.integer(sole_argument(attribute))) < 0:
        raise WgslError(f"@{name} cannot be {number}", attribute.line)
    return number


def _override(node: tree.Variable, constants: Evaluator) -> Override:
    scalar = constants.value(tree.Identifier(node.line, node.name)).type
    return Override(node.name, _number(node, "id", constants), str(scalar), not node.initializer, node.line)


def _stored_type(node: tree.Variable, constants: Evaluator) -> Type:
    if node.type is None:
        raise WgslError(f"var {node.name} needs a type", node.line)
    type_ = constants.type(node.type)
    if node.template and type_.size == 0:
        raise WgslError(f"{node.name} has the type {type_}, which has no layout in memory", node.line)
    if not node.template and not isinstance(type_, Opaque):
        raise WgslError(f"var {node.name} needs an address space, such as var<private>", node.line)
    return type_


def _workgroup_type(node: tree.Variable, constants: Evaluator) -> Type:
    if runtime_array(type_ := _stored_type(node, constants)):
        raise WgslError(f"{node.name} is in workgroup memory, so its array needs a size", node.line)
    return type_


def _resource(node: tree.Variable, constants: Evaluator) -> Resource:
    type_ = _stored_type(node, constants)
    group, binding = _number(node, "group", constants), _number(node, "binding", constants)
    if group is None or binding is None:
        raise WgslError(f"{node.name} needs a @group and a @binding", node.line)
    match space_and_access(node):
        case ("storage" as space, "read_write" as access):
            return Resource(node.name, group, binding, space, access, type_, node.line)
        case ("uniform" | "storage" | "handle" as space, "read"):
            return Resource(node.name, group, binding, space, "read", type_, node.line)
        case (space, access):
            raise WgslError(f"var<{space}> cannot have the access mode {show(access)}", node.line)


@functools.lru_cache(maxsize=_CACHED_MODULES)
def parse(source: str) -> Module:
    """Reads a shader. Raises `WgslError`."""
    return Module(source)
