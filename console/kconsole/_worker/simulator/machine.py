"""The state of a running dispatch, which all of its compiled code shares."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from kconsole._model.plan import Step
from kconsole._worker.simulator.errors import StepLimitError
from kconsole._worker.simulator.events import Batch, Indices, Mask, Site
from kconsole._worker.simulator.observer import Observer
from kconsole._worker.simulator.steps import StepLimit


class Machine:
    def __init__(self, step: Step, lanes: int, observers: Sequence[Observer], max_steps: int) -> None:
        self.step = step
        self.lanes = lanes
        self._observers = observers
        self.steps = StepLimit(max_steps)
        self.callers: tuple[int, ...] = ()

    def begin(self, batch: Batch) -> None:
        self.batch = batch
        self.everyone: Mask = np.ones(batch.count, np.bool_)
        self.nobody: Mask = ~self.everyone
        self.invocations: Indices = np.arange(batch.count)
        self.local: Indices = self.invocations % batch.size
        """Each invocation's `local_invocation_index`."""
        self.group: Indices = (self.invocations // batch.size)[: None if len(batch.workgroups) > 1 else 1]
        """Each invocation's place in `batch.workgroups`, as data."""
        self.steps.begin()
        self._active = self.everyone, self.invocations

    def listeners(self, hook: str) -> list[Observer]:
        """The observers that override a hook."""
        default = getattr(Observer, hook)
        return [o for o in self._observers if getattr(getattr(o, hook), "__func__", None) is not default]

    def site(self, line: int) -> Site:
        return Site(line, self.callers)

    def active(self, mask: Mask) -> Indices:
        """The invocations of a mask. The last answer is kept, as a block asks for the same many times."""
        if mask is not self._active[0]:
            self._active = mask, np.flatnonzero(mask)
        return self._active[1]

    def widened(self, numbers: Indices) -> Indices:
        """One number for each invocation, also where all have the same."""
        return numbers if len(numbers) == len(self.everyone) else np.full(len(self.everyone), numbers[0])

    def take_step(self, line: int, what: str, mask: Mask) -> None:
        """Counts an iteration or a call."""
        steps, batch = self.steps, self.batch
        steps.taken += 1
        if steps.taken > steps.checkpoint and steps.is_reached(
            int(batch.workgroups[mask.argmax() // batch.size])
        ):
            message = f"this {what} was still running after {steps.most:,} statements"
            raise StepLimitError(message, self.step, self.site(line))
