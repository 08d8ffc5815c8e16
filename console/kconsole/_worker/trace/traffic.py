"""What one access costs a subgroup, in a model of the memory of a GPU."""

from __future__ import annotations

from typing import Any

import numpy as np

from kconsole._api.tensor import ceil_div
from kconsole._model.trace import SECTOR_BYTES
from kconsole._worker.simulator.events import Access, Batch, spans
from kconsole._worker.simulator.subgroups import by_subgroup

BANKS = 32
BANK_BYTES = 4
_WIDEST_BYTES = 16
"""The most that a lane moves at once."""


def _pieces(access: Access) -> list[tuple[int, int]]:
    return [
        (start + done, min(size - done, _WIDEST_BYTES))
        for start, size in spans(access.type)
        for done in range(0, size, _WIDEST_BYTES)
    ]


def _rows(batch: Batch, lanes: int, access: Access, units: Any, together: int) -> Any:
    """A sorted row for each `together` lanes, of the units that they touch, with -1 for inactive lanes."""
    numbers = np.moveaxis(by_subgroup(batch, lanes, units, access.mask, -1), 0, -1)
    return np.sort(numbers.reshape(-1, together * len(units)), axis=1)


def _firsts(rows: Any) -> Any:
    """Where each distinct unit of a row stands first."""
    return np.diff(rows, axis=1, prepend=-1) != 0


def sectors(batch: Batch, lanes: int, access: Access) -> tuple[int, int]:
    """The distinct bytes that the subgroups ask for, and those of the sectors that hold them."""
    pieces = _pieces(access)
    ends = np.array(sorted({end for start, size in pieces for end in (start, start + size - 1)}))
    if access.type.size <= access.type.alignment <= _WIDEST_BYTES:
        ends = ends[:1]  # It lies within one sector.
    values = np.count_nonzero(_firsts(_rows(batch, lanes, access, access.offsets[None], lanes)))
    touched = _rows(batch, lanes, access, (access.offsets + ends[:, None]) // SECTOR_BYTES, lanes)
    fetched = np.count_nonzero(_firsts(touched))
    return int(values) * sum(size for _, size in pieces), int(fetched) * SECTOR_BYTES


def bank_cycles(batch: Batch, lanes: int, access: Access) -> tuple[int, int]:
    """The requests to workgroup memory, and the cycles that they take.

    A request serves as many neighbouring lanes as fill the banks once. A bank gives one word in a cycle, to
    all the lanes that want it, but atomic updates take turns.
    """
    requests = cycles = 0
    for start, size in _pieces(access):
        count = ceil_div(size, BANK_BYTES)
        words = (access.offsets + start) // BANK_BYTES + np.arange(count)[:, None]
        rows = _rows(batch, lanes, access, words, min(lanes, BANKS >> (count - 1).bit_length()))
        served = rows >= 0 if access.kind == "update" else _firsts(rows)
        banks = rows % BANKS + np.arange(len(rows))[:, None] * BANKS
        slowest = np.bincount(banks[served], minlength=len(rows) * BANKS).reshape(-1, BANKS).max(axis=1)
        requests, cycles = requests + int(np.count_nonzero(slowest)), cycles + int(slowest.sum())
    return requests, cycles
