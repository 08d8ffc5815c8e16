"""A plan as `runner.js` takes it. docs/browser.md describes the keys."""

from __future__ import annotations

import struct
from typing import Any

from kconsole._model.plan import Plan


def describe_plan(plan: Plan) -> dict[str, Any]:
    return {
        "buffers": [
            {
                "name": b.name,
                "role": b.role,
                "dtype": b.tensor.dtype,
                "shape": b.tensor.shape,
                "bytes": b.nbytes,
            }
            for b in plan.buffers
        ],
        "passes": [
            {
                "wgsl": step.wgsl,
                "entryPoint": "main",
                "workgroups": step.grid,
                "workgroupSize": step.workgroup_size,
                "uniform": [word for (word,) in struct.iter_unpack("<I", step.uniform)],
                "bindings": [
                    {
                        "binding": n,
                        "buffer": s.buffer,
                        "offset": s.offset,
                        "bytes": s.nbytes,
                        "writable": s.writable,
                    }
                    for n, s in enumerate(step.slots, 1)
                ],
            }
            for step in plan.steps
        ],
    }
