"""Finds accesses past a tensor, an array, a matrix or a vector, whether or not their value is used."""

from __future__ import annotations

from kconsole._model.plan import Plan
from kconsole._wgsl.types import Array, Struct, round_up, runtime_array, stride
from kconsole._worker.sanitizer import places
from kconsole._worker.sanitizer.log import Detector, Log
from kconsole._worker.simulator.events import Access, AccessKind, Dispatch, OutOfRange, Variable

_BELOW_ZERO = 1 << 29
"""No tensor has an index this large, so it is most likely one that wrapped, and was perhaps divided."""


def _ends(variable: Variable) -> dict[AccessKind, int]:
    """The byte at which each kind of access must end. A last value can be loaded, and a last word written."""
    assert variable.slot
    held, type_ = variable.slot.held, variable.type
    _, last, start = type_.members[-1] if isinstance(type_, Struct) else ("", type_, 0)
    words = round_up(held, 4)
    values = start + round_up(held - start, stride(last.element)) if isinstance(last, Array) else words
    return {"read": values, "write": words, "update": words}


class Bounds(Detector):
    def __init__(self, log: Log, plan: Plan) -> None:
        super().__init__(log)
        self._plan = plan

    def begin_dispatch(self, dispatch: Dispatch) -> None:
        super().begin_dispatch(dispatch)
        self._ends = {variable: _ends(variable) for variable in dispatch.variables.values() if variable.slot}

    def access(self, access: Access) -> None:
        """A binding is longer than its tensor, so the simulator takes some of these to be in range."""
        variable = access.variable
        if variable not in self._ends:
            return
        end = self._ends[variable][access.kind]
        past = (access.offsets > end - access.type.size) & access.mask
        if past.any():
            first = int(past.argmax())
            self._report(access, first, self._past_tensor(variable, max(int(access.offsets[first]), end)))

    def out_of_range(self, fault: OutOfRange) -> None:
        first, variable = int(fault.mask.argmax()), fault.variable
        index = int(fault.indices[first])
        name = variable.name if variable else "a value"
        tail = runtime_array(variable.type) if variable else None
        if variable and tail and fault.indexed == tail[1]:
            if 0 <= index < _BELOW_ZERO:
                what = self._past_tensor(variable, tail[0] + index * stride(tail[1].element))
            else:
                what = f"{name} at the index {index:,}"
        elif variable and fault.indexed == variable.type:
            what = f"{name}[{index}], but {name} is {fault.indexed}"
        else:
            what = f"index {index:,} of {fault.indexed} in {name}"
        self._report(fault, first, what + ". Has it wrapped below zero?" * (index >= _BELOW_ZERO))

    def _past_tensor(self, variable: Variable, offset: int) -> str:
        slot = variable.slot
        assert slot
        buffer = places.buffer_named(self._plan, slot.buffer)
        tensor = buffer.tensor
        first, count = slot.offset // tensor.itemsize, slot.held // tensor.itemsize
        what = f"element {first + offset // tensor.itemsize:,} of {buffer.output or buffer.name}"
        if count >= tensor.size:
            return f"{what}, which has {tensor.size:,}"
        return f"{what}, of which the pass binds {count:,} from element {first:,}"

    def _report(self, event: Access | OutOfRange, invocation: int, what: str) -> None:
        def describe() -> str:
            who = places.invocation(self.dispatch, int(self.batch.ids[invocation]))
            return f"{who} {event.kind}s {what}{'' if what.endswith('?') else '.'}"

        subject = event.variable.name if event.variable else ""
        self.log.find("out-of-bounds", self.dispatch, event.site, subject, describe)
