"""Tells observers where finite operands give an infinite float16."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from kconsole._wgsl.arrays import Data
from kconsole._wgsl.numeric import FUNCTIONS
from kconsole._wgsl.types import F16, Type
from kconsole._wgsl.values import scalar_of
from kconsole._worker.simulator.code import Code, applied
from kconsole._worker.simulator.events import Mask
from kconsole._worker.simulator.machine import Machine
from kconsole._worker.simulator.masks import narrow

Watch: TypeAlias = Callable[[Data, Sequence[Data], Mask], None]
"""It takes a result, its operands and the mask."""


def _in_any_component(flags: Data) -> Data:
    return flags.reshape(-1, flags.shape[-1]).any(axis=0)


def watch(machine: Machine, operation: str, result: Type, line: int) -> Watch | None:
    """The check of an operation, if it can overflow and somebody listens."""
    can_overflow = scalar_of(result) == F16 or operation in ("pack2x16float", "quantizeToF16")
    if not can_overflow or not (listeners := machine.listeners("overflow")):
        return None

    def check(data: Data, operands: Sequence[Data], mask: Mask) -> None:
        infinite = np.isinf(FUNCTIONS["unpack2x16float"](data) if operation == "pack2x16float" else data)
        if not infinite.any():
            return
        for operand in operands:
            excused = ~np.isfinite(operand)
            alike = excused.shape[:-1] == infinite.shape[:-1]
            infinite = infinite & ~(excused if alike else _in_any_component(excused))
        if (overflowed := narrow(mask, _in_any_component(infinite))) is not None:
            for observer in listeners:
                observer.overflow(machine.site(line), operation, overflowed)

    return check


def watched(
    machine: Machine,
    operation: str,
    line: int,
    type_: Type,
    function: Callable[..., Data],
    operands: Sequence[Code],
) -> Code:
    """As `applied`, with the check."""
    if (check := watch(machine, operation, type_, line)) is None:
        return applied(type_, function, operands)

    def run(mask: Mask) -> Data:
        given = [operand.run(mask) for operand in operands]
        check(data := function(*given), given, mask)
        return data

    return Code(type_, run)
