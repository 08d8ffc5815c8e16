"""Renders one pass into a step, and holds it against its shader and the device's limits."""

from __future__ import annotations

import math
import operator
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from kconsole._api.passes import Pass
from kconsole._api.problem import SUBGROUP_MATRIX, Device
from kconsole._api.tensor import Tensor, buffer_of, ceil_div
from kconsole._base.text import hint
from kconsole._model.adapter import Adapter
from kconsole._model.plan import Extent3, Insertion, Slot, Step, Uniform
from kconsole._plan.bindings import plain_bindings, template_params, template_slots
from kconsole._plan.limits import BadPass, PastLimit, within
from kconsole._plan.shader.guards import hide_guards
from kconsole._plan.shader.source import Params, Shader, plain_shader, template_shader
from kconsole._plan.shader.templates import TemplateError
from kconsole._plan.shader.zeroing import zeroing
from kconsole._wgsl import EntryPoint, WgslError

_FREE_INVOCATIONS = 1 << 24
_INVOCATIONS_AN_ELEMENT = 8


def fold(workgroups: int, limit: int) -> Extent3:
    """A grid of at least `workgroups`, with fewer than one to spare for each row."""
    rows = ceil_div(workgroups, limit)
    return ceil_div(workgroups, rows), rows, 1


def _extents(value: Any, field: str, least: int) -> int | Extent3:
    """A count as it is, or one to three extents as three."""
    several = isinstance(value, Sequence) and not isinstance(value, str)
    try:
        numbers = [operator.index(n) for n in value] if several else [int(value)]
        if isinstance(value, float) and 0 < value < 1:  # A division that was not rounded up.
            numbers = []
    except (TypeError, ValueError, OverflowError):
        numbers = []
    if not 1 <= len(numbers) <= 3 or min(numbers) < least:
        raise BadPass(f"`{field}` is {value!r:.60}; it must be 1 to 3 whole numbers, each {least} or more")
    x, y, z, *_ = *numbers, 1, 1
    return (x, y, z) if several else x


def _total(extents: int | Extent3) -> int:
    return extents if isinstance(extents, int) else math.prod(extents)


def workgroup_count(step: Pass) -> int | None:
    """None where the dispatch is indirect."""
    return None if isinstance(step.workgroups, Tensor) else _total(_extents(step.workgroups, "workgroups", 0))


def label_of(step: Pass) -> str:
    return str(step.label) or step.entry_point or Path(step.template).name.partition(".")[0]


def _grid(step: Pass, device: Device) -> tuple[Extent3 | str, str, list[int]]:
    """The grid, the kind of dispatch, and the words of `params` that tell a template about it."""
    if isinstance(tensor := step.workgroups, Tensor):
        if tensor.dtype != "uint32" or tensor.size < 3:
            raise BadPass(f"`workgroups` is {tensor.dtype}{list(tensor.shape)}, not a uint32 tensor of three")
        return buffer_of(tensor), "indirect", [0, 0]
    groups, limit = _extents(step.workgroups, "workgroups", 0), "maxComputeWorkgroupsPerDimension"
    if isinstance(groups, int) and not step.plain:  # Only a template has `group_index`, which unfolds it.
        grid = fold(groups, device.limits[limit])
        return grid, "count", [groups, grid[0]]
    grid = (groups, 1, 1) if isinstance(groups, int) else groups
    within(device, limit, max(grid), "has {} workgroups in one dimension")
    return grid, "grid", [math.prod(grid), *grid[:2]]


def _check_workgroup(size: int | Extent3, step: Pass, device: Device, elements: int) -> None:
    within(device, "maxComputeInvocationsPerWorkgroup", _total(size), "has workgroups of {}")
    for axis, extent in zip("XYZ", (size,) if isinstance(size, int) else size, strict=False):
        within(device, f"maxComputeWorkgroupSize{axis}", extent, "has workgroups of {}")
    invocations = (workgroup_count(step) or 0) * _total(size)
    if invocations > max(_FREE_INVOCATIONS, _INVOCATIONS_AN_ELEMENT * elements):
        raise PastLimit(f"is out of all proportion: {invocations:,} invocations for {elements:,} elements")


def _check_slots(slots: Sequence[Slot], grid: Extent3 | str, device: Device) -> None:
    within(device, "maxStorageBuffersPerShaderStage", len(slots), "binds {} buffers")
    for slot in (slot for slot in slots if slot.writable):
        if sum(other.buffer == slot.buffer for other in slots) > 1:
            raise BadPass(f"a pass writes {slot.buffer} and binds it twice, which WebGPU forbids")
        if slot.buffer == grid:
            raise BadPass(
                f"a pass writes {slot.buffer} and takes its `workgroups` from it, which WebGPU forbids"
            )


def _entry_point(step: Pass, shader: Shader, declared: int | Extent3 | None) -> tuple[str, EntryPoint]:
    module, names = shader.module, list(shader.module.entry_points)
    name = step.entry_point or (names[0] if len(names) == 1 else "main")
    if name not in names:
        advice = hint(str(name), names, "compute entry points")
        raise BadPass(f"`entry_point`: {step.template} has no compute entry point {name!r}.{advice}")
    for key in step.overrides:
        if key not in module.overrides:
            advice = hint(str(key), module.overrides, "overrides")
            raise BadPass(f"`overrides`: {step.template} has no override {key!r}.{advice}")
    values = {key: v.item() if isinstance(v, np.generic) else v for key, v in step.overrides.items()}
    try:
        entry = module.entry_point(name, values)
    except WgslError as error:
        raise TemplateError(f"{shader.where(error.line, step.template)}: {error.message}") from None
    size = entry.workgroup_size
    if declared not in (None, size, math.prod(size)):
        where = shader.where(entry.line, step.template)
        raise BadPass(
            f"`workgroup_size` is {step.workgroup_size}, but {where} has a @workgroup_size of {size}"
        )
    return str(name), entry


def build_step(step: Pass, adapter: Adapter, elements: int) -> Step:
    """`elements` counts those of all the call's ports. Raises `PastLimit`, `BadPass` or `TemplateError`."""
    device = adapter.device
    declared = None if step.workgroup_size is None else _extents(step.workgroup_size, "workgroup_size", 1)
    if declared:  # Before rendering, which an illegal size can make slow.
        _check_workgroup(declared, step, device, elements)
    within(device, "maxLoopIterations", step.iterations, "loops {} times in one invocation")
    grid, dispatch, header = _grid(step, device)

    if step.plain:
        shader = plain_shader(step, adapter)
    else:
        slots: Sequence[Slot] = template_slots(step, device)
        _check_slots(slots, grid, device)
        fields, params = template_params([word % (1 << 32) for word in header], step.uniforms)
        uniforms: tuple[Uniform, ...] = (params,)
        shader = template_shader(step, Params(fields, declared, dispatch), adapter)
    if missing := shader.features - device.features:
        raise PastLimit(f"needs {' and '.join(sorted(missing))}, which the device lacks")
    name, entry = _entry_point(step, shader, declared)
    insertions: Collection[Insertion] = ()
    if step.plain:
        named, uniforms = plain_bindings(step, shader.module.resources, entry.resources, device)
        slots, insertions = hide_guards(shader.wgsl, named, shader.module.resources)
        _check_slots(slots, grid, device)

    _check_workgroup(entry.workgroup_size, step, device, elements)
    within(
        device, "maxComputeWorkgroupStorageSize", entry.workgroup_bytes, "takes {} bytes of workgroup memory"
    )
    within(device, "maxUniformBuffersPerShaderStage", len(uniforms), "binds {} uniform buffers")
    for uniform in uniforms:
        within(device, "maxUniformBufferBindingSize", len(uniform.data), "has {} bytes of uniforms")
    if step.zero_workgroup_memory and adapter.dialect == "naga" and entry.workgroup_variables:
        added, iterations = zeroing(shader.wgsl, shader.module, name, entry)
        within(device, "maxLoopIterations", step.iterations + iterations, "loops {} times in one invocation")
        insertions = (*insertions, *added)
    overrides = ((shader.module.overrides[key], float(value)) for key, value in step.overrides.items())
    return Step(
        label=label_of(step),
        template=str(step.template),
        wgsl=shader.wgsl,
        origins=shader.origins,
        entry_point=name,
        overrides=tuple((o.name if o.id is None else str(o.id), value) for o, value in overrides),
        slots=tuple(slots),
        uniforms=uniforms,
        grid=grid,
        workgroup_size=entry.workgroup_size,
        workgroup_bytes=entry.workgroup_bytes,
        features=shader.features,
        subgroup_matrices=device.subgroup_matrices if SUBGROUP_MATRIX in shader.features else (),
        prepare=bool(step.prepare),
        plain=bool(step.plain),
        zero_workgroup_memory=bool(step.zero_workgroup_memory),
        insertions=tuple(sorted(insertions)),
    )
