"""Finds reads of outputs, scratch and workgroup memory that nothing has written."""

from __future__ import annotations

import functools

import numpy as np
from numpy.typing import NDArray

from kconsole._model.plan import Plan
from kconsole._wgsl.types import Type, round_up
from kconsole._worker.sanitizer import places
from kconsole._worker.sanitizer.log import Detector, Log
from kconsole._worker.simulator.events import Access, Batch, Dispatch, Indices, Variable, spans

_UNIT = 2
"""The bytes of the smallest scalar."""
_OVERWRITING = ("atomicExchange", "atomicAnd")
"""These can set a word, or with `atomicOr` behind them a part of it, whatever it held."""


@functools.lru_cache(maxsize=256)
def _units(type_: Type) -> Indices:
    """Those that a value occupies, from its start."""
    return np.concatenate([np.arange(start, start + size, _UNIT) for start, size in spans(type_)]) // _UNIT


class Initialisation(Detector):
    """It follows one run of a plan, through all of its steps."""

    def __init__(self, log: Log, plan: Plan) -> None:
        super().__init__(log)
        self._plan = plan
        self._buffers: dict[str, NDArray[np.bool_]] = {}
        """Whether each unit is written. What lies past the elements counts as that: it is another check's."""
        for buffer in (buffer for buffer in plan.buffers if buffer.role in ("output", "scratch")):
            written = self._buffers[buffer.name] = np.zeros(buffer.nbytes // _UNIT, np.bool_)
            written[round_up(buffer.tensor.nbytes, _UNIT) // _UNIT :] = True

    def begin_dispatch(self, dispatch: Dispatch) -> None:
        super().begin_dispatch(dispatch)
        self._written: dict[Variable, NDArray[np.bool_]] = {}
        whole = len(dispatch.workgroups) == np.prod(dispatch.grid)
        for variable in dispatch.variables.values():
            if (slot := variable.slot) and slot.buffer in self._buffers:
                written = self._buffers[slot.buffer][slot.offset // _UNIT :][: slot.nbytes // _UNIT]
                if slot.writable and not whole:  # The workgroups that are left out may write any of it.
                    written[:] = True
                elif not written.all():
                    self._written[variable] = written

    def begin_batch(self, batch: Batch) -> None:
        super().begin_batch(batch)
        for variable in self.dispatch.variables.values():
            if variable.space == "workgroup" and not self.dispatch.step.zero_workgroup_memory:
                self._written[variable] = np.zeros(len(batch.workgroups) * variable.nbytes // _UNIT, np.bool_)

    def access(self, access: Access) -> None:
        variable = access.variable
        if (written := self._written.get(variable)) is None:
            return
        active = np.flatnonzero(access.mask)
        starts = access.offsets[active]
        if variable.space == "workgroup":
            starts = starts + active // self.batch.size * variable.nbytes
        units = _units(access.type)[:, None] + starts // _UNIT
        if (
            access.kind != "write"
            and access.atomic not in _OVERWRITING
            and not (known := written[units]).all()
        ):
            reader, unit = np.argwhere(~known.T)[0]
            self._report(access, int(active[reader]), int(units[unit, reader]) * _UNIT % variable.nbytes)
        if access.kind != "read":
            written[units] = True

    def _report(self, access: Access, invocation: int, offset: int) -> None:
        def describe() -> str:
            who = places.invocation(self.dispatch, int(self.batch.ids[invocation]))
            what = places.element(self._plan, access.variable, offset)
            why = "" if access.variable.slot else " The pass has `zero_workgroup_memory` off."
            return f"{who} {access.kind}s {what}, which nothing has written.{why}"

        self.log.find("uninitialised", self.dispatch, access.site, access.variable.name, describe)
