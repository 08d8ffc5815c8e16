"""Compiles the atomic built-ins. Invocations that update the same word do so one after another."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from kconsole._wgsl.arrays import DTYPES, Data
from kconsole._wgsl.errors import WgslError
from kconsole._wgsl.types import BOOL, Atomic, Type, struct_of
from kconsole._worker.simulator.code import Code, Effect, Reference, converted
from kconsole._worker.simulator.events import Indices, Mask
from kconsole._worker.simulator.machine import Machine
from kconsole._worker.simulator.shared_memory import SharedMemory

_COMPARE_EXCHANGE = "atomicCompareExchangeWeak"
_UPDATES: dict[str, Any] = {
    "atomicAdd": np.add,
    "atomicSub": np.add,
    "atomicMax": np.maximum,
    "atomicMin": np.minimum,
    "atomicAnd": np.bitwise_and,
    "atomicOr": np.bitwise_or,
    "atomicXor": np.bitwise_xor,
    "atomicExchange": lambda old, new: new,
}
ATOMICS = {"atomicLoad": 0, "atomicStore": 1, _COMPARE_EXCHANGE: 2, **dict.fromkeys(_UPDATES, 1)}
"""The operands that each takes after its pointer."""


def _update(name: str, words: Any, places: Indices, operands: Any) -> Any:
    """The word that each found. It is a scan over the operands of each place, in the invocations' order."""
    combine, order = _UPDATES[name], np.argsort(places, kind="stable")
    places, totals = places[order], (-operands if name == "atomicSub" else operands)[order]
    distance = 1
    while (same := places[distance:] == places[:-distance]).any():
        totals[distance:] = np.where(same, combine(totals[:-distance], totals[distance:]), totals[distance:])
        distance *= 2
    before = words[places]
    after = combine(before, totals)
    follows = places[1:] == places[:-1]
    before[1:][follows] = after[:-1][follows]
    last = np.append(~follows, True)
    words[places[last]] = after[last]
    found = np.empty_like(before)
    found[order] = before
    return found


def _compare_exchange(words: Any, places: Indices, expected: Any, new: Any) -> Any:
    """The word that each found. Those that would change a word come last, and the first of them wins."""
    found = words[places]
    rivals = np.flatnonzero((found == expected) & (new != expected))
    contested, first = np.unique(places[rivals], return_index=True)
    words[contested] = new[rivals[first]]
    losers = np.delete(rivals, first)
    found[losers] = words[places[losers]]
    return found


def atomic(
    machine: Machine, name: str, word: Reference, operands: Sequence[Code], line: int
) -> Code | Effect:
    if not isinstance(word.type, Atomic) or not word.writable:
        raise WgslError(f"{name} needs a pointer to an atomic that it may write")
    scalar = word.type.element
    dtype, runs = DTYPES[scalar], [converted(operand, scalar).run for operand in operands]

    def run(mask: Mask) -> Data:
        memory, path = word.run(mask)
        assert isinstance(memory, SharedMemory)
        given = [operand(mask) for operand in runs]
        if name == "atomicLoad":
            return memory.load(path, scalar, mask, line, name)
        if name == "atomicStore":
            return memory.store(path, scalar, given[0], mask, line, name)
        target, found = memory.target(path, "update", mask, line), np.zeros(len(mask), dtype)
        if target.valid is not None:
            words, active = memory.views[dtype], machine.active(target.valid)
            places, *values = (machine.widened(x)[active] for x in (memory.addresses(target.offsets), *given))
            if name == _COMPARE_EXCHANGE:
                found[active] = _compare_exchange(words, places >> 2, *values)
            else:
                found[active] = _update(name, words, places >> 2, *values)
            memory.report(target, "update", name, scalar, given[-1], line)
        return (found, found == given[0]) if name == _COMPARE_EXCHANGE else found

    result: Type = scalar
    if name == _COMPARE_EXCHANGE:
        members = [("old_value", scalar, None, None), ("exchanged", BOOL, None, None)]
        result = struct_of(f"__atomic_compare_exchange_result<{scalar}>", members)
    return Effect(run) if name == "atomicStore" else Code(result, run)
