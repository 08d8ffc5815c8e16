"""Binds a pass's tensors and uniforms: where the engine declares them, or where a plain shader does."""

from __future__ import annotations

import re
import struct
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np

from kconsole._api.passes import Binding, Pass
from kconsole._api.problem import GUARD_BYTES, OFFSET_ALIGNMENT, Device
from kconsole._api.tensor import STORED_DTYPES, Tensor, buffer_of, ceil_div
from kconsole._base.text import hint
from kconsole._model.plan import Slot, Uniform
from kconsole._plan.limits import BadPass, within
from kconsole._wgsl import Resource, binding_size, pack
from kconsole._wgsl.types import runtime_array, stride

UniformField: TypeAlias = tuple[str, str, int | None]
"""A field of `params`: its name, its scalar type, and its length if it is an array."""

_IDENTIFIER = re.compile(r"[A-Za-z][A-Za-z0-9_]*")


def guarded_size(nbytes: int) -> int:
    """The bytes of a buffer, or of a template's binding, that holds so much data."""
    return ceil_div(nbytes, 16) * 16 + GUARD_BYTES


def check_tensor(tensor: object, what: str) -> None:
    if not isinstance(tensor, Tensor):
        advice = " Make a `table` of an array." * isinstance(tensor, np.ndarray)
        raise BadPass(f"{what} has a {type(tensor).__name__} in place of a kconsole.Tensor.{advice}")
    shape = tensor.shape
    if not isinstance(shape, Sequence) or not all(isinstance(n, Integral) and int(n) >= 0 for n in shape):
        raise BadPass(
            f"{what} has a tensor whose `shape` is {shape!r:.60}, not whole numbers, each 0 or more"
        )


def check_binding(name: str, binding: Binding) -> None:
    if not isinstance(binding, Binding):
        raise BadPass(f"binding {name} is a {type(binding).__name__}; make it with read, write or atomic")
    tensor, window = binding.tensor, binding.window
    check_tensor(tensor, f"binding {name}")
    if not isinstance(window, range | None):
        raise BadPass(f"binding {name} has a {type(window).__name__} for its `window`, not a range")
    if binding.width not in (1, 2, 4, 8):
        raise BadPass(f"binding {name} has width {binding.width}; the widths are 1, 2, 4 and 8")
    if tensor.dtype not in (("int32", "uint32") if binding.access == "atomic" else STORED_DTYPES):
        raise BadPass(f"binding {name} cannot have the dtype {tensor.dtype!r}")
    if binding.native and tensor.dtype != "float16":
        raise BadPass(f"binding {name} is `native`, which is for float16, not {tensor.dtype}")
    if tensor.data is not None and binding.access != "read":
        raise BadPass(f"binding {name} is a table, which can only be read")
    if window is not None and (
        window.start * tensor.itemsize % OFFSET_ALIGNMENT
        or window.step != 1
        or not 0 <= window.start <= window.stop <= tensor.size
    ):
        raise BadPass(f"binding {name}: {window} must lie in the tensor and start on a multiple of 256 bytes")


def _span(binding: Binding) -> tuple[int, int]:
    """The offset and the bytes of the bound elements."""
    window = range(binding.tensor.size) if binding.window is None else binding.window
    return int(window.start) * binding.tensor.itemsize, len(window) * binding.tensor.itemsize


def template_slots(step: Pass, device: Device) -> tuple[Slot, ...]:
    """Bindings 1, 2 and on of group 0, each with its guard."""
    for name in (*step.bindings, *step.uniforms):
        if not _IDENTIFIER.fullmatch(name):
            raise BadPass(f"{name!r} cannot be a name in WGSL")
    slots = []
    for number, (name, binding) in enumerate(step.bindings.items(), 1):
        offset, held = _span(binding)
        nbytes, writable = guarded_size(held), binding.access != "read"
        within(device, "maxStorageBufferBindingSize", nbytes, f"binds {{}} bytes of {name} with its guard")
        slots.append(Slot(0, number, buffer_of(binding.tensor), offset, nbytes, writable, held))
    return tuple(slots)


def template_params(
    header: Sequence[int], uniforms: Mapping[str, Any]
) -> tuple[tuple[UniformField, ...], Uniform]:
    """The fields of `params` behind the engine's own words, and its binding."""
    block, fields = struct.pack(f"<{len(header)}I", *header), list[UniformField]()
    for name, value in uniforms.items():
        if isinstance(value, list | tuple | range) or (isinstance(value, np.ndarray) and value.ndim == 1):
            scalar, data = _array(name, value)
            block += bytes(-len(block) % 16) + data + bytes(-len(data) % 16 if data else 16)
            fields.append((name, scalar, len(value)))
        else:
            scalar, data = _scalar(name, value)
            block += data
            fields.append((name, scalar, None))
    return tuple(fields), Uniform(0, 0, block + bytes(-len(block) % 16))


def _scalar(name: str, value: Any) -> tuple[str, bytes]:
    if isinstance(value, float | np.floating):
        with np.errstate(over="ignore"):
            return "f32", np.float32(value).tobytes()
    if isinstance(value, np.int32):
        return "i32", value.tobytes()
    if isinstance(value, int | np.integer | np.bool_) and 0 <= int(value) < 1 << 32:
        return "u32", struct.pack("<I", int(value))
    raise BadPass(
        f"uniform {name} is {value!r:.60}; it must be a float, a numpy.int32, an int that fits a u32, "
        "or a flat array of one of those"
    )


def _array(name: str, values: Any) -> tuple[str, bytes]:
    """An empty list has the type u32."""
    samples = values if len(values) else np.zeros(1, getattr(values, "dtype", np.uint32))
    elements = [_scalar(f"{name}[{i}]", value) for i, value in enumerate(samples)]
    if len(scalars := sorted({scalar for scalar, _ in elements})) > 1:
        raise BadPass(f"uniform {name} mixes {' and '.join(scalars)}; its elements must have one type")
    return scalars[0], b"".join(data for _, data in elements)


def _declared(given: Iterable[str], field: str, resources: Mapping[str, Resource], space: str) -> None:
    known = [name for name, resource in resources.items() if resource.space == space]
    for name in given:
        if name not in known:
            advice = hint(str(name), known, f"{space} variables")
            raise BadPass(f"`{field}` has {name!r}, but the shader has no such var<{space}>.{advice}")


def plain_bindings(
    step: Pass, resources: Mapping[str, Resource], used: Iterable[str], device: Device
) -> tuple[dict[str, Slot], tuple[Uniform, ...]]:
    """Those that the entry point uses, the slots by their variables."""
    _declared(step.bindings, "bindings", resources, "storage")
    _declared(step.uniforms, "uniforms", resources, "uniform")
    slots, uniforms, places = {}, [], dict[tuple[int, int], str]()
    for name, resource in ((name, resource) for name, resource in resources.items() if name in used):
        place = resource.group, resource.binding
        if places.setdefault(place, name) != name:
            raise BadPass(
                f"the shader has both {places[place]} and {name} at @group({place[0]}) @binding({place[1]})"
            )
        within(device, "maxBindGroups", resource.group + 1, "uses {} bind groups")
        within(device, "maxBindingsPerBindGroup", resource.binding + 1, "numbers {} bindings in a group")
        if resource.space == "handle":
            raise BadPass(f"the shader's {name} is a {resource.type}, and a pass can bind only buffers")
        field, given = (
            ("uniforms", step.uniforms) if resource.space == "uniform" else ("bindings", step.bindings)
        )
        if name not in given:
            raise BadPass(f"`{field}` lacks {name}, which the shader uses")
        if resource.space == "storage":
            slots[name] = _plain_slot(resource, step.bindings[name], device)
            continue
        try:
            data = pack(resource.type, step.uniforms[name], f"uniforms.{name}")
        except ValueError as error:
            raise BadPass(str(error)) from None
        uniforms.append(Uniform(*place, data + bytes(-len(data) % 16)))
    return slots, tuple(uniforms)


def _plain_slot(resource: Resource, binding: Binding, device: Device) -> Slot:
    name, writable = resource.name, resource.access == "read_write"
    if binding.access != "read" and not writable:
        raise BadPass(f"binding {name} is made with {binding.access}, but the shader declares it read-only")
    offset, held = _span(binding)
    nbytes = binding_size(resource.type, held)
    if nbytes > guarded_size(held):
        raise BadPass(f"binding {name} has {held:,} bytes, but its type {resource.type} takes {nbytes:,}")
    within(device, "maxStorageBufferBindingSize", nbytes, f"binds {{}} bytes of {name}")
    slot = Slot(resource.group, resource.binding, buffer_of(binding.tensor), offset, nbytes, writable, held)
    if (tail := runtime_array(resource.type)) is None:
        return slot
    most = min(nbytes + GUARD_BYTES, guarded_size(held), device.limits["maxStorageBufferBindingSize"])
    length = ceil_div(max(held - tail[0], 0), stride(tail[1].element))
    return replace(slot, guard=(most - nbytes) // 4 * 4, length=length)
