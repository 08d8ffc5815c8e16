"""The measured ceilings: a plain copy of a kernel's bytes, and its operations as plain multiply-adds."""

from __future__ import annotations

import math
from contextlib import ExitStack
from pathlib import Path

from kconsole._api.op import NoAttrs
from kconsole._api.passes import Pass, read, write
from kconsole._api.problem import Call, Problem
from kconsole._api.tensor import Tensor, ceil_div
from kconsole._model.adapter import Adapter
from kconsole._model.options import Cache
from kconsole._model.plan import Plan
from kconsole._plan.limits import PastLimit
from kconsole._plan.planner import build_plan
from kconsole._worker.memory import free_bytes
from kconsole._worker.timing.clock import Clock
from kconsole._worker.timing.rotation import host_bytes
from kconsole._worker.timing.timer import Timer

_WORKGROUP_SIZE = 256
_MAX_BYTES = 4 << 30
_PATTERN = 0x9E3779B9
CHAINS, DEPTH = 4, 16
"""An iteration takes each of so many vectors through so many multiply-adds."""
_WORKGROUP_FLOPS = 2 * 4 * CHAINS * DEPTH * _WORKGROUP_SIZE
_WORKGROUPS = 16384
"""Up to here more work is more workgroups, which fills a large GPU many times. Then it is longer loops."""
_MAX_FLOPS = 1e13


def copy_plan(nbytes: float, adapter: Adapter) -> Plan | None:
    """Reads half of `nbytes` and writes the other half. None where the device cannot hold that."""
    if not 0 < nbytes <= _MAX_BYTES:
        return None
    vectors = math.ceil(nbytes / 32)
    x, y = Tensor("x", "uint32", (vectors, 4)), Tensor("y", "uint32", (vectors, 4))
    problem = Problem({"x": x}, {"y": y}, NoAttrs(), adapter.device, {})
    passes = []
    for part in problem.windows(vectors, x, y):
        window = range(part.start * 4, part.stop * 4)
        passes.append(
            Pass(
                Path(__file__).with_name("copy.wgsl.jinja"),
                bindings={"x": read(x, 4, window), "y": write(y, 4, window)},
                uniforms={"count": len(part)},
                workgroups=ceil_div(len(part), _WORKGROUP_SIZE),
                workgroup_size=_WORKGROUP_SIZE,
            )
        )
    try:
        return build_plan(passes, problem, adapter)
    except PastLimit:
        return None


def multiply_adds(flops: float, threshold: float = math.inf) -> Pass:
    """A pass of that many operations, to the nearest workgroup. It stores the totals above `threshold`."""
    units = flops / _WORKGROUP_FLOPS
    iterations = max(round(units / _WORKGROUPS), 1)
    return Pass(
        Path(__file__).with_name("multiply_add.wgsl.jinja"),
        bindings={"y": write(Tensor("y", "float32", (_WORKGROUP_SIZE,)))},
        uniforms={"factor": 0.99, "term": 1.0, "threshold": threshold, "iterations": iterations},
        constants={"chains": CHAINS, "depth": DEPTH},
        workgroups=max(round(units / iterations), 1),
        workgroup_size=_WORKGROUP_SIZE,
        iterations=iterations,
    )


def arithmetic_plan(flops: float | None, adapter: Adapter) -> Plan | None:
    """None for less than a workgroup's operations, whose time would be that of the dispatch alone."""
    if not _WORKGROUP_FLOPS <= (flops or 0) <= _MAX_FLOPS:
        return None
    return build_plan([multiply_adds(flops or 0)], Call({}, {}, NoAttrs()), adapter)


def ceiling_timer(clock: Clock, plan: Plan | None, cache: Cache, stack: ExitStack) -> Timer | None:
    """None where there is no plan, or no memory for it."""
    if plan is None or host_bytes([plan], clock.backend.adapter, cache) > free_bytes():
        return None
    try:
        program = clock.backend.load(plan)
        stack.callback(program.release)
        for buffer in (buffer for buffer in plan.buffers if buffer.role == "input"):
            program.fill(buffer.name, _PATTERN)
        program.run()
        return Timer(clock, program, plan, cache)
    except MemoryError:
        return None
