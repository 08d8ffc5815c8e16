"""A plan as `runner.js` takes it. docs/browser.md describes the keys."""

from __future__ import annotations

import math
import struct
from typing import Any

from kconsole._model.plan import Buffer, Plan, Step


def describe_plan(plan: Plan) -> dict[str, Any]:
    return {"buffers": list(map(_buffer, plan.buffers)), "passes": list(map(_step, plan.steps))}


def _buffer(buffer: Buffer) -> dict[str, Any]:
    return {
        "name": buffer.name,
        "role": buffer.role,
        "dtype": buffer.tensor.dtype,
        "shape": buffer.tensor.shape,
        "elementBytes": buffer.tensor.itemsize,
        "bytes": buffer.nbytes,
        "output": buffer.output,
    }


def _step(step: Step) -> dict[str, Any]:
    uniforms = [
        {
            "group": u.group,
            "binding": u.binding,
            "words": [word for (word,) in struct.iter_unpack("<I", u.data)],
        }
        for u in step.uniforms
    ]
    return {
        "label": step.label,
        "prepare": step.prepare,
        "wgsl": step.wgsl,
        "entryPoint": step.entry_point,
        "constants": dict(step.overrides),
        "workgroups": step.grid,
        "workgroupSize": math.prod(step.workgroup_size),
        "uniform": next((u["words"] for u in uniforms if u["group"] == u["binding"] == 0), None),
        "uniforms": uniforms,
        "bindings": [
            {
                "group": slot.group,
                "binding": slot.binding,
                "buffer": slot.buffer,
                "offset": slot.offset,
                "bytes": slot.nbytes,
                "writable": slot.writable,
            }
            for slot in step.slots
        ],
        "barrierBinding": step.barrier_binding,
    }
