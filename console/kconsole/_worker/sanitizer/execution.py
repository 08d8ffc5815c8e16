"""Runs a plan's steps in the simulator: whole, or each with a sample of its workgroups."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from kconsole._model.plan import Plan, Slot, Step
from kconsole._worker.device.interface import CHUNK_BYTES, Backend
from kconsole._worker.sanitizer.sampling import sample
from kconsole._worker.simulator.dispatch import Buffers, grid_of, simulate
from kconsole._worker.simulator.observer import Observer


@dataclass(frozen=True)
class Reach:
    """How much of a plan ran."""

    simulated: int
    workgroups: int
    """Those of the steps that ran."""
    left_out: tuple[str, ...]
    """The labels of the steps that did not, for want of what an earlier one left unwritten."""

    @property
    def whole(self) -> bool:
        return self.simulated == self.workgroups


def execute(
    plan: Plan, buffers: Buffers, lanes: int, observers: Sequence[Observer], share: float, backend: Backend
) -> Reach:
    """Raises `SimulationError`. The device works out what later steps need of one that runs in part."""
    simulated = workgroups = 0
    incomplete: list[Slot] = []
    left_out = []
    for number, step in enumerate(plan.steps, 1):
        written = [slot for slot in step.slots if slot.writable]
        if _uses(step, incomplete):
            left_out.append(step.label)
            incomplete += written
            continue
        grid = grid_of(step, buffers)
        chosen = sample(grid, share)
        with contextlib.ExitStack() as stack:
            if chosen and backend.adapter.simulated:
                incomplete += written
            elif chosen and any(_uses(later, written) for later in plan.steps[number:]):
                stack.enter_context(_completed_by(backend, plan, step, buffers))
            simulate(step, buffers, lanes=lanes, observers=observers, workgroups=chosen)
        simulated += len(chosen) if chosen else math.prod(grid)
        workgroups += math.prod(grid)
    return Reach(simulated, workgroups, tuple(left_out))


def _uses(step: Step, slots: Sequence[Slot]) -> bool:
    return any(slot.buffer == step.grid for slot in slots) or any(
        a.buffer == b.buffer and a.offset < b.offset + b.held and b.offset < a.offset + a.held
        for a in step.slots
        for b in slots
    )


@contextlib.contextmanager
def _completed_by(backend: Backend, plan: Plan, step: Step, buffers: Buffers) -> Iterator[None]:
    """At its end, the buffers hold what the device makes of the step from the contents at its start."""
    names = {step.grid, *(slot.buffer for slot in step.slots)}
    used = tuple(buffer for buffer in plan.buffers if buffer.name in names)
    program = backend.load(replace(plan, buffers=used, steps=(step,)))
    try:
        for buffer in used:
            for start in range(0, buffer.nbytes, CHUNK_BYTES):
                program.write(buffer.name, start, buffers[buffer.name][start : start + CHUNK_BYTES].data)
        program.run(prepare=step.prepare)
        yield
        for slot in (slot for slot in step.slots if slot.writable):
            end = slot.offset + slot.nbytes
            for start in range(slot.offset, end, CHUNK_BYTES):
                size = min(CHUNK_BYTES, end - start)
                buffers[slot.buffer][start : start + size] = memoryview(
                    program.read(slot.buffer, start, size)
                )
    finally:
        program.release()
