"""The sets of invocations that run a piece of code. None stands for the empty set.

A set that loses nobody stays the same object. So `is` tells that control flow has not diverged.
"""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from kconsole._wgsl.arrays import Data, each_array
from kconsole._worker.simulator.events import Mask


def narrow(mask: Mask, condition: Data) -> Mask | None:
    """Those of `mask` in which the condition holds."""
    if len(condition) == 1:
        return mask if condition[0] else None
    kept: Mask = mask & condition
    count = np.count_nonzero(kept)
    return None if count == 0 else mask if count == np.count_nonzero(mask) else kept


def without(mask: Mask, gone: Mask | None) -> Mask | None:
    return mask if gone is None else None if gone is mask else narrow(mask, ~gone)


def union(first: Mask | None, second: Mask | None) -> Mask | None:
    return second if first is None else first if second is None else first | second


def rejoin(whole: Mask, parts: Iterable[Mask | None]) -> Mask | None:
    """The union of some parts of `whole`."""
    joined = None
    for part in parts:
        joined = union(joined, part)
    if joined is None or joined is whole:
        return joined
    return whole if np.count_nonzero(joined) == np.count_nonzero(whole) else joined


def blend(mask: Mask, inside: Data, outside: Data) -> Data:
    """One value in the invocations of `mask`, and another in the rest."""
    return each_array(lambda a, b: np.where(mask, a, b), inside, outside)


def zeroed(data: Data, kept: Mask | None) -> Data:
    """The value in the invocations that are `kept`, and zero in the rest."""
    return each_array(lambda a: np.where(False if kept is None else kept, a, np.zeros((), a.dtype)), data)
