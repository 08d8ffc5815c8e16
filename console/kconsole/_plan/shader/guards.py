"""Keeps the guards of a plain shader's bindings out of what `arrayLength()` gives."""

from __future__ import annotations

import functools
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from kconsole._model.plan import Insertion, Slot
from kconsole._wgsl import Resource
from kconsole._wgsl.source import blanked
from kconsole._wgsl.types import runtime_array, stride

_CALL = re.compile(r"\barrayLength(?=\s*\((?:\s*&\s*(\w+))?)")
_BRACKET = re.compile(r"[()]")


def _end_of_call(code: str, start: int) -> int:
    depth = 0
    for bracket in _BRACKET.finditer(code, start):
        depth += 1 if bracket[0] == "(" else -1
        if depth == 0:
            return bracket.end()
    return len(code)


@functools.lru_cache(maxsize=256)
def _calls(wgsl: str) -> tuple[tuple[str, int, int], ...]:
    """The variable, start and stop of each `arrayLength()`. The variable is empty where it gets a pointer."""
    code = blanked(wgsl)
    return tuple(
        (call[1] or "", call.start(), _end_of_call(code, call.end())) for call in _CALL.finditer(code)
    )


def hide_guards(
    wgsl: str, slots: Mapping[str, Slot], resources: Mapping[str, Resource]
) -> tuple[Sequence[Slot], Collection[Insertion]]:
    """The slots, which are given by their variables, and what takes their guards off each length.

    Where a length is taken through a pointer, there is no telling whose it is, so all guards are cut to
    the same number of elements.
    """
    calls, spare = _calls(wgsl), dict[str, int]()
    arrays = {name: tail for name in slots if (tail := runtime_array(resources[name].type))}
    strides = {name: stride(array.element) for name, (_, array) in arrays.items()}
    if all(name in resources for name, _, _ in calls):
        for name, (offset, _) in arrays.items():
            slot = slots[name]
            spare[name] = (slot.nbytes + slot.guard - offset) // strides[name] - (slot.length or 0)
    else:
        common = min((slots[name].guard // strides[name] for name in arrays), default=0) // 2 * 2
        slots = {name: replace(slot, guard=common * strides.get(name, 0)) for name, slot in slots.items()}
        spare = {name: common for name, _, _ in calls}
    insertions = [
        insertion
        for name, start, stop in calls
        if spare.get(name)
        for insertion in (Insertion(start, "("), Insertion(stop, f" - {spare[name]}u)"))
    ]
    return list(slots.values()), insertions
