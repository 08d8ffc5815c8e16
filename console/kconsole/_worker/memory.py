"""What a case needs of the host's memory, and whether that is free."""

from __future__ import annotations

import contextlib
import math
import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import psutil

from kconsole._api.op import Op
from kconsole._base.arrays import compact
from kconsole._base.errors import InputError, OutOfMemory, PluginError
from kconsole._load.cases.pieces import pieces
from kconsole._model.case import Case
from kconsole._worker.check.dataset import drawn_dataset

SETTING = "KCONSOLE_MEMORY_GB"
CGROUP = Path("/sys/fs/cgroup")
_FEW_PIECES = 8
"""The allowances of so many take no more than the temporaries of one."""
_WIDE = 8
"""An op's functions work in float64 and int64."""
_TEMPORARIES = 3
"""They are allowed this many arrays of the largest input's size, beside the inputs and outputs."""


def dataset_bytes(op: Op, case: Case) -> int:
    """An estimate: the inputs and expected outputs, and the wide copies that making one piece takes."""
    kept = sum(tensor.size * np.dtype(tensor.dtype).itemsize for tensor in case.tensors)
    parts = pieces(op, case)
    piece = parts[0].case
    kept += sum(port.tensor.size for port in case.outputs.values())  # A byte marks each wrong element.
    kept += _allowance_bytes(op, piece) * len(parts) if len(parts) > _FEW_PIECES else 0
    inputs = [port.tensor.size for port in piece.inputs.values() if port.tensor.values is None]
    if not inputs:  # A fill's reference can return one element, broadcast.
        return kept
    return kept + _WIDE * (sum(tensor.size for tensor in piece.tensors) + _TEMPORARIES * max(inputs))


def _allowance_bytes(op: Op, piece: Case) -> int:
    """What the op's tolerance keeps for the elements of one piece, which only trying it shows."""
    dataset = drawn_dataset(op, piece, {}) if op.tolerance else None
    rules = [expected.rule for expected in dataset.outputs.values()] if dataset else []
    return sum(4 * compact(rule.each).size for rule in rules if rule.each is not None)


def free_bytes() -> float:
    """What the setting allows, or else what the machine and a Linux container both have left."""
    if setting := os.environ.get(SETTING):
        with contextlib.suppress(ValueError):
            if float(setting) > 0:
                return float(setting) * 1e9
        raise InputError(f"{SETTING} must be a number above 0, not {setting!r}.")
    return min(float(psutil.virtual_memory().available), _left_in_container())


def _left_in_container() -> float:
    """Cached files do not count as used, since the kernel drops them."""
    try:
        used = dict(map(str.split, (CGROUP / "memory.stat").read_text().splitlines()))
        return max(int((CGROUP / "memory.max").read_text()) - int(used["anon"]), 0)
    except (OSError, ValueError, KeyError):  # There is no container, or its limit is `max`.
        return math.inf


def require(nbytes: int) -> None:
    """Raises `OutOfMemory`."""
    if nbytes > (free := free_bytes()):
        allowed = (
            f"{SETTING} allows {gigabytes(free)}" if os.environ.get(SETTING) else f"{gigabytes(free)} is free"
        )
        raise OutOfMemory(f"needs about {gigabytes(nbytes)} of memory, and {allowed}")


@contextlib.contextmanager
def needing(nbytes: int, place: str) -> Iterator[None]:
    """An allocation that fails in the block raises `OutOfMemory`, and is no plugin's fault."""
    try:
        yield
    except (MemoryError, PluginError) as error:
        if not isinstance(error, MemoryError) and not isinstance(error.__cause__, MemoryError):
            raise
        raise OutOfMemory(f"needs about {gigabytes(nbytes)} of memory, and {place} ran out") from None


def gigabytes(nbytes: float) -> str:
    return f"{nbytes / 1e9:.3g} GB"
