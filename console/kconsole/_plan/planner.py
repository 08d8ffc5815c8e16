"""Turns a variant's passes into a plan that is within the device's limits."""

from __future__ import annotations

import re
import struct
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from kconsole._api.passes import Binding, Pass
from kconsole._api.problem import GUARD_BYTES, OFFSET_ALIGNMENT, Call, Device
from kconsole._api.tensor import DTYPES, Tensor, ceil_div, itemsize
from kconsole._model.adapter import Adapter
from kconsole._model.plan import Buffer, Plan, Slot, Step
from kconsole._plan.shader.source import build_source
from kconsole._plan.shader.workgroup_memory import workgroup_bytes

_FREE_INVOCATIONS = 1 << 24
_INVOCATIONS_AN_ELEMENT = 8
_MAX_PASSES = 4096
_IDENTIFIER = re.compile(r"[A-Za-z][A-Za-z0-9_]*")


class PastLimit(Exception):
    """The passes ask more than the device has. The variant is wrong here."""


class BadPass(Exception):
    """The passes break the API's contract."""


def _guarded(nbytes: int) -> int:
    return ceil_div(nbytes, 16) * 16 + GUARD_BYTES


def _within(device: Device, limit: str, needed: int, what: str) -> None:
    if needed > device.limits[limit]:
        raise PastLimit(f"{what.format(f'{needed:,}')}, past {limit} ({device.limits[limit]:,})")


def fold(workgroups: int, limit: int) -> tuple[int, int, int]:
    """A grid of at least `workgroups`, with fewer than one to spare for each row."""
    rows = ceil_div(workgroups, limit)
    return ceil_div(workgroups, rows), rows, 1


def _uniform(name: str, value: Any) -> tuple[str, bytes]:
    if isinstance(value, float | np.floating):
        with np.errstate(over="ignore"):
            return "f32", np.float32(value).tobytes()
    if isinstance(value, np.int32):
        return "i32", value.tobytes()
    if isinstance(value, int | np.integer | np.bool_) and 0 <= int(value) < 1 << 32:
        return "u32", struct.pack("<I", int(value))
    raise BadPass(
        f"uniform {name} is {value!r}; it must be a float, a numpy.int32, or an int that fits a u32"
    )


def _slot(name: str, binding: Binding, device: Device) -> Slot:
    if not isinstance(binding, Binding):
        raise BadPass(f"binding {name} is a {type(binding).__name__}; make it with read, write or atomic")
    tensor = binding.tensor
    if binding.width not in (1, 2, 4, 8):
        raise BadPass(f"binding {name} has width {binding.width}; the widths are 1, 2, 4 and 8")
    if tensor.dtype not in (("int32", "uint32") if binding.access == "atomic" else DTYPES):
        raise BadPass(f"binding {name} cannot have the dtype {tensor.dtype!r}")
    window = range(tensor.size) if binding.window is None else binding.window
    offset = int(window.start) * itemsize(tensor.dtype)
    if offset % OFFSET_ALIGNMENT or window.step != 1 or not 0 <= window.start <= window.stop <= tensor.size:
        raise BadPass(f"binding {name}: {window} must lie in the tensor and start on a multiple of 256 bytes")
    nbytes = _guarded(len(window) * itemsize(tensor.dtype))
    _within(device, "maxStorageBufferBindingSize", nbytes, f"binds {{}} bytes of {name} with its guard")
    return Slot(tensor.name, offset, nbytes, binding.access != "read")


def _step(step: Pass, adapter: Adapter, elements: int) -> Step:
    device, size, groups = adapter.device, int(step.workgroup_size), int(step.workgroups)
    if size < 1 or groups < 0:
        raise BadPass(f"a pass has {groups} workgroups of size {size}")
    for name in (*step.bindings, *step.uniforms):
        if not _IDENTIFIER.fullmatch(name):
            raise BadPass(f"{name!r} cannot be a name in WGSL")
    _within(device, "maxComputeInvocationsPerWorkgroup", size, "has workgroups of {}")
    _within(device, "maxComputeWorkgroupSizeX", size, "has workgroups of {}")
    _within(device, "maxStorageBuffersPerShaderStage", len(step.bindings), "binds {} buffers")
    _within(device, "maxLoopIterations", step.iterations, "loops {} times in one invocation")
    if groups * size > max(_FREE_INVOCATIONS, _INVOCATIONS_AN_ELEMENT * elements):
        raise PastLimit(f"is out of all proportion: {groups * size:,} invocations for {elements:,} elements")
    grid = fold(groups, device.limits["maxComputeWorkgroupsPerDimension"])

    slots = tuple(_slot(name, binding, device) for name, binding in step.bindings.items())
    for slot in slots:
        if slot.writable and sum(other.buffer == slot.buffer for other in slots) > 1:
            raise BadPass(f"a pass writes {slot.buffer} and binds it twice, which WebGPU forbids")
    uniforms = {name: _uniform(name, value) for name, value in step.uniforms.items()}
    block = struct.pack("<II", groups, grid[0]) + b"".join(data for _, data in uniforms.values())

    source = build_source(
        step, tuple((n, type_) for n, (type_, _) in uniforms.items()), device, adapter.dialect
    )
    if missing := source.features - device.features:
        raise PastLimit(f"needs {' and '.join(sorted(missing))}, which the device lacks")
    memory = workgroup_bytes(source.code)
    _within(device, "maxComputeWorkgroupStorageSize", memory, "takes {} bytes of workgroup memory")
    block += bytes(-len(block) % 16)
    return Step(str(step.template), source.wgsl, source.origins, slots, block, grid, size)


def _scratch(passes: Sequence[Pass], call: Call[Any]) -> Mapping[str, Tensor]:
    ports = {**call.inputs, **call.outputs}
    scratch: dict[str, Tensor] = {}
    for binding in (b for step in passes for b in step.bindings.values() if isinstance(b, Binding)):
        tensor = binding.tensor
        known = ports.get(tensor.name) or scratch.setdefault(tensor.name, tensor)
        if ceil_div(tensor.nbytes, 16) > ceil_div(known.nbytes, 16):
            raise BadPass(f"two tensors of different sizes are both named {tensor.name}")
    return scratch


def build_plan(passes: Sequence[Pass], call: Call[Any], adapter: Adapter) -> Plan:
    """Raises `PastLimit`, `BadPass` or `TemplateError`."""
    if not isinstance(passes, Sequence) or not all(isinstance(step, Pass) for step in passes):
        raise BadPass(f"it returned {passes!r:.60}, not a list of Pass, a Slow or a Wrong")
    if len(passes) > _MAX_PASSES:
        raise PastLimit(f"is out of all proportion: {len(passes):,} passes")
    buffers = (
        *(Buffer(t, "input", _guarded(t.nbytes)) for t in call.inputs.values()),
        *(Buffer(t, "output", _guarded(t.nbytes)) for t in call.outputs.values()),
        *(Buffer(t, "scratch", _guarded(t.nbytes)) for t in _scratch(passes, call).values()),
    )
    for buffer in buffers:
        _within(adapter.device, "maxBufferSize", buffer.nbytes, "needs a buffer of {} bytes with its guard")
    elements = sum(buffer.tensor.size for buffer in buffers if buffer.role != "scratch")
    return Plan(buffers, tuple(_step(step, adapter, elements) for step in passes if step.workgroups))
