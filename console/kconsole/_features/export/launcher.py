"""Writes the JavaScript function that launches plain shaders as a plan does."""

from __future__ import annotations

import json
import re
import struct
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from kconsole._api.tensor import ceil_div
from kconsole._model.plan import Buffer, Plan, Step
from kconsole._wgsl import Type, parse
from kconsole._wgsl.types import Array, Atomic, Matrix, Scalar, Struct, Vector, runtime_array, stride

_TEMPLATE = Path(__file__).with_name("launcher.js.jinja")
_SETTERS = {
    "f32": ("Float32", "<f"),
    "i32": ("Int32", "<i"),
    "u32": ("Uint32", "<I"),
    "f16": ("Uint16", "<H"),
}


def _fields(type_: Type, data: bytes, path: str, offset: int = 0) -> Iterator[tuple[str, int, str, str]]:
    """The `DataView` type, offset, value and name of each scalar. The zeros of an array are left out."""
    if isinstance(type_, Struct):
        for member in type_.members:
            yield from _fields(member.type, data, f"{path}.{member.name}", offset + member.offset)
    elif isinstance(type_, Array | Vector | Matrix):
        step = stride(type_.element)
        for n, start in enumerate(range(offset, offset + (type_.count or 0) * step, step)):
            if any(data[start : start + step]) or not isinstance(type_, Array):
                yield from _fields(type_.element, data, f"{path}[{n}]", start)
    elif isinstance(type_, Scalar | Atomic):
        setter, form = _SETTERS[str(type_.element if isinstance(type_, Atomic) else type_)]
        (value,) = struct.unpack_from(form, data, offset)
        shortest = float(str(np.float32(value))) if isinstance(value, float) else value
        yield setter, offset, json.dumps(shortest), path + ", as the bits of an f16" * (form == "<H")


def _member(holder: str, key: str) -> str:
    return (
        f"{holder}.{key}" if re.fullmatch(r"[A-Za-z_]\w*", key, re.ASCII) else f"{holder}[{json.dumps(key)}]"
    )


def _buffer(buffer: Buffer) -> str:
    return _member("scratch" if buffer.role == "scratch" else "buffers", buffer.name)


def _pass(step: Step, buffers: Mapping[str, Buffer], module: int) -> dict[str, Any]:
    parsed = parse(step.wgsl)
    used = (
        parsed.resources[name] for name in parsed.statically_used(step.entry_point) & parsed.resources.keys()
    )
    resources = {(resource.group, resource.binding): resource for resource in used}
    groups: list[list[dict[str, Any]]] = [[] for _ in range(max((g for g, _ in resources), default=-1) + 1)]

    def constant(group: int, binding: int, data: bytes, usage: str) -> None:
        resource = resources[group, binding]
        fields = list(_fields(resource.type, data, resource.name))
        groups[group].append({"binding": binding, "usage": usage, "size": len(data), "fields": fields})

    for slot in step.slots:
        buffer, resource = buffers[slot.buffer], resources[slot.group, slot.binding]
        if buffer.tensor.data is not None and not runtime_array(resource.type):
            constant(
                slot.group,
                slot.binding,
                buffer.tensor.data[slot.offset :].ljust(slot.nbytes, b"\0"),
                "STORAGE",
            )
        else:
            place = {
                "name": buffer.name,
                "buffer": _buffer(buffer),
                "offset": slot.offset,
                "size": slot.nbytes,
            }
            groups[slot.group].append({"binding": slot.binding, **place})
    for uniform in step.uniforms:
        constant(uniform.group, uniform.binding, uniform.data, "UNIFORM")
    return {
        "module": module,
        "entry": step.entry_point,
        "constants": {key: int(value) if value.is_integer() else value for key, value in step.overrides},
        "groups": groups,
        "grid": _buffer(buffers[step.grid]) if isinstance(step.grid, str) else step.grid,
        "prepare": step.prepare,
    }


def launcher(plan: Plan, shaders: Mapping[str, str], variant: str, case: str) -> str:
    """`shaders` has the name of the exported file for each text of WGSL."""
    buffers = {buffer.name: buffer for buffer in plan.buffers}
    passes = [_pass(step, buffers, list(shaders).index(step.wgsl)) for step in plan.steps]
    sizes = {step.grid: 12 for step in plan.steps if isinstance(step.grid, str)}
    for entry in (entry for each in passes for group in each["groups"] for entry in group if "name" in entry):
        sizes[entry["name"]] = max(sizes.get(entry["name"], 0), entry["offset"] + entry["size"])
    bound = [
        (b, max(sizes[b.name], ceil_div(b.tensor.nbytes, 4) * 4)) for b in plan.buffers if b.name in sizes
    ]
    environment = jinja2.Environment(trim_blocks=True, lstrip_blocks=True, keep_trailing_newline=True)
    environment.filters |= {"js": json.dumps, "comment": lambda text: " ".join(str(text).split())}
    return environment.from_string(_TEMPLATE.read_text("utf-8")).render(
        function="create"
        + "".join(word[0].upper() + word[1:] for word in re.findall("[A-Za-z0-9]+", variant)),
        case=case,
        files=list(shaders.values()),
        features=sorted({feature for step in plan.steps for feature in step.features}),
        given=[(_buffer(buffer), buffer, size) for buffer, size in bound if buffer.role != "scratch"],
        scratch=[(buffer.name, size) for buffer, size in bound if buffer.role == "scratch"],
        indirect={step.grid for step in plan.steps},
        passes=passes,
        prepares=any(step.prepare for step in plan.steps),
    )
