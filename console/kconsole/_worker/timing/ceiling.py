"""The measured ceiling: a plain copy that moves as many bytes as a kernel does."""

from __future__ import annotations

import math
from contextlib import ExitStack
from pathlib import Path

from kconsole._api.op import NoAttrs
from kconsole._api.passes import Pass, read, write
from kconsole._api.problem import Problem
from kconsole._api.tensor import Tensor, ceil_div
from kconsole._model.options import Cache, Sampling
from kconsole._model.results import Timing
from kconsole._plan.planner import PastLimit, build_plan
from kconsole._worker.timing.clock import Clock
from kconsole._worker.timing.timer import Timer

_TEMPLATE = Path(__file__).with_name("copy.wgsl.jinja")
_WORKGROUP_SIZE = 256
_MAX_BYTES = 4 << 30
_PATTERN = 0x9E3779B9


def time_copy(clock: Clock, nbytes: float, sampling: Sampling, cache: Cache) -> Timing | None:
    with ExitStack() as stack:
        timer = copy_timer(clock, nbytes, cache, stack)
        return timer.measure(sampling) if timer else None


def copy_timer(clock: Clock, nbytes: float, cache: Cache, stack: ExitStack) -> Timer | None:
    """Reads half of `nbytes` and writes the other half. None where the device cannot hold that."""
    if not 0 < nbytes <= _MAX_BYTES:
        return None
    backend = clock.backend
    vectors = math.ceil(nbytes / 32)
    x, y = Tensor("x", "uint32", (vectors, 4)), Tensor("y", "uint32", (vectors, 4))
    problem = Problem({"x": x}, {"y": y}, NoAttrs(), backend.adapter.device, {})
    passes = []
    for part in problem.windows(vectors, x, y):
        window = range(part.start * 4, part.stop * 4)
        passes.append(
            Pass(
                _TEMPLATE,
                bindings={"x": read(x, 4, window), "y": write(y, 4, window)},
                uniforms={"count": len(part)},
                workgroups=ceil_div(len(part), _WORKGROUP_SIZE),
                workgroup_size=_WORKGROUP_SIZE,
            )
        )
    try:
        plan = build_plan(passes, problem, backend.adapter)
    except PastLimit:
        return None
    program = backend.load(plan)
    stack.callback(program.release)
    program.fill("x", _PATTERN)
    program.run()
    return Timer(clock, program, plan, cache)
