"""Finds data races by WGSL's memory model.

Two invocations race where they access one cell, at least one writes, and no barrier for that address space
lies between. Barriers reach no further than a workgroup, and atomics are relaxed and so order nothing else:
two workgroups of a dispatch are never ordered. So the order in which the simulator runs them is immaterial.

Each cell remembers its last write and two reads as stamps. A stamp has the number of the event in its high
half, and the invocation, counted in the order of running, in its low half. 0 stands for none.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from kconsole._model.plan import Plan
from kconsole._wgsl.types import Scalar, Vector
from kconsole._worker.sanitizer import places
from kconsole._worker.sanitizer.cells import cell_at, cell_count, cells_of, locate
from kconsole._worker.sanitizer.log import Detector, Log
from kconsole._worker.simulator.events import (
    Access,
    AccessKind,
    Batch,
    Dispatch,
    Indices,
    Mask,
    Site,
)

_SHIFT = 32
_INVOCATION = (1 << _SHIFT) - 1
_SPACES = {"workgroupBarrier": "workgroup", "workgroupUniformLoad": "workgroup", "storageBarrier": "storage"}
_MOST_WAITING = 1 << 22
"""Reads wait to be recorded until they add up to this many invocations, or until a write comes."""


@dataclass
class _History:
    """What happened to each cell of a variable. Workgroup memory has a run of cells for each workgroup."""

    write: Indices
    read: Indices
    other_read: Indices
    """The latest by another invocation than `read`'s, but one by another workgroup goes before it."""
    written: bool = False
    """Whether there is a write that a later access could race with."""
    waiting: list[tuple[Access, int]] = field(default_factory=list)
    """Reads with their event's number. Most meet a barrier before any write, and need never be recorded."""


class _Event(NamedTuple):
    site: Site
    kind: AccessKind
    scalar: bool


class _Touched(NamedTuple):
    """An access, with an entry for each cell of each invocation."""

    cells: Indices
    stamps: Indices


def _history(cells: int) -> _History:
    return _History(np.zeros(cells, np.int64), np.zeros(cells, np.int64), np.zeros(cells, np.int64))


class Races(Detector):
    def __init__(self, log: Log, plan: Plan) -> None:
        super().__init__(log)
        self._plan = plan

    def begin_dispatch(self, dispatch: Dispatch) -> None:
        super().begin_dispatch(dispatch)
        self._histories = {
            v: _history(cells_of(v)) for v in dispatch.variables.values() if v.slot and v.slot.writable
        }
        self._events = [_Event(Site(0, ()), "read", False)]
        self._first = 0
        """The number, in the order of running, of the batch's first invocation."""

    def begin_batch(self, batch: Batch) -> None:
        super().begin_batch(batch)
        groups = len(batch.workgroups)
        for variable in self.dispatch.variables.values():
            if variable.space == "workgroup":
                self._histories[variable] = _history(groups * cells_of(variable))
        self._fences = {space: np.zeros(groups, np.int64) for space in ("workgroup", "storage")}
        """For each workgroup, the least stamp that lies after its last barrier."""

    def end_batch(self) -> None:
        for variable, history in self._histories.items():
            if variable.space == "storage":
                self._record_reads(history)
        self._first += self.batch.count

    def barrier(self, site: Site, name: str, mask: Mask) -> None:
        """One that only some invocations reach counts for all, as it is a finding of its own."""
        if (space := _SPACES.get(name)) is None:
            return
        reached = mask.reshape(-1, self.batch.size).any(axis=1)
        self._fences[space][reached] = len(self._events) << _SHIFT
        if space == "workgroup" and reached.all():
            for variable, history in self._histories.items():
                if variable.space == space:
                    history.written, history.waiting = False, []

    def access(self, access: Access) -> None:
        history = self._histories.get(access.variable)
        if history is None or access.atomic:  # An atomic can be accessed in no other way.
            return
        number = len(self._events)
        self._events.append(_Event(access.site, access.kind, isinstance(access.type, Scalar)))
        if access.kind == "read":
            if history.written:
                touched = self._touched(access, number)
                self._compare(access, touched, history.write[touched.cells])
            history.waiting.append((access, number))
            if len(history.waiting) * self.batch.count > _MOST_WAITING:
                self._record_reads(history)
            return
        self._record_reads(history)
        touched = self._touched(access, number)
        for earlier in (history.write, history.read, history.other_read):
            self._compare(access, touched, earlier[touched.cells])
        history.write[touched.cells], history.written = touched.stamps, True
        self._compare(access, touched, history.write[touched.cells])

    def _touched(self, access: Access, number: int) -> _Touched:
        variable, active = access.variable, np.flatnonzero(access.mask)
        cells = cell_at(variable.type, access.offsets[active])
        if variable.space == "workgroup":
            cells = cells + active // self.batch.size * cells_of(variable)
        stamps = active + ((number << _SHIFT) + self._first)
        if (count := cell_count(access.type)) > 1:
            return _Touched((cells[:, None] + np.arange(count)).ravel(), stamps.repeat(count))
        return _Touched(cells, stamps)

    def _record_reads(self, history: _History) -> None:
        """Of those that read a cell at once, the first and the last stand for all."""
        for access, number in history.waiting:
            cells, stamps = self._touched(access, number)
            last = self._record_read(history, cells, stamps)
            if not np.array_equal(last, stamps):
                self._record_read(history, cells[::-1].copy(), stamps[::-1].copy())
        history.waiting = []

    def _record_read(self, history: _History, cells: Indices, stamps: Indices) -> Indices:
        """Returns the stamp that each cell now has: of several for one cell, the last."""
        before, other = history.read[cells], history.other_read[cells]
        history.read[cells] = stamps
        now = history.read[cells]
        if before.any():
            size, reader = self.batch.size, now & _INVOCATION
            foreign = (other != 0) & ((other & _INVOCATION) // size != reader // size)
            history.other_read[cells] = np.where(foreign | (before & _INVOCATION == reader), other, before)
        return now

    def _compare(self, access: Access, touched: _Touched, earlier: Indices) -> None:
        """Reports where the earlier access of a cell was another invocation's, with no barrier since."""
        others = np.flatnonzero((earlier != 0) & ((earlier ^ touched.stamps) & _INVOCATION != 0))
        if not others.size:
            return
        size, theirs = self.batch.size, earlier[others]
        group = (touched.stamps[others] & _INVOCATION) // size
        fences = self._fences[access.variable.space][group - self._first // size]
        racing = ((theirs & _INVOCATION) // size != group) | (theirs >= fences)
        if racing.any():
            at = others[racing.argmax()]
            pair = int(touched.cells[at]), int(touched.stamps[at]), int(earlier[at])
            self.log.find(
                "race",
                self.dispatch,
                access.site,
                access.variable.name,
                lambda: self._describe(access, *pair),
            )

    def _describe(self, access: Access, cell: int, mine: int, theirs: int) -> str:
        dispatch, variable, size = self.dispatch, access.variable, self.batch.size
        own, other = self._events[mine >> _SHIFT], self._events[theirs >> _SHIFT]
        me, them = (
            int(dispatch.workgroups[n // size]) * size + n % size
            for n in (mine & _INVOCATION, theirs & _INVOCATION)
        )
        at_once, together = mine >> _SHIFT == theirs >> _SHIFT, me // size == them // size
        offset, held = locate(variable.type, cell % cells_of(variable))
        what = places.element(self._plan, variable, offset)
        who = (places.local_invocation if together else places.invocation)(dispatch, them)
        deed = "writes" if at_once else {"read": "read", "write": "wrote"}[other.kind]
        if not together:
            remedy = "No barrier orders two workgroups: use atomics, or a second pass."
        elif at_once:
            remedy = "No barrier can part the two: let one write, or use atomics."
        else:
            remedy = f"A {variable.space}Barrier() is missing between the two."
        if isinstance(held, Vector) and any(event.scalar and event.kind == "write" for event in (own, other)):
            remedy += " A write to one component counts for the whole vector."
        return (
            f"{places.invocation(dispatch, me)} {access.kind}s {what}, which {who} {deed} "
            f"{places.seen_from(dispatch.step, other.site, access.site)}. {remedy}"
        )
