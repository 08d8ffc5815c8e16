"""Keeps a GPU's clock up while it is timed.

A driver lowers the clock of a GPU that mostly waits, as it does between batches and while NumPy computes a
reference. An H200 under Vulkan starts to sink after 2 s, ends at a sixth of its clock, and climbs again in
steps 0.2 s apart, only under steady load.
"""

from __future__ import annotations

import math
import time
from functools import cached_property
from pathlib import Path

from kconsole._api.op import NoAttrs
from kconsole._api.passes import Pass, write
from kconsole._api.problem import Call
from kconsole._api.tensor import Tensor
from kconsole._plan.planner import build_plan
from kconsole._worker.device.interface import Backend, Program

_TEMPLATE = Path(__file__).with_name("spin.wgsl.jinja")
_WORKGROUPS, _WORKGROUP_SIZE, _STEPS = 128, 64, 20_000
_THROTTLED = 1.02
"""A spin this much slower than the best shows a lowered clock."""
_SETTLED_S = 0.5
"""A clock that has not risen for this long under load is as high as it gets."""
_LOAD_US = 10_000.0


class Clock:
    def __init__(self, backend: Backend) -> None:
        self.backend = backend
        self._best_us: float | None = None

    @cached_property
    def _spin(self) -> Program:
        y = Tensor("y", "uint32", (_WORKGROUPS * _WORKGROUP_SIZE,))
        spin = Pass(
            _TEMPLATE,
            bindings={"y": write(y)},
            uniforms={"steps": _STEPS},
            workgroups=_WORKGROUPS,
            workgroup_size=_WORKGROUP_SIZE,
        )
        program = self.backend.load(build_plan([spin], Call({}, {"y": y}, NoAttrs()), self.backend.adapter))
        program.run()
        return program

    def _spin_us(self, span_us: float, run_us: float) -> float:
        runs = math.ceil(span_us / run_us)
        span = self._spin.time(runs)
        return (span.stamped_us or span.wall_us) / runs

    def warm_up(self) -> None:
        """Returns at once where the clock is still up."""
        if self.backend.adapter.software:
            return
        best, load_us = self._best_us, max(_LOAD_US, self.backend.min_span_us)
        if best and self._spin_us(self.backend.min_span_us * 2, best) <= best * _THROTTLED:
            return
        reached, risen = math.inf, time.monotonic()
        while time.monotonic() - risen < _SETTLED_S and not (best and reached <= best * _THROTTLED):
            took = self._spin_us(load_us, min(best or load_us, reached))
            if took * _THROTTLED < reached:
                risen = time.monotonic()
            reached = min(reached, took)
        self._best_us = best if best and reached <= best * _THROTTLED else reached
