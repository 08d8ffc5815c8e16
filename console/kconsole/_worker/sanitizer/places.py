"""Words for a line, an invocation and an element."""

from __future__ import annotations

import math
from collections.abc import Collection
from pathlib import PurePath

import numpy as np

from kconsole._model.plan import Buffer, Extent3, Plan, Step
from kconsole._wgsl.types import Array, Matrix, Struct, Type, stride
from kconsole._worker.simulator.events import Dispatch, Site, Variable


def place_of(step: Step, site: Site) -> tuple[str, int | None]:
    """The author's file and line. There is no line where the engine wrote all that led to the site."""
    return site.origin(step) or (step.template, None)


def where(step: Step, site: Site) -> str:
    file, line = place_of(step, site)
    return file if line is None else f"{file}:{line}"


def seen_from(step: Step, site: Site, viewpoint: Site) -> str:
    """A place, as briefly as a message that stands at `viewpoint` can give it."""
    file, line = place_of(step, site)
    if line is None:
        return "in the engine's code"
    return f"at line {line}" if file == place_of(step, viewpoint)[0] else f"at {PurePath(file).name}:{line}"


def _coordinates(flat: int, extents: Extent3) -> str:
    """A number in a row, else as many coordinates as there are dimensions."""
    rank = max((axis + 1 for axis, extent in enumerate(extents) if extent > 1), default=1)
    index = [int(n) for n in np.unravel_index(flat, extents[:rank], order="F")]
    return str(index[0]) if rank == 1 else str(tuple(index))


def workgroup(dispatch: Dispatch, flat: int) -> str:
    return f"workgroup {_coordinates(flat, dispatch.grid)}"


def local_invocation(dispatch: Dispatch, number: int) -> str:
    """`number` is as in `Batch.ids`."""
    size = dispatch.step.workgroup_size
    return f"invocation {_coordinates(number % math.prod(size), size)}"


def invocation(dispatch: Dispatch, number: int) -> str:
    group = number // math.prod(dispatch.step.workgroup_size)
    return f"{local_invocation(dispatch, number)} of {workgroup(dispatch, group)}"


def buffer_named(plan: Plan, name: str) -> Buffer:
    return next(buffer for buffer in plan.buffers if buffer.name == name)


def element(plan: Plan, variable: Variable, offset: int) -> str:
    """The tensor's element at that byte of a storage variable, or the part of any other variable."""
    if variable.slot is None:
        return variable.name + _path(variable.type, offset)
    buffer = buffer_named(plan, variable.slot.buffer)
    tensor, name = buffer.tensor, buffer.output or buffer.name
    flat = (variable.slot.offset + offset) // tensor.itemsize
    if flat >= tensor.size:
        return f"element {flat:,} of {name}"
    return f"{name}{[int(n) for n in np.unravel_index(flat, tensor.shape)] or ''}"


def _path(type_: Type, offset: int) -> str:
    if isinstance(type_, Array | Matrix):
        index, rest = divmod(offset, stride(type_.element))
        return f"[{index}]{_path(type_.element, rest)}"
    if isinstance(type_, Struct):
        member = next(member for member in reversed(type_.members) if member.offset <= offset)
        return f".{member.name}{_path(member.type, offset - member.offset)}"
    return ""


def lane_counts(counts: Collection[int]) -> str:
    *most, last = map(str, sorted(counts))
    return f"subgroups of {', '.join(most)}{' and ' if most else ''}{last}"
