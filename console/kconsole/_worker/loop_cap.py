"""llvmpipe ends long loops early, with no error. A plain shader does not say how long its loops are."""

from __future__ import annotations

import math

from kconsole._api.problem import Device
from kconsole._model.plan import Plan

_LANES = 8
"""So many invocations share the cap."""


def loop_cap_warnings(plan: Plan, flops: float | None, device: Device) -> tuple[str, ...]:
    """For a plan that failed, where its invocations have so much work each that the cap may be why."""
    cap = device.limits["maxLoopIterations"]
    for step in (step for step in plan.steps if step.plain and not isinstance(step.grid, str)):
        work = max(sum(slot.held for slot in step.slots) / 4, flops or 0)
        if work / math.prod((*map(int, step.grid), *step.workgroup_size)) * _LANES > cap:
            return (
                f"this adapter silently ends loops after {cap:,} iterations, which {step.label} may have "
                "reached here. Try a smaller case, a GPU or --adapter chromium",
            )
    return ()
