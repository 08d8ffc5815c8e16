"""The arguments of an entry point: the built-in values of each invocation."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from kconsole._api.tensor import ceil_div
from kconsole._model.plan import Extent3
from kconsole._wgsl import tree
from kconsole._wgsl.arrays import Data
from kconsole._wgsl.errors import WgslError
from kconsole._wgsl.types import U32, Struct, Type, Vector
from kconsole._worker.simulator.errors import Lacking
from kconsole._worker.simulator.events import Indices
from kconsole._worker.simulator.globals import Globals
from kconsole._worker.simulator.machine import Machine

_Source: TypeAlias = Callable[[], Any]


def coordinates(numbers: Indices, extents: Extent3) -> Indices:
    """The x, y and z of invocations or workgroups, from their numbers."""
    return np.array(np.unravel_index(numbers, extents, order="F"))


def _sources(machine: Machine, size: Extent3, grid: Extent3) -> dict[str, tuple[Type, _Source]]:
    def workgroup() -> Indices:
        return coordinates(machine.batch.workgroups, grid)[:, machine.group]

    def local() -> Indices:
        return np.tile(coordinates(np.arange(machine.batch.size), size), len(machine.batch.workgroups))

    def overall() -> Indices:
        return np.array(size, np.int64)[:, None] * workgroup() + local()

    extents, vector = tuple(n * m for n, m in zip(size, grid, strict=True)), Vector(U32, 3)
    return {
        "local_invocation_id": (vector, local),
        "local_invocation_index": (U32, lambda: machine.local),
        "workgroup_id": (vector, workgroup),
        "workgroup_index": (U32, lambda: machine.batch.workgroups[machine.group]),
        "global_invocation_id": (vector, overall),
        "global_invocation_index": (U32, lambda: np.ravel_multi_index(tuple(overall()), extents, order="F")),
        "num_workgroups": (vector, lambda: np.array(grid)[:, None]),
        "subgroup_size": (U32, lambda: [machine.lanes]),
        "subgroup_invocation_id": (U32, lambda: machine.local % machine.lanes),
        "subgroup_id": (U32, lambda: machine.local // machine.lanes),
        "num_subgroups": (U32, lambda: [ceil_div(machine.batch.size, machine.lanes)]),
    }


def entry_argument(
    machine: Machine, globals_: Globals, grid: Extent3, node: tree.TypedName, type_: Type
) -> Callable[[], Data]:
    """What gives a parameter, or a member of one, its value in the current batch."""
    if isinstance(type_, Struct) and isinstance(struct := globals_.module.head(type_.name), tree.Struct):
        pairs = zip(struct.members, type_.members, strict=True)
        members = [entry_argument(machine, globals_, grid, each, member.type) for each, member in pairs]
        return lambda: tuple(member() for member in members)
    sources = _sources(machine, globals_.entry_point.workgroup_size, grid)
    match tree.attribute(node.attributes, "builtin"):
        case tree.Attribute(arguments=(tree.Identifier(name=name),)) if name in sources:
            wanted, source = sources[name]
            if type_ != wanted:
                raise WgslError(f"{name} is a {wanted}, not {type_}", node.line)
            return lambda: np.ascontiguousarray(source(), np.uint32)
    raise Lacking(f"{node.name} is no built-in value that the simulator has", node.line)
