"""The simulator as a back end. It needs no adapter, and times nothing."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NoReturn

import numpy as np

from kconsole._api.problem import SUBGROUP_MATRIX, SubgroupMatrix
from kconsole._base.errors import InputError
from kconsole._model.adapter import SIMULATED, Adapter
from kconsole._model.plan import Diagnostic, Plan
from kconsole._worker.device.profile import BASELINE_LIMITS, KERNEL_FEATURES, granted
from kconsole._worker.simulator.dispatch import simulate
from kconsole._worker.simulator.observer import Observer

USUAL_LANES = 32
_MATRICES = [
    SubgroupMatrix(component, result, 16, 16, k, USUAL_LANES, USUAL_LANES)
    for component, result, k in (("f16", "f16", 16), ("f16", "f32", 16), ("u8", "u32", 32), ("i8", "i32", 32))
]
_LIMITS = BASELINE_LIMITS | {
    "maxBufferSize": 1 << 30,
    "maxStorageBufferBindingSize": 1 << 30,
    "maxStorageBuffersPerShaderStage": 16,
    "maxComputeWorkgroupStorageSize": 32 << 10,
    "maxComputeInvocationsPerWorkgroup": 1024,
    "maxComputeWorkgroupSizeX": 1024,
    "maxComputeWorkgroupSizeY": 1024,
}


def possible_lanes(plan: Plan, asked: Sequence[int]) -> Sequence[int]:
    """A plan with subgroup matrices is made for its device, and runs only at the sizes that this has."""
    ranges = {range(m.min_lanes, m.max_lanes + 1) for step in plan.steps for m in step.subgroup_matrices}
    if not ranges:
        return asked
    sizes = [1 << power for power in range(2, 8) if all(1 << power in each for each in ranges)]
    return [size for size in sizes if size in asked] or sizes or asked


class SimulatedBackend:
    min_span_us = 0.0

    def __init__(self, profile: str | None) -> None:
        device = granted("simulator", KERNEL_FEATURES | {SUBGROUP_MATRIX}, _LIMITS, profile, _MATRICES)
        self.adapter = Adapter(name="simulator", backend=SIMULATED, type="CPU", driver="", device=device)

    def load(self, plan: Plan) -> SimulatedProgram:
        return SimulatedProgram(plan, possible_lanes(plan, [USUAL_LANES])[-1])


class SimulatedProgram:
    """`run` raises `SimulationError`. A `Harness` fills and inspects the buffers, as it does a device's."""

    warnings: tuple[Diagnostic, ...] = ()

    def __init__(self, plan: Plan, lanes: int = USUAL_LANES, observers: Sequence[Observer] = ()) -> None:
        self.buffers = {buffer.name: np.zeros(buffer.nbytes, np.uint8) for buffer in plan.buffers}
        self._plan, self._lanes, self._observers = plan, lanes, observers

    def write(self, buffer: str, offset: int, data: bytes | memoryview) -> None:
        source = np.frombuffer(data, np.uint8)
        self.buffers[buffer][offset : offset + source.size] = source

    def fill(self, buffer: str, word: int) -> None:
        self.buffers[buffer].view("<u4")[:] = word

    def read(self, buffer: str, offset: int, nbytes: int, copy: int = 0) -> bytes:
        return self.buffers[buffer][offset : offset + nbytes].tobytes()

    def run(self, prepare: bool = False) -> None:
        for step in self._plan.steps:
            if step.prepare == prepare:
                simulate(step, self.buffers, lanes=self._lanes, observers=self._observers)

    def release(self) -> None:
        self.buffers = {}

    def _refuse(self, *_: object, **__: object) -> NoReturn:
        raise InputError("the simulator times nothing.", "Choose another --adapter.")

    replicate = keep = restore = time = time_steps = _refuse
