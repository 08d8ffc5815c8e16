"""Finds the invocations that write some bytes of a buffer."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from kconsole._model.plan import Slot
from kconsole._worker.simulator.events import Access, Batch, Mask, spans
from kconsole._worker.simulator.observer import Observer


class Bytes(NamedTuple):
    buffer: str
    start: int
    stop: int

    def writable_through(self, slot: Slot | None) -> bool:
        if slot is None or not slot.writable or slot.buffer != self.buffer:
            return False
        return slot.offset < self.stop and self.start < slot.offset + slot.nbytes

    def writers(self, access: Access) -> Mask | None:
        """The invocations whose access changes any of them. It is None where the access cannot."""
        slot = access.variable.slot
        if access.kind == "read" or slot is None or not self.writable_through(slot):
            return None
        hit = np.zeros_like(access.mask)
        for start, size in spans(access.type, slot.offset):
            hit |= (access.offsets < self.stop - start) & (access.offsets > self.start - start - size)
        return hit & access.mask


class Writers(Observer):
    def __init__(self, target: Bytes) -> None:
        self._target = target
        self.last: int | None = None
        """The invocation whose write stays, as in `Batch.ids`."""
        self.workgroups = 0
        """How many had run by the end of that one's batch."""
        self.all: set[int] = set()
        self._begun = 0
        self._read: set[str] = set()
        self._written: set[str] = set()

    @property
    def independent(self) -> bool:
        """Whether no buffer has been both read and written, so that a workgroup does the same alone."""
        return self._read.isdisjoint(self._written)

    def begin_batch(self, batch: Batch) -> None:
        self._batch = batch
        self._begun += len(batch.workgroups)

    def access(self, access: Access) -> None:
        if (slot := access.variable.slot) is None:
            return
        if access.kind != "write":
            self._read.add(slot.buffer)
        if access.kind != "read":
            self._written.add(slot.buffer)
        if (hit := self._target.writers(access)) is not None and hit.any():
            ids = self._batch.ids[hit].tolist()
            self.all.update(ids)
            self.last, self.workgroups = ids[-1], self._begun
