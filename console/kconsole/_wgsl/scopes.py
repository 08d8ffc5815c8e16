"""Resolves identifiers by WGSL's scope rules."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TypeAlias

from kconsole._wgsl import tree

Local: TypeAlias = tree.Variable | tree.TypedName

_TAKE_PLAIN_WORDS = ("builtin", "diagnostic", "interpolate")


def children(node: tree.Node) -> Iterator[tree.Node]:
    """The nodes directly below, in the order of the source."""
    for value in vars(node).values():
        if isinstance(value, tuple):
            yield from (item for item in value if isinstance(item, tree.Node))
        elif isinstance(value, tree.Node):
            yield value


def walk(node: tree.Node) -> Iterator[tree.Node]:
    """The node and all below it, in the order of the source."""
    pending = [node]
    while pending:
        yield (node := pending.pop())
        pending += reversed([*children(node)])


def _steps(node: tree.Node) -> list[tree.Node | tuple[Local] | str]:
    """What to do at a node: visit nodes, declare `(local,)`, and `open` and `close` scopes."""
    match node:
        case tree.Variable():
            return [*children(node), (node,)]
        case tree.Block() | tree.For():
            return ["open", *children(node), "close"]
        case tree.Function(parameters=parameters):
            *header, body = children(node)
            return [*header, "open", *((parameter,) for parameter in parameters), body, "close"]
        case tree.Loop(body=body, continuing=tree.Block() as continuing):
            tail = [*children(continuing), *([node.break_if] if node.break_if else [])]
            return [*node.attributes, "open", *children(body), "open", *tail, "close", "close"]
        case tree.Attribute(name=name) if name in _TAKE_PLAIN_WORDS:
            return []
    return [*children(node)]


def resolve(declaration: tree.Node) -> Iterator[tuple[tree.Identifier, Local | None]]:
    """Each identifier in a module-scope declaration, with the parameter or local declaration that it names.

    None means the module-scope declaration of that name or, failing that, the predeclared one.
    """
    visible: dict[str, list[Local]] = {}
    scopes: list[list[str]] = [[]]
    pending: list[tree.Node | tuple[Local] | str] = [declaration]
    while pending:
        match step := pending.pop():
            case tree.Node():
                if isinstance(step, tree.Identifier):
                    yield step, locals_[-1] if (locals_ := visible.get(step.name)) else None
                pending += reversed(_steps(step))
            case (local,):
                visible.setdefault(local.name, []).append(local)
                scopes[-1].append(local.name)
            case "open":
                scopes.append([])
            case "close":
                for name in scopes.pop():
                    visible[name].pop()


def free_names(declaration: tree.Node) -> frozenset[str]:
    """The module-scope and predeclared names that a declaration uses."""
    return frozenset(identifier.name for identifier, local in resolve(declaration) if local is None)
